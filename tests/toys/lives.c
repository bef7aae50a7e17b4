/* lives SCENARIO: toy JITs that fork, exec and end in every way, and hosts that have no JIT. */
#include "tests/support/scenario.h"
#include "tests/support/toy.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The last function is written with no system call after it, and the process ends at once. */
static void compile_to_the_last_moment(void)
{
    uint8_t *area = toy_map(MIB, RWX);
    toy_run(toy_write(area, 1), 20);
    toy_run(toy_write(area + TOY_SLOT, 2), 0);
}

static void plain_exit(void)
{
    compile_to_the_last_moment();
    exit(7);
}

static void underscore_exit(void)
{
    compile_to_the_last_moment();
    _exit(7);
}

static void exit_quickly(void)
{
    compile_to_the_last_moment();
    quick_exit(7);
}

static void compile_more(void)
{
    toy_run(toy_write(toy_map(MIB, RWX), 3), 0);
}

static void compile_in_exit_handler(void)
{
    atexit(compile_more);
    plain_exit();
}

static void second_image(void)
{
    compile_more();
    exit(7);
}

static void exec_itself(void)
{
    compile_to_the_last_moment();
    MUST(execl(program_invocation_name, program_invocation_name, "second_image", NULL) == 0);
}

static void failed_exec(void)
{
    compile_to_the_last_moment();
    MUST(execl("/no/such/program", "none", NULL) == -1 && errno == ENOENT);
    second_image();
}

/* Says when its last function is written, and waits to be killed. It first idles for that many ms. */
static void await_kill(void)
{
    uint8_t *area = toy_map(MIB, RWX);
    uint8_t code[TOY_SLOT];
    struct toy last = {area + TOY_SLOT, toy_emit(code, 2), 2};
    int memory = open("/proc/self/mem", O_WRONLY);
    toy_run(toy_write(area, 1), 20);
    say("started");
    toy_sleep(scenario_number(0, 0));
    /* By a store, or by the kernel on our behalf. That is the only page fault from here on. */
    MUST(scenario_number(1, 0) ? pwrite(memory, code, last.size, (off_t)last.code) == (ssize_t)last.size
                               : memcpy(last.code, code, last.size) != NULL);
    __builtin___clear_cache((char *)last.code, (char *)last.code + last.size);
    toy_run(last, 0);
    say("written");
    for (;;)
        toy_spin(last, 100);
}

/* The child runs what it inherited, also after a flip, and each side then has other code at one address. */
static void fork_and_diverge(void)
{
    uint8_t *area = toy_map(MIB, RW);
    struct toy inherited = toy_flip(area, 1);
    toy_run(inherited, 50);
    pid_t child = fork();
    if (!child)
        toy_run(inherited, 50);
    toy_run(toy_flip(area + TOY_SLOT, child ? 2 : 3), 50);
    toy_run(inherited, 50);
    if (child)
        reap(child);
}

