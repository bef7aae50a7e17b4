/* A toy JIT that tells its functions' names through the interface that its argument chooses. Function N is
 * called "told_N". It prints "N ADDRESS SIZE" for each. */
#include "tests/capture/sources/samples.h"
#include "tests/support/toy.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { FUNCTIONS = 3 };

struct gdb_entry {
    struct gdb_entry *next, *previous;
    const void *file;
    uint64_t size;
};

/* Not exported, as in most programs. */
volatile struct {
    uint32_t version, action;
    struct gdb_entry *relevant, *first;
} __jit_debug_descriptor = {.version = 1};

static char name[32];

static struct toy make(unsigned id)
{
    struct toy toy = toy_write(toy_map(toy_page(), RWX), id);
    snprintf(name, sizeof name, "told_%u", id);
    printf("%u %p %zu\n", id, (void *)toy.code, toy.size);
    return toy;
}

static struct gdb_entry *gdb_register(const void *file, uint64_t size)
{
    struct gdb_entry *entry = malloc(sizeof *entry);
    MUST(entry);
    *entry = (struct gdb_entry){.next = __jit_debug_descriptor.first, .file = file, .size = size};
    if (entry->next)
        entry->next->previous = entry;
    __jit_debug_descriptor.first = __jit_debug_descriptor.relevant = entry;
    __jit_debug_descriptor.action = 1;
    return entry;
}

static void tell_gdb(struct toy toy)
{
    static struct sample_elf objects[FUNCTIONS + 1];
    objects[toy.id] = sample_elf(name, (uintptr_t)toy.code, toy.size);
    gdb_register(&objects[toy.id], sizeof *objects);
}

/* For 100 ms, entries come and go whose files are cut short, overwritten and unmapped. Some broken ones stay,
 * and the list ends in a circle. */
static void tell_gdb_badly(struct toy toy)
{
    uint64_t deadline = toy_now() + 100000000;
    for (unsigned round = 0; toy_now() < deadline; round++) {
        struct sample_elf *elf = (struct sample_elf *)toy_map(toy_page(), RW);
        *elf = sample_elf("passing", 0x1000, 64);
        ((uint8_t *)elf)[round % sizeof *elf] ^= round >> 4;
        struct gdb_entry *entry = gdb_register(elf, round % 3 ? sizeof *elf : round);
        MUST(munmap(elf, toy_page()) == 0);
        __jit_debug_descriptor.first = entry->next;
        memset(entry, 0x5a, sizeof *entry);
        free(entry);
    }
    struct gdb_entry *entry = gdb_register(NULL, 100);
    entry->next = entry->next ? entry->next : entry;
    gdb_register(name, UINT64_MAX);
    gdb_register("no object", 10);
    tell_gdb(toy);
}

static void tell_intel(struct toy toy)
{
    const char *path = getenv("INTEL_JIT_PROFILER64");
    void *collector = path ? dlopen(path, RTLD_LAZY) : NULL;
    if (!collector)
        return;
    int (*initialize)(void) = dlsym(collector, "Initialize");
    int (*notify)(int, void *) = dlsym(collector, "NotifyEvent");
    MUST(initialize && notify && initialize() == 1);
    uint32_t lines[][2] = {{1, 10}, {toy.size, 20 + toy.id}};
    struct {
        uint32_t id;
        const void *name, *code;
        uint32_t size, line_count;
        const void *lines;
        uint32_t class_id;
        const char *class_name, *file;
    } method = {toy.id, name, toy.code, toy.size, 2, lines, 0, NULL, "told.src"};
    notify(13, &method);
    method.name = method.lines = (void *)8;
    notify(13, &method);
    notify(13, NULL);
}

/* Through a plugin that brings libgcc with it, and takes it away again. Its range covers some bytes behind
 * the code, which only its word can put into the function. */
static void tell_frames(struct toy toy)
{
    MUST(!dlsym(RTLD_DEFAULT, "__register_frame"));
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_LAZY | RTLD_LOCAL);
    MUST(plugin);
    bool (*registers)(uint8_t *, size_t) = dlsym(plugin, "plugin_registers");
    MUST(registers && registers(toy.code, toy.size + 24));
    MUST(!dlsym(RTLD_DEFAULT, "__register_frame") && dlclose(plugin) == 0);
}

/* As stdio does, it leaves a line half-written for a while. */
static void tell_map(struct toy toy)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | (toy.id == 1 ? O_TRUNC : 0), 0600);
    MUST(dprintf(fd, "not a line\n%lx %zx told", (unsigned long)toy.code, toy.size) > 0);
    toy_spin(toy, 40);
    MUST(dprintf(fd, "_%u\n", toy.id) > 0 && close(fd) == 0);
}

static void tell_dump(struct toy toy)
{
    static int fd;
    if (!fd) {
        char path[32];
        snprintf(path, sizeof path, "jit-%d.dump", getpid());
        uint32_t header[10] = {0x4a695444, 1, sizeof header, EM_X86_64, 0, getpid()};
        MUST((fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600)) > 0 && write(fd, header, sizeof header) > 0);
        MUST(mmap(NULL, toy_page(), RX, MAP_PRIVATE, fd, 0) != MAP_FAILED);
    }
    struct {
        uint32_t kind, size;
        uint64_t stamp;
        uint32_t pid, tid;
        uint64_t vma, address, code_size, index;
    } load = {0,
              sizeof load + strlen(name) + 1 + toy.size,
              toy_now(),
              getpid(),
              getpid(),
              (uintptr_t)toy.code,
              (uintptr_t)toy.code,
              toy.size,
              toy.id};
    MUST(write(fd, &load, sizeof load) > 0 && write(fd, name, strlen(name) + 1) > 0);
    MUST(write(fd, toy.code, toy.size) > 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*tell)(struct toy toy);
    } ways[] = {{"gdb", tell_gdb},       {"gdb-badly", tell_gdb_badly}, {"intel", tell_intel},
                {"frames", tell_frames}, {"perfmap", tell_map},         {"jitdump", tell_dump}};
    size_t way = 0;
    while (argc == 2 && way < sizeof ways / sizeof *ways && strcmp(ways[way].name, argv[1]) != 0)
        way++;
    MUST(argc == 2 && way < sizeof ways / sizeof *ways);
    for (unsigned id = 1; id <= FUNCTIONS; id++) {
        struct toy toy = make(id);
        ways[way].tell(toy);
        toy_run(toy, 30);
    }
    /* Our collector's names must not become the whole process's. */
    MUST(!dlsym(RTLD_DEFAULT, "Initialize") && !dlsym(RTLD_DEFAULT, "NotifyEvent"));
    return 0;
}
