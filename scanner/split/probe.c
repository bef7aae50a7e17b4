/* Tells code from data by adding up the weights of the instructions that would run from an offset. */
#include "probe.h"

#include <string.h>

enum {
    WORD = 8,
    PROBE_LENGTH = 32,  /* instructions */
    HOPELESS = -8,      /* a sum from which code never recovers */
    SHORT_JUMP = 130,   /* one that a probe follows */
    LOOK_BACK = 32,     /* from a common instruction to the start of its function */
    BLANK_RUN = 8,      /* equal bytes that are no code */
    SPARSE_MARGIN = 64, /* filler at one end of a page that is not full */
    HEAP_STUBS = 3,     /* small finds that make up for a large one */
};

size_t probe_run(struct code code, size_t offset, size_t limit)
{
    const uint8_t *bytes = code.bytes + offset;
    uint64_t pattern = bytes[0] * UINT64_C(0x0101010101010101);
    size_t run = 0;
    limit = MIN(limit, code.size - offset);
    while (run + sizeof pattern <= limit && !memcmp(bytes + run, &pattern, sizeof pattern))
        run += sizeof pattern;
    while (run < limit && bytes[run] == bytes[0])
        run++;
    return run;
}

bool probe_is_blank(struct code code, size_t offset)
{
    if (offset + 1 < code.size && code.bytes[offset] != code.bytes[offset + 1])
        return false;
    return offset >= code.size || probe_run(code, offset, BLANK_RUN) == MIN(BLANK_RUN, code.size - offset);
}

/* Whether the word that ends at `end` has the top bytes of an address in a heap or a library. */
static bool is_pointer_before(struct code code, size_t end)
{
    return !code.bytes[end - 1] && !code.bytes[end - 2] && code.bytes[end - 3];
}

/* Where the pointers into one heap happen to spell a common instruction, all of them do. */
static bool is_among_pointers(struct code code, size_t offset)
{
    size_t end = align_down(code.address + offset, WORD) + WORD - code.address;
    return end >= 2 * WORD && end <= code.size && is_pointer_before(code, end) &&
           !memcmp(code.bytes + end - 4, code.bytes + end - WORD - 4, 4);
}

/* Whether `offset` lies in an aligned word that points close to itself. No instruction starts in one: by
 * chance, one word of code in a billion has such a value. Behind the usual prologue it is far more
 * often, since an instruction with a small constant ends as a pointer does. */
static bool is_in_close_pointer(struct reader reader, struct code code, size_t offset)
{
    const uint64_t reach = UINT64_C(1) << 32;
    uint64_t address = align_down(code.address + offset, WORD), word;
    if (address < MAX(code.address, 2 * reach) || address - code.address + WORD > code.size)
        return false;
    memcpy(&word, code.bytes + (address - code.address), WORD);
    return word - address + reach < 2 * reach && (uint32_t)word != reader.evidence->prologue;
}

static struct insn probed_insn(struct reader reader, struct code code, size_t offset)
{
    return is_in_close_pointer(reader, code, offset) ? (struct insn){.size = 1, .flow = FLOW_INVALID}
                                                     : decoder_next(reader.decoder, code, offset);
}

/* Where a probe goes on after `insn`. */
static size_t step(struct code code, size_t offset, struct insn insn)
{
    uint64_t target = insn.target - code.address;
    return insn.flow == FLOW_JUMP && target > offset && target - offset < SHORT_JUMP ? target
                                                                                     : offset + insn.size;
}

bool probe_at(struct reader reader, struct code code, size_t offset, enum evidence_level needed)
{
    int sum = 0, enough = MIN(MAX(needed + 8, EVIDENCE_AMID_DATA), EVIDENCE_IN_HEAP);
    bool may_end = false; /* the last instruction was a call, which need not return */
    for (unsigned count = 0; count < PROBE_LENGTH && offset < code.size; count++) {
        struct insn insn = probed_insn(reader, code, offset);
        if (insn_is_bad(insn))
            return sum >= (int)needed &&
                   (may_end || (sum >= EVIDENCE_AMID_DATA && probe_is_blank(code, offset)));
        sum += reader.evidence->weigh(code.bytes + offset, insn);
        if (sum >= enough || (flow_stops(insn.flow) && sum >= (int)needed))
            return true;
        if (sum <= HOPELESS)
            return false;
        may_end = insn_is_call(insn) || (may_end && insn.flags & INSN_NOP);
        offset = step(code, offset, insn);
    }
    return sum >= (int)needed;
}

/* Whether the instructions from `start` lead to `common`, and look the part. */
static bool leads_to(struct reader reader, struct code code, size_t start, size_t common)
{
    uint64_t address = code.address + start;
    int sum = address % 16 == 0 ? 3 : address % 8 == 0 ? 0 : -1;
    size_t offset = start;
    while (offset < common) {
        struct insn insn = probed_insn(reader, code, offset);
        size_t next = step(code, offset, insn);
        if (insn_is_bad(insn) || (offset == start && (insn.flags & INSN_NOP || insn.flow == FLOW_TRAP)))
            return false;
        sum += reader.evidence->weigh(code.bytes + offset, insn);
        if (flow_stops(insn.flow) && next == offset + insn.size && (address % 16 || sum <= EVIDENCE_ALONE))
            return false;
        offset = next;
    }
    /* An instruction may start one byte ahead of `common`, with a prefix. */
    return (offset == common && sum > 0) || (offset > common && sum >= EVIDENCE_ALONE);
}

/* The start of the code in which `common` is the first common instruction. */
static size_t find_start(struct reader reader, struct code code, size_t from, size_t common)
{
    size_t unit = reader.evidence->unit;
    for (size_t start = common - MIN(common - from, LOOK_BACK) / unit * unit; start < common; start += unit) {
        bool aligned = (code.address + start) % 8 == 0 || unit > 1;
        bool after_zero = start > from && !code.bytes[start - 1] && code.bytes[start];
        if ((aligned || after_zero || common - start <= 2) && leads_to(reader, code, start, common))
            return start;
    }
    return common;
}