/* As php-fpm's workers: one compiles into shared memory, and its sibling only runs the code. */
static void sibling_writes(void)
{
    uint8_t *area = mmap(NULL, 64 * MIB, RX, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int channel[2];
    struct toy toy;
    MUST(area != MAP_FAILED && pipe(channel) == 0);
    pid_t runner = fork();
    if (!runner) {
        MUST(close(channel[1]) == 0);
        while (read(channel[0], &toy, sizeof toy) == sizeof toy)
            toy_run(toy, 60);
        exit(0);
    }
    pid_t writer = fork();
    for (unsigned id = 1; !writer && id <= 3; id++) {
        toy_sleep(60);
        toy = toy_flip(area + (id - 1) * MIB, id);
        MUST(write(channel[1], &toy, sizeof toy) == sizeof toy);
    }
    MUST(close(channel[1]) == 0);
    if (writer) {
        reap(writer);
        reap(runner);
    }
}

/* As PHP: 50 functions in shared memory, which flips 5,000 times while they run. */
static void many_flips(void)
{
    enum { FUNCTIONS = 50, FLIPS = 5000, FLIPS_PER_RUN = 20 };
    static struct toy toys[FUNCTIONS];
    uint8_t *area = mmap(NULL, 64 * MIB, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    MUST(area != MAP_FAILED);
    for (size_t flip = 0, count = 0; flip < FLIPS; flip++) {
        MUST(mprotect(area, 64 * MIB, RW) == 0);
        if (flip % (FLIPS / FUNCTIONS) == 0) {
            toys[count] = toy_write(area + count * TOY_SLOT, count + 1);
            count++;
        }
        MUST(mprotect(area, 64 * MIB, RX) == 0);
        if (flip % FLIPS_PER_RUN == 0)
            toy_run(toys[flip / FLIPS_PER_RUN * 7 % count], 3);
    }
    for (size_t i = 0; i < FUNCTIONS; i++)
        toy_run(toys[i], 3);
}

#ifdef RTLD_DEEPBIND
static uintptr_t dynamic_value(const struct link_map *object, int tag)
{
    const Elf64_Dyn *entry = object->l_ld;
    for (; entry->d_tag != tag; entry++)
        MUST(entry->d_tag != DT_NULL);
    return entry->d_un.d_val;
}

/* Whether the plug-in's calls of `name` lead where the program's do. It reads the slot, since a call would
 * bind it, and to take the function's address in the plug-in would make it no longer lazy. */
static bool is_rebound(void *plugin, const char *name)
{
    struct link_map *object;
    MUST(dlinfo(plugin, RTLD_DI_LINKMAP, &object) == 0);
    const Elf64_Rela *calls = (const Elf64_Rela *)dynamic_value(object, DT_JMPREL);
    const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic_value(object, DT_SYMTAB);
    const char *strings = (const char *)dynamic_value(object, DT_STRTAB);
    for (size_t i = 0; i < dynamic_value(object, DT_PLTRELSZ) / sizeof *calls; i++) {
        const char *called = strings + symbols[ELF64_R_SYM(calls[i].r_info)].st_name;
        void *volatile *slot = (void *volatile *)(object->l_addr + calls[i].r_offset);
        if (strncmp(called, name, strlen(name)) == 0) /* mmap may be mmap64 */
            return *slot == dlsym(RTLD_DEFAULT, called);
    }
    return false;
}

static void await_rebinding(void *plugin)
{
    enum { TIMEOUT_MS = 20000 };
    for (unsigned waited = 0;
         !is_rebound(plugin, "mmap") || !is_rebound(plugin, "mprotect") || !is_rebound(plugin, "munmap");
         waited++) {
        MUST(waited < TIMEOUT_MS);
        toy_sleep(1);
    }
}
#endif

/* The JIT is in a plug-in that binds straight to libc. It is found through the program's RUNPATH.
 * Words: the plug-in's function, and 0 to call it at once, or else it waits until the hooks are in place. */
static void deepbind(void)
{
#ifdef RTLD_DEEPBIND
    void *plugin = dlopen("plugin_lib.so", RTLD_LAZY | RTLD_DEEPBIND);
    MUST(plugin);
    if (scenario_number(1, 0))
        await_rebinding(plugin);
#else
    void *plugin = dlopen("plugin_lib.so", RTLD_LAZY);
    MUST(plugin);
#endif
    ((void (*)(void))dlsym(plugin, scenario_word(0)))();
}

static void say_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    MUST(tasks);
    for (struct dirent *task; (task = readdir(tasks));)
        count += task->d_name[0] != '.';
    closedir(tasks);
    say("%d threads", count);
}

/* All that an ordinary program does with memory, libraries and children. */
static void no_jit(void)
{
    uint8_t *data = toy_map(MIB, RW);
    MUST(mprotect(data, MIB, PROT_READ) == 0);
    data = mremap(data, MIB, 2 * MIB, MREMAP_MAYMOVE);
    MUST(munmap(data, 2 * MIB) == 0 && dlopen("plugin_lib.so", RTLD_NOW));
    pid_t child = fork();
    if (child)
        reap(child);
    say_threads();
}

static void with_jit(void)
{
    toy_once(1);
    say_threads();
}

SCENARIO_MAIN(PLAY(plain_exit), PLAY(underscore_exit), PLAY(exit_quickly), PLAY(compile_in_exit_handler),
              PLAY(second_image), PLAY(exec_itself), PLAY(failed_exec), PLAY(await_kill),
              PLAY(fork_and_diverge), PLAY(sibling_writes), PLAY(many_flips), PLAY(deepbind), PLAY(no_jit),
              PLAY(with_jit))
