/* The evidence that bytes are x86-64 code. Most bytes decode to something here, so it takes opcode
 * statistics. The weights are rounded, and were checked on the code and the heaps of the corpus. */
#include "scanner/evidence.h"

#include <string.h>

typedef uint8_t lanes __attribute__((vector_size(16)));

/* These give all ones in each lane where `a` and then `b` open a common instruction. */
static inline lanes find_commonest(lanes a, lanes b)
{
    return (lanes)((((a & 0xf0) == 0x40) & ((b & 0xf0) == 0x80)) | ((a == 0xff) & (b == 0x25)));
}

static inline lanes find_common(lanes a, lanes b)
{
    lanes wide = (lanes)(((a & 0xfa) == 0x48) & (((b & 0xf8) == 0xb8) | ((b & 0xc5) == 0x01) | (b == 0xc7)));
    lanes group_ff = (lanes)(((a & 0xf0) == 0x40) & (b == 0xff));
    lanes branch = (lanes)((a == 0x0f) & ((b & 0xf0) == 0x80));
    lanes scalar = (lanes)(((a & 0xfe) == 0xf2) & (b == 0x0f));
    lanes vector = (lanes)(((a == 0xc5) | (a == 0x62)) & (b >= 0xf0));
    return find_commonest(a, b) | wide | group_ff | branch | scalar | vector;
}

/* The first lane of `found` that is set, or the number of lanes. */
static inline size_t first_lane(lanes found)
{
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    if (!(halves[0] | halves[1]))
        return sizeof found;
    size_t lane = 0;
    while (!found[lane])
        lane++;
    return lane;
}

static inline __attribute__((always_inline)) size_t seek_with(lanes find(lanes, lanes), struct code code,
                                                              size_t offset)
{
    lanes a, b;
    for (; offset + sizeof a < code.size; offset += sizeof a) {
        memcpy(&a, code.bytes + offset, sizeof a);
        memcpy(&b, code.bytes + offset + 1, sizeof b);
        size_t lane = first_lane(find(a, b));
        if (lane < sizeof a)
            return offset + lane;
    }
    if (offset >= code.size)
        return code.size;
    uint8_t rest[sizeof a + 1] = {0};
    memcpy(rest, code.bytes + offset, code.size - offset);
    memcpy(&a, rest, sizeof a);
    memcpy(&b, rest + 1, sizeof b);
    return MIN(offset + first_lane(find(a, b)), code.size);
}

static size_t seek(struct code code, size_t offset)
{
    return seek_with(find_common, code, offset);
}

static size_t skim(struct code code, size_t offset)
{
    return seek_with(find_commonest, code, offset);
}

enum { MODRM = 0x80, UNSURE = 0x40 };

/* The size of the opcode and the immediate, for the commonest instructions that only go on. */
static const uint8_t plain_sizes[256] = {
    [0x01] = MODRM | 1,
    [0x03] = MODRM | 1,
    [0x09] = MODRM | 1,
    [0x0b] = MODRM | 1,
    [0x21] = MODRM | 1,
    [0x23] = MODRM | 1,
    [0x29] = MODRM | 1,
    [0x2b] = MODRM | 1,
    [0x31] = MODRM | 1,
    [0x33] = MODRM | 1,
    [0x38 ... 0x3b] = MODRM | 1,
    [0x3c] = 2,
    [0x3d] = 5,
    [0x50 ... 0x54] = 1,
    [0x56 ... 0x5f] = 1,
    [0x63] = MODRM | 1,
    [0x68] = 5,
    [0x6a] = 2,
    [0x80] = MODRM | 2,
    [0x81] = MODRM | 5,
    [0x83] = MODRM | 2,
    [0x84 ... 0x85] = MODRM | 1,
    [0x88 ... 0x8b] = MODRM | 1,
    [0x8d] = MODRM | 1,
    [0xa8] = 2,
    [0xb8 ... 0xbf] = UNSURE | 5, /* with REX.W, an address */
    [0xc1] = MODRM | 2,
    [0xc7] = MODRM | 5,
    [0xc9] = 1,
    [0xd1] = MODRM | 1,
};

/* Branch-free but for its end: which fields an instruction has is too random to predict. */
static size_t skip(struct code code, size_t offset, unsigned *count)
{
    enum { LONGEST = 12 };
    unsigned passed = 0;
    for (; offset + LONGEST <= code.size; passed++) {
        const uint8_t *at = code.bytes + offset;
        uint32_t word = at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24;
        unsigned has_rex = (word & 0xf0) == 0x40, wide = (word & 0xf8) == 0x48;
        word >>= 8 * has_rex;
        unsigned form = plain_sizes[word & 0xff], has_modrm = form / MODRM;
        unsigned mode = word >> 14 & 3, rm = word >> 8 & 7, has_sib = (rm == 4) & (mode != 3);
        unsigned no_base = (mode == 0) & ((has_sib ? word >> 16 & 7 : rm) == 5);
        if ((form == 0) | (has_modrm & no_base) | (wide & (form / UNSURE & 1)))
            break;
        offset += has_rex + form % UNSURE + (-has_modrm & (1 + has_sib + (0x0410 >> 4 * mode & 15)));
    }
    *count = passed;
    return offset;
}

