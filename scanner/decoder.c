/* Chooses the instruction set.
 * A new one needs a folder beside this file and a row below. */
#include "state.h"

static const struct isa *const instruction_sets[] = {&isa_aarch64, &isa_x86_64};

struct decoder *decoder_open(unsigned machine)
{
    for (size_t i = 0; i < COUNT_OF(instruction_sets); i++) {
        if (instruction_sets[i]->machine != machine)
            continue;
        struct decoder *decoder = mem_zalloc(sizeof *decoder);
        if (!decoder)
            return NULL;
        decoder->isa = instruction_sets[i];
        if (!meanings_open(&decoder->meanings, decoder->isa))
            return decoder;
        decoder_close(decoder);
    }
    return NULL;
}

void decoder_close(struct decoder *decoder)
{
    if (!decoder)
        return;
    meanings_close(&decoder->meanings);
    listing_free(&decoder->listing);
    trace_free(&decoder->trace);
    mem_free(decoder);
}

struct insn decoder_next(struct decoder *decoder, struct code code, size_t offset)
{
    return decoder->isa->next(decoder, &code, offset);
}
