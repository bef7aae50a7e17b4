/* The collector of Intel's JIT profiling API, which oneDNN, OpenCV and others report to. A client asks for
 * INTEL_JIT_PROFILER64, opens the library that it names, and calls NotifyEvent there. */
#include "name.h"
#include "os/log.h"
#include "os/objects.h"
#include "os/safe_read.h"
#include "runtimes/host.h"
#include "runtimes/intel/host/alias_library.h"

#include <stdio.h>

#define LIBRARY_NAME "libjitspy-intel.so"

enum event { EVENT_LOAD = 13, EVENT_LOAD_V2 = 21, EVENT_LOAD_V3 = 22 };
enum { SAMPLING_ON = 1 };

/* 10 KiB of the client's stack. A function with more gets no lines. */
enum { MOST_LINES = 512 };

/* What iJIT_Method_Load and its later versions start with. */
struct method {
    uint32_t id;
    uint64_t name, address;
    uint32_t size, line_count;
    uint64_t lines;
};

struct method_v1 {
    struct method method;
    uint32_t class_id;
    uint64_t class_name, file;
};

struct method_v2 {
    struct method method;
    uint64_t class_name, file;
};

/* It holds for the code before `end`, back to the last entry's. */
struct intel_line {
    uint32_t end, line;
};

static bool copy_string(uint64_t address, char *out, size_t size)
{
    out[address ? safe_read(address, out, size - 1) : 0] = '\0';
    return out[0] != '\0';
}

static size_t copy_lines(const struct method *method, struct reported_line *lines)
{
    struct intel_line table[MOST_LINES];
    if (method->line_count > MOST_LINES ||
        !safe_read_all(method->lines, table, method->line_count * sizeof *table))
        return 0;
    size_t count = 0;
    for (uint32_t i = 0, offset = 0; i < method->line_count && offset < method->size; i++) {
        if (table[i].end > offset)
            lines[count++] = (struct reported_line){.offset = offset, .line = table[i].line};
        offset = MAX(offset, table[i].end);
    }
    return count;
}

struct client {
    uint64_t address;
    const char *path;
};

static bool find_client(const struct object *object, void *context)
{
    struct client *client = context;
    if (range_size(object_segment_at(object, client->address)))
        client->path = object->info->dlpi_name;
    return !client->path;
}

/* oneDNN's names start with "jit_", as the scanner's do. Their library's name in front keeps them apart. */
static void put_name(const char *given, uint64_t caller, char *out, size_t size)
{
    if (strncmp(given, "jit_", 4) != 0) {
        snprintf(out, size, "%s", given);
        return;
    }
    struct client client = {.address = caller};
    objects_each(find_client, &client);
    const char *slash = client.path ? strrchr(client.path, '/') : NULL;
    const char *file = slash ? slash + 1 : program_invocation_short_name;
    snprintf(out, size, "%.*s:%s", (int)strcspn(file, "."), file, given);
}

static void method_loaded(const struct method *method, uint64_t file_name, uint64_t caller)
{
    char given[NAME_LIMIT / 2], name[NAME_LIMIT], file[NAME_LIMIT];
    struct reported_line lines[MOST_LINES];
    struct reported_symbol symbol = {{method->address, method->address + method->size}, name, .lines = lines};
    if (!is_function_range(symbol.range) || !copy_string(method->name, given, sizeof given))
        return;
    put_name(given, caller, name, sizeof name);
    if (method->line_count && copy_string(file_name, file, sizeof file)) {
        symbol.files = file;
        symbol.files_size = strlen(file) + 1;
        symbol.line_count = copy_lines(method, lines);
    }
    host_report(&symbol);
}

static int notify_event(int event, const void *data)
{
    int saved = errno;
    uint64_t caller = (uintptr_t)__builtin_return_address(0);
    struct method_v1 first;
    struct method_v2 later;
    if (event == EVENT_LOAD && safe_read_all((uintptr_t)data, &first, sizeof first))
        method_loaded(&first.method, first.file, caller);
    else if ((event == EVENT_LOAD_V2 || event == EVENT_LOAD_V3) &&
             safe_read_all((uintptr_t)data, &later, sizeof later))
        method_loaded(&later.method, later.file, caller);
    errno = saved;
    return 1;
}

static int initialize(void)
{
    return SAMPLING_ON;
}

static const char *answer(const char *name)
{
    /* The client prefers our variable to VS_PROFILER, which would then be lost. A client has the name as a
     * constant; a script that looks at its environment does not. */
    if (strcmp(name, "INTEL_JIT_PROFILER64") != 0 || variable_of_user("VS_PROFILER") ||
        !range_size(objects_segment_at((uintptr_t)name)))
        return NULL;
    const struct alias aliases[] = {{"NotifyEvent", (uintptr_t)notify_event},
                                    {"Initialize", (uintptr_t)initialize}};
    int error = alias_library_load(LIBRARY_NAME, aliases, COUNT_OF(aliases));
    if (error)
        log_stats("intel: cannot offer a collector: %E; the scanner names the code", error);
    return error ? NULL : LIBRARY_NAME;
}

RUNTIME_HOST(intel, .variable = answer);
