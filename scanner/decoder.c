/* A decoder is an instruction set, with the caches and the scratch memory of each analysis.
 * A new instruction set needs a folder beside this file and a row below. */
#include "describe.h"
#include "fingerprint.h"
#include "unwind/call_site.h"
#include "unwind/exits.h"
#include "unwind/unwind.h"

struct decoder {
    struct decode_cache cache;
    struct listing listing;
    struct dead_ends dead_ends;
    struct trace trace;
};

static const struct isa *const instruction_sets[] = {&isa_aarch64, &isa_x86_64};

struct decoder *decoder_open(unsigned machine)
{
    for (size_t i = 0; i < COUNT_OF(instruction_sets); i++) {
        if (instruction_sets[i]->machine != machine)
            continue;
        struct decoder *decoder = mem_zalloc(sizeof *decoder);
        if (!decoder)
            return NULL;
        decoder->listing.cache = &decoder->cache;
        decoder->trace.listing = &decoder->listing;
        if (!decode_cache_open(&decoder->cache, instruction_sets[i]))
            return decoder;
        decoder_close(decoder);
    }
    return NULL;
}

void decoder_close(struct decoder *decoder)
{
    if (!decoder)
        return;
    decode_cache_close(&decoder->cache);
    listing_free(&decoder->listing);
    trace_free(&decoder->trace);
    mem_free(decoder);
}

struct insn decoder_next(struct decoder *decoder, struct code code, size_t offset)
{
    return decoder->cache.isa->next(&decoder->cache, &code, offset);
}

const struct code_evidence *decoder_evidence(const struct decoder *decoder)
{
    return decoder ? decoder->cache.isa->evidence : NULL;
}

uint64_t function_fingerprint(struct decoder *decoder, struct body body)
{
    return fingerprint_of(decoder ? &decoder->listing : NULL, body);
}

int function_describe(struct decoder *decoder, struct body body, const struct surroundings *around,
                      const char *origin, uint64_t *fingerprint, struct bytes *out)
{
    *fingerprint = function_fingerprint(decoder, body);
    if (!decoder)
        return describe(*fingerprint, NULL, NULL, origin, out);
    if (!decoder->listing.identity) /* that could not list it */
        return -ENOMEM;
    struct references references;
    references_find(&decoder->listing, &decoder->dead_ends, around, &references);
    return describe(*fingerprint, &decoder->listing, &references, origin, out);
}

bool function_opens_frame(struct decoder *decoder, struct code entry)
{
    return unwind_opens_frame(&decoder->cache, entry);
}

bool function_takes_over_frame(struct decoder *decoder, struct code entry)
{
    return unwind_takes_over_frame(&decoder->cache, entry);
}

bool function_has_frame_pointer(struct decoder *decoder, struct body body)
{
    return unwind_has_frame_pointer(&decoder->trace, body);
}

int function_unwind(struct decoder *decoder, struct body body, size_t part, struct bytes *cfi)
{
    return decoder ? unwind_derive(&decoder->trace, body, part, cfi) : FRAME_UNKNOWN;
}

size_t code_find_exits(struct decoder *decoder, struct code_source source, uint64_t address,
                       struct code_exit out[MOST_EXITS])
{
    return exits_find(&decoder->cache, source, address, out);
}

struct call_site code_last_call(struct decoder *decoder, struct code code)
{
    return call_site_find(&decoder->cache, code);
}