/* The weight of the instructions from `start` to `end`, or -1 if compilers seldom use one of them. */
static int weigh_plain(struct reader reader, struct code code, size_t start, size_t end)
{
    int sum = 0;
    for (size_t offset = start; offset < end;) {
        struct insn insn = probed_insn(reader, code, offset);
        int weight = insn_is_bad(insn) ? -1 : reader.evidence->weigh(code.bytes + offset, insn);
        if (weight < 0 || (offset + insn.size > end && sum < EVIDENCE_ALONE && weight < EVIDENCE_ALONE))
            return -1;
        sum += weight;
        offset = step(code, offset, insn);
    }
    return sum;
}

size_t probe_past_scrap(struct reader reader, struct code code, size_t start)
{
    enum { LONGEST_SCRAP = 2 }; /* of a word that held an opcode and a prefix */
    struct insn scrap = probed_insn(reader, code, start);
    size_t next = start + scrap.size;
    if (scrap.size > LONGEST_SCRAP || scrap.flow != FLOW_NEXT || next >= code.size ||
        reader.evidence->weigh(code.bytes + start, scrap) >= 0)
        return start;
    struct insn first = probed_insn(reader, code, next);
    return !insn_is_bad(first) && reader.evidence->weigh(code.bytes + next, first) >= EVIDENCE_ALONE ? next
                                                                                                     : start;
}

size_t probe_past_pointers(struct reader reader, struct code code, size_t start, bool in_data)
{
    enum { HEADER_WORDS = 2 };
    uint64_t address = code.address + start;
    size_t end = align_down(address, WORD) + HEADER_WORDS * WORD - code.address;
    for (; end > start && end >= WORD; end -= WORD) {
        if (end >= code.size || !is_pointer_before(code, end))
            continue;
        int weight = weigh_plain(reader, code, start, end);
        /* An instruction that ends in a small constant looks like a pointer too, but for its last byte. */
        bool aligns_better = address % 16 && (code.address + end) % 16 == 0 && code.bytes[end];
        if ((weight < 0 || (aligns_better && (weight < WORD || (in_data && address % WORD)))) &&
            probe_at(reader, code, end, EVIDENCE_AMID_DATA))
            return end;
    }
    return start;
}

/* The first start of code behind a stretch of filler, for functions too small to have a common instruction.
 */
static size_t search_after_filler(struct reader reader, struct code code, size_t from, size_t to)
{
    size_t offset = align_up(code.address + from + BLANK_RUN, 16) - code.address;
    for (; offset < to; offset += 16)
        if (code.bytes[offset] != code.bytes[offset - 1] && probe_is_blank(code, offset - BLANK_RUN) &&
            probe_at(reader, code, offset, code.bytes[offset - 1] ? EVIDENCE_ALONE : 2 * EVIDENCE_ALONE))
            return offset;
    return to;
}

size_t probe_behind_header(struct reader reader, struct code code, size_t from, size_t to)
{
    enum { LONGEST_HEADER = 32 };
    size_t offset = align_up(code.address + from + 1, WORD) - code.address;
    for (; offset < MIN(to, from + LONGEST_HEADER + 1); offset += WORD)
        if (!code.bytes[offset - 1] &&
            weigh_plain(reader, code, offset, MIN(offset + WORD, code.size)) >= 0 &&
            probe_at(reader, code, offset, EVIDENCE_ALONE))
            return offset;
    return to;
}

size_t probe_search(struct reader reader, struct code code, size_t from, size_t to)
{
    struct code ahead = {code.address, code.bytes, MIN(to + reader.evidence->unit, code.size)};
    for (size_t passed = from, common = from;; passed = common, common += reader.evidence->unit) {
        common = MIN(reader.evidence->seek(ahead, common), to);
        size_t found = search_after_filler(reader, code, MAX(from, passed - MIN(passed, BLANK_RUN)), common);
        if (found < common || common == to)
            return found;
        if (!is_among_pointers(code, common) && probe_at(reader, code, common, EVIDENCE_AMID_DATA))
            return find_start(reader, code, from, common);
    }
}

/* Whether code stands behind the filler that `page` starts with, if any. */
static bool starts_with_code(struct reader reader, struct code page, enum evidence_level needed)
{
    size_t start = probe_is_blank(page, 0) ? probe_run(page, 0, page.size) : 0;
    return start < page.size && probe_at(reader, page, align_down(start, reader.evidence->unit), needed);
}

bool probe_page(struct reader reader, struct code page)
{
    size_t margin = MIN(page.size, SPARSE_MARGIN);
    if (probe_run(page, 0, margin) == margin || probe_run(page, page.size - margin, margin) == margin)
        return starts_with_code(reader, page, EVIDENCE_ALONE) ||
               probe_search(reader, page, 0, page.size) < page.size;
    size_t first = reader.evidence->seek((struct code){page.address, page.bytes, margin}, 0);
    if (starts_with_code(reader, page, EVIDENCE_IN_HEAP) ||
        (first < margin && probe_at(reader, page, first, EVIDENCE_IN_HEAP)))
        return true;
    unsigned finds = 0;
    for (size_t common = 0; (common = reader.evidence->skim(page, common)) < page.size;
         common += reader.evidence->unit)
        if (!is_among_pointers(page, common) && probe_at(reader, page, common, EVIDENCE_AMID_DATA) &&
            (++finds == HEAP_STUBS || probe_at(reader, page, common, EVIDENCE_IN_HEAP)))
            return true;
    return false;
}
