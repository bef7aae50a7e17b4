/* Arbitrary bytes as a function of either instruction set, in one or two parts. They also stand for
 * the memory and the symbols around it. */
#include "code_exit.h"
#include "function.h"
#include "tests/support/rows.h"

#include <stdlib.h>

#define BASE UINT64_C(0x7f0000000000)
enum { PART_DISTANCE = 64, LONGEST_NAME = 300 };

static void require(bool condition)
{
    if (!condition)
        abort();
}

static size_t read_memory(void *context, uint64_t address, void *out, size_t size)
{
    const struct code *all = context;
    size_t offset = address % all->size;
    size = MIN(size, all->size - offset);
    memcpy(out, all->bytes + offset, size);
    return size;
}

static const char *symbol(void *context, uint64_t address)
{
    static char name[64];
    name[read_memory(context, address, name, sizeof name - 1)] = '\0';
    return address & 1 ? name : NULL;
}

static bool is_native(void *context, uint64_t address)
{
    (void)context;
    return address & 2;
}

static void check_name(struct decoder *decoder, struct body body, struct code all)
{
    struct surroundings around = {&all, read_memory, symbol, is_native};
    struct bytes name = {0};
    uint64_t fingerprint;
    require(!function_describe(decoder, body, &around, NULL, &fingerprint, &name));
    require(!(fingerprint >> 40) && name.count < LONGEST_NAME);
    vec_each (letter, &name)
        require(*letter >= ' ' && *letter <= '~' && *letter != ';');
    vec_free(&name);
}

static void check_cfi(struct decoder *decoder, unsigned machine, struct body body, size_t part)
{
    struct bytes cfi = {0}, text = {0};
    int kind = function_unwind(decoder, body, part, &cfi);
    require(kind > FRAME_UNKNOWN || (kind == FRAME_UNKNOWN && !cfi.count));
    require((size_t)rows_describe(machine, &cfi, &text) <= body.parts[part].size);
    vec_free(&cfi);
    vec_free(&text);
}

static struct code code_at(void *all, uint64_t address)
{
    return range_holds(code_range(*(struct code *)all), address) ? *(struct code *)all : (struct code){0};
}

static void check_exits(struct decoder *decoder, struct code all)
{
    struct code_exit exits[MOST_EXITS];
    size_t count = code_find_exits(decoder, (struct code_source){&all, code_at, 256}, all.address, exits);
    require(count <= MOST_EXITS && code_last_call(decoder, all).size <= all.size);
    for (const struct code_exit *exit = exits; exit < exits + count; exit++)
        require(exit->kind == EXIT_RETURN ? exit->return_address.base < TRACED_REGISTERS
                                          : !code_at(&all, exit->target).size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const unsigned machines[] = {EM_X86_64, EM_AARCH64};
    static struct decoder *decoders[COUNT_OF(machines)];
    if (size < 2)
        return 0;
    unsigned which = data[0] % COUNT_OF(machines);
    struct decoder *decoder = decoders[which] =
        decoders[which] ? decoders[which] : decoder_open(machines[which]);
    struct code all = {BASE, data + 1, size - 1};
    size_t cut = MIN(all.size, data[0] & 0xfc);
    struct code parts[] = {{BASE, all.bytes, cut},
                           {BASE + cut + PART_DISTANCE, all.bytes + cut, all.size - cut}};
    struct body body = cut ? (struct body){parts, 2} : (struct body){&all, 1};

    for (size_t offset = 0; offset < all.size;) {
        struct insn insn = decoder_next(decoder, all, offset);
        require(insn.size && (offset += insn.size) <= all.size);
    }
    check_name(decoder, body, all);
    check_exits(decoder, all);
    for (size_t part = 0; part < body.count; part++)
        check_cfi(decoder, machines[which], body, part);
    return 0;
}
