/* The parsers of what runtimes say. The first byte chooses one; its top bit has the input overwrite parts of
 * a well-formed sample, so that a short run gets past the headers. */
#include "registered_code.h"
#include "runtimes/hotspot/java_name.h"
#include "tests/capture/sources/samples.h"

#include <stdlib.h>

static struct code memory;

static size_t read_memory(uint64_t address, void *out, size_t size)
{
    if (!range_holds(code_range(memory), address))
        return 0;
    size = MIN(size, code_range(memory).end - address);
    memcpy(out, memory.bytes + (address - memory.address), size);
    return size;
}

static void check_symbol(void *context, const struct reported_symbol *symbol)
{
    (void)context;
    if (symbol->range.start >= symbol->range.end || (symbol->name && !strlen(symbol->name)))
        abort();
    for (size_t i = 0; i < symbol->line_count; i++) {
        const struct reported_line *line = &symbol->lines[i];
        if (line->offset >= range_size(symbol->range) || (i && line->offset < line[-1].offset) ||
            line->file + strlen(symbol->files + line->file) >= symbol->files_size)
            abort();
    }
    if (symbol->rules_size)
        mem_free(mem_copy(symbol->rules, symbol->rules_size));
}

static void parse_java(const uint8_t *bytes, size_t size)
{
    char *text = mem_copy(bytes, size), out[40];
    java_method_name(text, text + size / 3, text + size / 2, out, sizeof out);
    java_source_path(text, text + size / 2, out, sizeof out);
    mem_free(text);
}

static void parse(unsigned parser, const uint8_t *bytes, size_t size)
{
    struct symbol_sink sink = {.take = check_symbol};
    memory = (struct code){0x100000, bytes, size};
    if (parser == 0)
        gdb_elf_parse(bytes, size, sink);
    else if (parser == 1)
        eh_frame_parse((struct eh_frame_reader){read_memory, EM_X86_64}, memory.address, sink);
    else if (parser == 2)
        runtimes_parse_gdb_entry(bytes, size, sink);
    else
        parse_java(bytes, size);
}

static void parse_patched(unsigned parser, uint8_t *sample, size_t sample_size, const uint8_t *patches,
                          size_t size)
{
    for (size_t i = 0; i + 3 <= size; i += 3)
        sample[(patches[i] << 8 | patches[i + 1]) % sample_size] = patches[i + 2];
    parse(parser, sample, sample_size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sample_elf elf = sample_elf("fib", 0x5000, 0x40);
    struct sample_frames frames = sample_frames(0x5000, 0x40);
    if (!size)
        return 0;
    if (data[0] < 0x80)
        parse(data[0] % 4, data + 1, size - 1);
    else if (data[0] % 2)
        parse_patched(1, (uint8_t *)&frames, sizeof frames, data + 1, size - 1);
    else
        parse_patched(0, (uint8_t *)&elf, sizeof elf, data + 1, size - 1);
    return 0;
}
