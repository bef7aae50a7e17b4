/* Whether bytes are code, judged by a few instructions. Each call takes constant time, or time in
 * proportion to the bytes that it passes. */
#pragma once

#include "scanner/evidence.h"

/* An instruction set, as the splitter needs it. */
struct reader {
    struct decoder *decoder;
    const struct code_evidence *evidence;
};

/* How much weight instructions need to count as code. Set on the corpus: no lower value covers more
 * samples, and each step down makes more functions out of data. */
enum evidence_level {
    EVIDENCE_EXPECTED = 2,   /* right behind other code, or where new code starts */
    EVIDENCE_ALONE = 5,      /* behind a stretch of filler */
    EVIDENCE_AMID_DATA = 16, /* anywhere else near code */
    EVIDENCE_IN_HEAP = 26,   /* in a page full of other things */
};

static inline bool insn_is_bad(struct insn insn)
{
    return insn.flow == FLOW_INVALID || insn.flags & INSN_UNLIKELY;
}

static inline bool flow_stops(unsigned flow)
{
    return flow == FLOW_JUMP || flow == FLOW_INDIRECT_JUMP || flow == FLOW_RETURN || flow == FLOW_TRAP;
}

static inline bool flow_has_target(unsigned flow)
{
    return flow == FLOW_BRANCH || flow == FLOW_JUMP || flow == FLOW_CALL;
}

/* See `skip` in struct code_evidence. */
static inline size_t skip_plain(struct reader reader, struct code code, size_t offset, unsigned *count)
{
    *count = 0;
    return reader.evidence->skip ? reader.evidence->skip(code, offset, count) : offset;
}

/* How many times the byte at `offset` repeats from there on, up to `limit`. */
size_t probe_run(struct code code, size_t offset, size_t limit);

/* Whether nothing was written at `offset` yet, or only filler. */
bool probe_is_blank(struct code code, size_t offset);

/* Whether the instructions from `offset` on weigh `needed`. */
bool probe_at(struct reader reader, struct code code, size_t offset, enum evidence_level needed);

/* The first offset in `from` up to `to` at which code starts amid data, or `to`. */
size_t probe_search(struct reader reader, struct code code, size_t from, size_t to);

/* The same for code that may have only rare instructions, right behind a short header at `from`. */
size_t probe_behind_header(struct reader reader, struct code code, size_t from, size_t to);

/* An emitter that works downwards, a word at a time, leaves a scrap before its first instruction. Returns the
 * offset behind that if there seems to be one at `start`, and `start` otherwise. */
size_t probe_past_scrap(struct reader reader, struct code code, size_t start);

/* A header's last pointers may decode as instructions that lead into the function. Returns the offset
 * behind them if that seems so at `start`, and `start` otherwise. `in_data` says that data leads up to it. */
size_t probe_past_pointers(struct reader reader, struct code code, size_t start, bool in_data);

/* Whether a page that has had no code so far may have some now. */
bool probe_page(struct reader reader, struct code page);
