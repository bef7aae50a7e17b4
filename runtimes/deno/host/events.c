#include "runtimes/deno/host/events.h"

#include "os/next.h"
#include "os/safe_read.h"
#include "os/sys.h"
#include "runtimes/deno/log_line.h"
#include "runtimes/deno/notes.h"
#include "runtimes/host.h"
#include "runtimes/v8/machine.h"

#include <stdatomic.h>

enum { LONGEST_BYTECODE_HEADER = 12 }; /* words */
enum { SMALL_NOTE = 4096, LONGEST_PROLOGUE = 256 };

/* A bit for each number of words that a BytecodeArray may have before its instructions. */
static _Atomic uint32_t header_sizes = (1U << (LONGEST_BYTECODE_HEADER + 1)) - 4;

static THREAD_LOCAL uint32_t linked; /* of the code that this thread logged last */

/* The array's length follows its first word, in either half. Other members may equal it by chance. */
static void learn_header(struct range bytecode)
{
    uint64_t words[LONGEST_BYTECODE_HEADER];
    if (__builtin_popcount(header_sizes) < 2 ||
        !safe_read_all(bytecode.start - sizeof words, words, sizeof words))
        return;
    for (size_t size = 2; size <= COUNT_OF(words); size++) {
        uint64_t length = words[COUNT_OF(words) - size + 1];
        if (length >> 32 != range_size(bytecode) && (uint32_t)length != range_size(bytecode))
            header_sizes &= ~(1U << size);
    }
}

static void send(uint64_t isolate, struct text line)
{
    enum { TAG = 1 };
    uint32_t sizes = header_sizes;
    struct deno_note head = {
        isolate, linked, __builtin_popcount(sizes) == 1 ? __builtin_ctz(sizes) * sizeof(uint64_t) - TAG : 0};
    size_t size = sizeof head + line.size;
    char small[SMALL_NOTE], *note = size <= sizeof small        ? small
                                    : size <= LARGEST_HOST_NOTE ? sys_map(size)
                                                                : NULL;
    if (!note)
        return;
    memcpy(mempcpy(note, &head, sizeof head), line.at, line.size);
    host_note("deno", sys_now(), note, size);
    if (note != small)
        sys_unmap(note, size);
}

static bool ends_line(uint32_t unit, struct text rest)
{
    return unit == '\n' || unit == 0x2028 || unit == 0x2029 ||
           (unit == '\r' && !(rest.size && log_take_character(&rest) == '\n'));
}

/* Deno compiles TypeScript and JSX to JavaScript first, whose lines are not the file's. */
static bool is_transpiled(struct text url)
{
    static const char *const endings[] = {".ts", ".mts", ".cts", ".tsx", ".jsx"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (url.size >= size && memcmp(url.at + url.size - size, endings[i], size) == 0)
            return true;
    }
    return false;
}

static void send_lines(uint64_t isolate, struct text fields)
{
    enum { LONGEST_NUMBER = 16 };
    char line[SMALL_NOTE - sizeof(struct deno_note)];
    size_t start = snprintf(line, sizeof line, DENO_SCRIPT_LINES ",%u", (uint32_t)log_next_number(&fields)),
           size = start;
    if (is_transpiled(log_next_field(&fields)))
        return;
    for (uint32_t length = 1; fields.size; length++) {
        uint32_t unit = log_take_character(&fields);
        if (fields.size && !ends_line(unit, fields))
            continue;
        size += snprintf(line + size, sizeof line - size, ",%u", length);
        length = 0;
        if (!fields.size || size + LONGEST_NUMBER > sizeof line) {
            send(isolate, (struct text){line, size});
            size = start;
        }
    }
}

static void code_added(struct text fields)
{
    struct logged_code code;
    if (!log_parse_code(fields, &code) || code.kind == LOGGED_BUILTIN || !is_function_range(code.range))
        return;
    if (code.kind == LOGGED_BYTECODE) {
        if (host_is_recorded())
            learn_header(code.range);
        return;
    }
    uint8_t start[LONGEST_PROLOGUE];
    if (host_is_recorded())
        linked = v8_find_link((struct code){
            0, start, safe_read(code.range.start, start, MIN(range_size(code.range), sizeof start))});
    host_report(&(struct reported_symbol){code.range, .name = code.name});
}

void deno_take_line(uint64_t isolate, struct text line)
{
    struct text fields = line, event = log_next_field(&fields);
    bool adds = text_spells(event, "code-creation");
    if (adds)
        code_added(fields);
    if (!host_is_recorded())
        return;
    if (text_spells(event, "script-source"))
        send_lines(isolate, fields);
    else if (adds || text_spells(event, "code-source-info") || text_spells(event, "code-move") ||
             text_spells(event, "sfi-move"))
        send(isolate, line);
}
