/* Turns JVMTI's events into claims. They come on the JVM's service thread, some time after the code first
 * ran, and on ours while the existing code is listed. */
#include "name.h"
#include "os/sys.h"
#include "runtimes/host.h"
#include "runtimes/hotspot/host/jvmti.h"
#include "runtimes/hotspot/java_name.h"

#include <stdio.h>

/* 24 KiB of the stack; the service thread has 1 MiB. A method with more changes of line gets no lines. */
enum { MOST_LINES = 2048, UNLOAD_BITS = 8 };

/* The next method at an address may have the same bytes as the last, and so no birth to take its stamp from.
 * An entry that a race tears gives a stamp that is too early or a little late, and no worse. */
static struct unload {
    _Atomic uint64_t address, stamp;
} unloads[1 << UNLOAD_BITS];

static struct unload *unload_of(const uint8_t *code)
{
    return &unloads[hash_address((uintptr_t)code, UNLOAD_BITS)];
}

static void method_unloaded(struct java_interface *jvmti, void *method, const uint8_t *code)
{
    (void)jvmti, (void)method;
    unload_of(code)->stamp = sys_now();
    unload_of(code)->address = (uintptr_t)code;
}

/* The table is in no particular order. */
static uint32_t line_at(const struct jvmti_line *table, int count, int64_t bytecode)
{
    const struct jvmti_line *best = NULL;
    for (const struct jvmti_line *entry = table; entry < table + count; entry++)
        if (entry->bytecode <= MAX(bytecode, 0) && (!best || entry->bytecode > best->bytecode))
            best = entry;
    return best ? best->line : 0;
}

/* A location is the method's own, also in inlined code, and stands at the end of the instructions it is for.
 */
static size_t collect_lines(struct java_interface *jvmti, void *method, const struct reported_symbol *claim,
                            const struct jvmti_location *locations, int location_count,
                            struct reported_line *lines)
{
    struct jvmti_line *table;
    int table_size;
    if (!locations || jvmti_line_table(jvmti, method, &table_size, &table))
        return 0;
    size_t count = 0;
    uint64_t offset = 0;
    for (int i = 0; i < location_count && count <= MOST_LINES; i++) {
        uint64_t end = (uintptr_t)locations[i].address - claim->range.start;
        if (end <= offset || end > range_size(claim->range))
            continue;
        bool repeats = count && i && locations[i].bytecode == locations[i - 1].bytecode;
        uint32_t line = repeats ? 0 : line_at(table, table_size, locations[i].bytecode);
        if (line && (!count || lines[count - 1].line != line) && count++ < MOST_LINES)
            lines[count - 1] = (struct reported_line){.offset = offset, .line = line};
        offset = end;
    }
    jvmti_free(jvmti, table);
    return count <= MOST_LINES ? count : 0;
}

static void method_loaded(struct java_interface *jvmti, void *method, int size, const uint8_t *code,
                          int location_count, const struct jvmti_location *locations,
                          const void *compile_info)
{
    (void)compile_info;
    char name[NAME_LIMIT], path[NAME_LIMIT], *signature = NULL, *simple = NULL, *descriptor = NULL,
                                             *file = NULL;
    struct reported_line lines[MOST_LINES];
    struct reported_symbol claim = {
        {(uintptr_t)code, (uintptr_t)code + size}, name, .code = code, .lines = lines, .is_one_of_all = true};
    void *class;
    if (is_function_range(claim.range) && !jvmti_method_class(jvmti, method, &class) &&
        !jvmti_class_signature(jvmti, class, &signature) &&
        !jvmti_method_name(jvmti, method, &simple, &descriptor)) {
        java_method_name(signature, simple, descriptor, name, sizeof name);
        if (!jvmti_source_file(jvmti, class, &file)) {
            java_source_path(signature, file, path, sizeof path);
            claim.files = path;
            claim.files_size = strlen(path) + 1;
            claim.line_count = collect_lines(jvmti, method, &claim, locations, location_count, lines);
        }
        struct unload *unload = unload_of(code);
        claim.stamp = unload->address == claim.range.start ? unload->stamp : 0;
        host_report(&claim);
    }
    char *blocks[] = {signature, simple, descriptor, file};
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (blocks[i])
            jvmti_free(jvmti, blocks[i]);
}

static void code_generated(struct java_interface *jvmti, const char *name, const uint8_t *code, int size)
{
    (void)jvmti;
    /* A listed stub may have been freed since, so its bytes are left to be read with care. */
    char full[NAME_LIMIT];
    struct reported_symbol claim = {
        {(uintptr_t)code, (uintptr_t)code + size}, .name = full, .is_one_of_all = true};
    if (!name || !is_function_range(claim.range))
        return;
    claim.is_scratch = strstr(name, "temporary CodeBuffer") || strcmp(name, "adapters") == 0;
    bool is_interpreter = strcmp(name, "Interpreter") == 0;
    claim.frame = is_interpreter ? REPORTED_FRAME_POINTER : REPORTED_ANY_FRAME;
    /* HotSpot calls only some of its stubs so. The others would pass for native functions. */
    bool plain = strcasestr(name, "stub") || strstr(name, "adapter") || is_interpreter;
    snprintf(full, sizeof full, "%s%s", name, plain ? "" : " stub");
    host_report(&claim);
}

const struct jvmti_callbacks hotspot_callbacks = {
    .method_load = method_loaded, .method_unload = method_unloaded, .dynamic_code = code_generated};
