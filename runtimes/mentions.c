#include "runtimes/mentions.h"

#include "cursor.h"
#include "ehframe_index.h"
#include "mem.h"
#include "os/machine.h"

#include <elf.h>

enum { LARGEST_SEARCHED_FUNCTION = 64 << 10 };

static Elf64_Phdr find_frame_index(struct cursor file)
{
    struct cursor front = file;
    Elf64_Ehdr header = cursor_get(&front, Elf64_Ehdr);
    for (struct cursor all = cursor_slice(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
         all.left;) {
        Elf64_Phdr segment = cursor_get(&all, Elf64_Phdr);
        if (segment.p_type == PT_GNU_EH_FRAME)
            return segment;
    }
    return (Elf64_Phdr){0};
}

/* From the function's start to that of the next. */
static struct range function_around(const struct mapped_file *file, uint64_t address)
{
    struct code contents = mapped_file_bytes(file);
    struct cursor bytes = {.at = contents.bytes, .left = contents.size};
    Elf64_Phdr segment = find_frame_index(bytes);
    struct cursor section = cursor_slice(bytes, segment.p_offset, segment.p_filesz);
    struct code index = {file->bias + segment.p_vaddr, section.at, section.left};
    size_t next = ehframe_index_count_up_to(index, address);
    if (!next || next == ehframe_index_count(index))
        return (struct range){0};
    return (struct range){ehframe_index_row(index, next - 1).start, ehframe_index_row(index, next).start};
}

/* Bytes inside another instruction that look like a `lea` lead to no string that anyone asks for. */
bool function_mentions(const struct mapped_file *file, uint64_t address,
                       bool (*take)(void *context, const char *text), void *context)
{
    enum { LEA = 0x8d, MODE_MASK = 0xc7, FROM_PC = 0x05, LEA_SIZE = 6 };
    struct range function = HOST_MACHINE == EM_X86_64 ? function_around(file, address) : (struct range){0};
    size_t size = range_size(function);
    uint8_t *code = size && size <= LARGEST_SEARCHED_FUNCTION ? mem_alloc(size) : NULL;
    bool is_read = code && mapped_file_read(file, function.start, code, size), is_taken = false;
    for (size_t at = 0; is_read && !is_taken && at + LEA_SIZE <= size; at++) {
        if (code[at] != LEA || (code[at + 1] & MODE_MASK) != FROM_PC)
            continue;
        int32_t distance;
        memcpy(&distance, code + at + 2, sizeof distance);
        char text[LONGEST_MENTION + 1] = "";
        is_taken = mapped_file_read(file, function.start + at + LEA_SIZE + distance, text, LONGEST_MENTION) &&
                   take(context, text);
    }
    mem_free(code);
    return is_taken;
}
