/* Decodes x86-64: looks up the form of an instruction's head, and adds what its operands say.
 * The common path has next to no branches, as one instruction says little of the next. */
#include "x86_64.h"

#include <elf.h>

enum { LONGEST_KEY = 7 };

static const struct x86_form no_instruction = {.size = 1, .flow = FLOW_INVALID};

static uint64_t load_word(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static __attribute__((noinline)) void learn(struct x86_form *form, struct decode_cache *cache,
                                            const uint8_t *bytes, uint64_t key)
{
    struct x86_layout insn;
    *form = (struct x86_form){0};
    if (x86_parse(bytes, X86_READ_AHEAD, &insn))
        x86_form_classify(form, cache, &insn);
    if (form->flow == FLOW_INVALID) {
        *form = no_instruction;
    } else {
        form->size = insn.size;
        form->head = insn.head;
        form->first_size = insn.displacement_size ? insn.displacement_size : insn.immediate_size;
        x86_form_find_traits(form, cache, &insn);
        x86_form_find_shape(form, &insn);
    }
    form->key = key;
}

/* At least the size of the head, or 0 if there is no instruction. */
static __attribute__((noinline)) unsigned other_head(const uint8_t *bytes)
{
    struct x86_layout insn;
    return x86_vector_head(load_word(bytes)) ?: x86_parse(bytes, X86_READ_AHEAD, &insn) ? insn.head : 0;
}

/* `bytes` has X86_READ_AHEAD bytes. */
static inline const struct x86_form *form_of(struct decode_cache *cache, const uint8_t *bytes)
{
    uint64_t word = load_word(bytes);
    unsigned head = x86_simple_head(word);
    if (!head && !(head = other_head(bytes)))
        return &no_instruction;
    /* A longer head has no key, and is worked out each time. */
    uint64_t key = head <= LONGEST_KEY ? word << (64 - 8 * head) | head : 0;
    struct x86_form *form =
        &cache->x86_forms.slots[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - X86_FORM_BITS)];
    if (form->key != key || !key)
        learn(form, cache, bytes, key);
    return form;
}

static __attribute__((noinline)) const struct x86_form *
form_near_end(struct decode_cache *cache, const uint8_t *bytes, size_t size, uint64_t *tail)
{
    uint8_t padded[X86_READ_AHEAD] = {0};
    const struct x86_form *form = form_of(cache, memcpy(padded, bytes, size));
    *tail = load_word(padded + form->head);
    return form->size <= size ? form : &no_instruction;
}

/* The low `size` bytes of `word`, with their sign. Any number, if `size` is 0. */
static int64_t signed_field(uint64_t word, unsigned size)
{
    unsigned spare = (64 - 8 * size) & 63;
    return (int64_t)(word << spare) >> spare;
}

static inline const struct x86_form *decode(struct decode_cache *cache, const struct code *code,
                                            size_t offset, struct insn *out, uint64_t *tail)
{
    const struct x86_form *form;
    if (code->size - offset < X86_READ_AHEAD) {
        form = form_near_end(cache, code->bytes + offset, code->size - offset, tail);
    } else {
        form = form_of(cache, code->bytes + offset);
        *tail = load_word(code->bytes + offset + form->head);
    }
    uint64_t base = (code->address + offset + form->size) & form->is_relative;
    uint64_t target = (base + signed_field(*tail, form->first_size)) & form->has_target;
    *out = (struct insn){target, form->size, form->flow, form->flags};
    return form;
}

static struct insn next(struct decode_cache *cache, const struct code *code, size_t offset)
{
    struct insn insn;
    uint64_t tail;
    decode(cache, code, offset, &insn, &tail);
    insn.flags = (insn.flags & ~X86_DOUBTFUL) | (insn.flags & X86_DOUBTFUL ? INSN_UNLIKELY : 0);
    return insn;
}

static size_t examine(struct decode_cache *cache, const struct code *code, size_t offset, struct step *out)
{
    uint64_t tail;
    const struct x86_form *form = decode(cache, code, offset, &out->insn, &tail);
    uint64_t kept = tail & form->kept, constant = 0;
    if (form->has_wide_offset)
        kept |= (uint32_t)shape_of_offset((int32_t)tail);
    if (form->constant_size) {
        unsigned before = form->size - form->head - form->constant_size;
        constant = shape_of_constant(signed_field(tail >> 8 * before, form->constant_size));
    }
    out->shape = form->shape ^ (uint32_t)shape_of_operands(kept, constant);
    /* A frame's locals have a negative displacement. */
    out->traits = form->traits & ~(tail & 0x80 ? 0 : TRAIT_FRAME_LOCAL);
    return form->size;
}

static size_t effects(struct decode_cache *cache, const struct code *code, size_t offset,
                      struct effect out[MOST_EFFECTS])
{
    struct x86_layout insn;
    return x86_parse(code->bytes + offset, code->size - offset, &insn) ? x86_effects(cache, &insn, out) : 0;
}

static struct effect destination(const struct code *code, size_t offset)
{
    struct x86_layout insn;
    return x86_parse(code->bytes + offset, code->size - offset, &insn)
               ? x86_destination(&insn)
               : (struct effect){.kind = EFFECT_CLOBBER};
}

struct insn_info x86_insn_info(struct decode_cache *cache, const struct x86_layout *insn)
{
    /* How a memory operand is addressed changes nothing that is asked. */
    unsigned modrm = x86_has_memory(insn) ? insn->modrm & 0x38 : insn->modrm;
    unsigned rex = x86_has_memory(insn) ? insn->rex & (REX_W | REX_R) : insn->rex;
    uint64_t key = (uint64_t)(1 + insn->map) << 32 | (uint64_t)insn->prefixes << 24 | rex << 16 |
                   insn->opcode << 8 | modrm;
    return decode_cache_get(cache, key, insn->bytes, insn->size);
}

static int register_number(unsigned capstone_register)
{
    static const uint16_t names[][4] = {
        {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL},
        {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL},
        {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL},
        {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL},
        {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
        {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
        {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
        {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    };
    static const uint16_t eighth[4] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B};
    for (unsigned width = 0; width < 4; width++) {
        for (unsigned number = 0; number < 8; number++) {
            if (capstone_register == names[number][width])
                return number;
            if (capstone_register == eighth[width] + number)
                return 8 + number;
        }
    }
    return -1;
}

const struct isa isa_x86_64 = {
    .machine = EM_X86_64,
    .capstone_arch = CS_ARCH_X86,
    .capstone_mode = CS_MODE_64,
    .convention = {.stack_pointer = DWARF_X86_64_RSP,
                   .frame_pointer = DWARF_X86_64_RBP,
                   .return_column = DWARF_X86_64_RA,
                   .call_pushes = 8,
                   .code_alignment = 1,
                   .call_clobbers = 0x0f37 /* all but rbx, rbp, rsp, r12-15 */},
    .evidence = &evidence_x86_64,
    .register_number = register_number,
    .next = next,
    .examine = examine,
    .effects = effects,
    .destination = destination,
};