enum { RARE = -2, COMMON = 2, WITH_REX = 5, WITH_REX_W = 8, NEAR = 4, FRAME_SETUP = 14, POINTER_STUB = 16 };

static bool is_common_after_0f(uint8_t opcode)
{
    switch (opcode) {
    case 0x10 ... 0x11: /* vector moves, conversions and arithmetic */
    case 0x28 ... 0x2f:
    case 0x51 ... 0x5f:
    case 0x6e ... 0x6f:
    case 0x7e ... 0x7f:
    case 0xd6:
    case 0xef:
    case 0x1e:          /* endbr */
    case 0x40 ... 0x4f: /* cmov, jcc, setcc */
    case 0x80 ... 0x9f:
    case 0xaf: /* imul, movzx, movsx */
    case 0xb6 ... 0xb7:
    case 0xbe ... 0xbf:
        return true;
    default:
        return false;
    }
}

/* `extended` is the weight of a common opcode with the REX prefix that the instruction has. */
static int weigh_opcode(const uint8_t *opcode, int extended)
{
    switch (*opcode) {
    case 0x81:
    case 0x83 ... 0x85:
    case 0x88 ... 0x8b:
    case 0x8d:
    case 0xb8 ... 0xbf:
    case 0xc1:
    case 0xc7:
    case 0xd1:
    case 0xf6 ... 0xf7:
        return extended;
    case 0xff: /* the tail of every negative number */
        return extended > COMMON || opcode[1] >= 0xc0 ? extended : 0;
    case 0x01: /* text and small numbers are full of these, but not with two registers */
    case 0x03:
    case 0x09:
    case 0x0b:
    case 0x21:
    case 0x23:
    case 0x29:
    case 0x2b:
    case 0x31:
    case 0x33:
    case 0x39:
    case 0x3b:
    case 0x63:
    case 0x69:
    case 0x6b:
        return opcode[1] >= 0xc0 ? extended : extended - WITH_REX + 1;
    case 0x50 ... 0x5f: /* push and pop, and capital letters */
    case 0x6a:
    case 0x70 ... 0x7f:
    case 0x80:
    case 0xa8:
    case 0xc6:
    case 0xc9:
        return extended > COMMON && (*opcode < 0x60 || *opcode >= 0x80) ? COMMON : 0;
    case 0x0f:
        return is_common_after_0f(opcode[1]) ? WITH_REX : 0;
    case 0x62:
    case 0xc4 ... 0xc5:
        return 3;
    case 0xc2:
    case 0xeb:
        return 1;
    case 0xc3:
        return 3;
    case 0xe8 ... 0xe9:
        return COMMON + (opcode[4] == 0 || opcode[4] == 0xff ? NEAR : 0);
    default:
        return extended == WITH_REX_W ? 0 : RARE;
    }
}

static int weigh(const uint8_t *bytes, struct insn insn)
{
    if (insn.flags & INSN_NOP || insn.flow == FLOW_TRAP)
        return 0;
    if (insn.flags & INSN_PROLOGUE)
        return COMMON;
    if (bytes[0] == 0xff && bytes[1] == 0x25 && !bytes[4] && !bytes[5])
        return POINTER_STUB;
    if (insn.size == 3 && (!memcmp(bytes, "\x48\x89\xe5", 3) || !memcmp(bytes, "\x48\x8b\xec", 3)))
        return FRAME_SETUP;
    bool scalar = bytes[0] == 0x66 || (bytes[0] & 0xfe) == 0xf2;
    const uint8_t *opcode = bytes + scalar;
    int extended = COMMON;
    if ((*opcode & 0xf0) == 0x40)
        extended = (*opcode++ & 0xfa) == 0x48 ? WITH_REX_W : WITH_REX;
    return weigh_opcode(opcode, extended) + (scalar && *opcode == 0x0f ? 3 : 0);
}

/* push rbx, and r12 to r15. */
static bool saves(const uint8_t *bytes, struct insn insn)
{
    return bytes[0] == 0x53 || (insn.size == 2 && bytes[0] == 0x41 && (bytes[1] & 0xfc) == 0x54);
}

static bool dispatches(struct code code, size_t offset)
{
    enum { LOAD_DISTANCE = 32 }; /* HotSpot's is 18 to 25 */
    const uint8_t *jump = code.bytes + offset + ((code.bytes[offset] & 0xf0) == 0x40);
    if (jump[0] != 0xff || jump[1] >= 0xc0 || (jump[1] & 7) != 4 || jump[2] < 0xc0)
        return false;
    size_t distance = MIN(offset, LOAD_DISTANCE);
    return memmem(code.bytes + offset - distance, distance, "\x0f\xb6", 2);
}

const struct code_evidence evidence_x86_64 = {
    1, 0xe5894855 /* push rbp; mov rbp, rsp */, seek, skim, skip, weigh, saves, dispatches};
