/* Resolves the addresses in a function: directly, through slots, and through trampolines.
 * Strings come from loaded objects and from beside the code, never from the host's heap. */
#include "references.h"

enum {
    /* How many of a function's addresses are looked into. The hot path comes first among the steps. */
    MOST_PROBES = 12,
    MOST_HOPS = 3,
    TRAMPOLINE_STEPS = 6, /* a landing pad, an address in four pieces, a jump */
    TRAMPOLINE_SIZE = 32,
    SHORTEST_STRING = 4,
    LOWEST_ADDRESS = 1 << 16,
};

struct reference_search {
    const struct listing *listing;
    const struct surroundings *around;
    struct references *found;
};

static bool is_native(const struct reference_search *search, uint64_t address)
{
    return search->around->is_native && search->around->is_native(search->around->context, address);
}

static size_t read_memory(const struct reference_search *search, uint64_t address, void *out, size_t size)
{
    const struct code *part = listing_part_at(search->listing, address);
    if (!part)
        return search->around->read ? search->around->read(search->around->context, address, out, size) : 0;
    size = MIN(size, part->size - (address - part->address));
    memcpy(out, part->bytes + (address - part->address), size);
    return size;
}

/* The address that a step refers to, or 0. */
static uint64_t referent(const struct reference_search *search, const struct step *step)
{
    uint64_t word = 0;
    if (!(step->traits & TRAIT_SLOT))
        return step->insn.target;
    return read_memory(search, step->insn.target, &word, sizeof word) == sizeof word ? word : 0;
}

/* Where the code at `address` goes, if all it does is go there; or 0. */
static uint64_t follow_trampoline(const struct reference_search *search, uint64_t address)
{
    uint8_t bytes[TRAMPOLINE_SIZE];
    struct code code = {address, bytes, read_memory(search, address, bytes, sizeof bytes)};
    struct step step, source = {0};
    for (size_t i = 0, offset = 0; i < TRAMPOLINE_STEPS && offset < code.size;
         i++, offset += step.insn.size) {
        search->listing->cache->isa->examine(search->listing->cache, &code, offset, &step);
        if (step.insn.flow == FLOW_JUMP)
            return step.insn.target;
        if (step.traits & (TRAIT_CONSTANT | TRAIT_SLOT))
            source = step;
        if (step.insn.flow == FLOW_INDIRECT_JUMP)
            return referent(search, &source);
        if (step.insn.flow != FLOW_NEXT || !(step.traits & (TRAIT_CONSTANT | TRAIT_SLOT) || !step.shape))
            break;
    }
    return 0;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static void copy_plain(char *out, size_t room, const char *text, size_t size)
{
    size = MIN(size, room);
    for (size_t i = 0; i < size; i++)
        out[i] = text[i] < ' ' || text[i] > '~' || strchr("[];\"\\", text[i]) ? '_' : text[i];
    out[size] = '\0';
}

/* Of a mangled C++ name, the last identifier before the arguments says most in the least room. */
static const char *shorten(const char *symbol, size_t *size)
{
    const char *best = symbol, *end = symbol + (*size = strlen(symbol));
    if (strncmp(symbol, "_Z", 2) != 0)
        return symbol;
    bool nested = symbol[2] == 'N';
    const char *at = symbol + 2 + strspn(symbol + 2, "NKLSt");
    while (is_digit(*at)) {
        size_t length = 0;
        while (is_digit(*at) && length < (size_t)(end - symbol))
            length = length * 10 + (*at++ - '0');
        if (!length || length > (size_t)(end - at))
            break;
        best = at;
        *size = length;
        at = nested ? at + length + (at[length] == 'L') : end;
    }
    return best;
}

static void add_callee(struct references *found, const char *symbol)
{
    size_t size;
    const char *name = shorten(symbol, &size);
    char *callee = found->callees[found->callee_count];
    copy_plain(callee, LONGEST_CALLEE, name, size);
    for (size_t i = 0; i < found->callee_count; i++)
        if (!strcmp(found->callees[i], callee))
            return;
    found->callee_count += size > 0;
}

static const char *symbol_at(const struct reference_search *search, uint64_t address)
{
    const struct surroundings *around = search->around;
    return around->symbol && is_native(search, address) ? around->symbol(around->context, address) : NULL;
}

static bool find_callee(const struct reference_search *search, uint64_t address, size_t hops)
{
    for (size_t hop = 0; address; hop++) {
        const char *symbol = symbol_at(search, address);
        if (symbol && search->found->callee_count < MOST_CALLEES)
            add_callee(search->found, symbol);
        if (symbol || hop == hops)
            return symbol;
        address = follow_trampoline(search, address);
    }
    return false;
}

static bool find_string(const struct reference_search *search, uint64_t address)
{
    char text[LONGEST_STRING + 1];
    size_t size = read_memory(search, address, text, sizeof text), length = 0, letters = 0;
    for (; length < size && text[length] >= ' ' && text[length] <= '~'; length++)
        letters += (text[length] | 0x20) >= 'a' && (text[length] | 0x20) <= 'z';
    bool ends_well = length == sizeof text || (length < size && (!text[length] || text[length] == '\n'));
    /* The low bytes of a pointer can be printable too, but they are six at most. */
    bool may_be_pointer = length <= 6 && letters < length;
    if (!ends_well || may_be_pointer || letters < SHORTEST_STRING)
        return false;
    if (!search->found->string[0])
        copy_plain(search->found->string, LONGEST_STRING, text, length);
    return true;
}

/* Whether control goes to the step's address, at once or as soon as the address is complete. */
static bool leads_to_call(const struct listing *listing, const struct step *step)
{
    if (step->insn.flow != FLOW_NEXT)
        return true;
    for (size_t i = 1; i < TRAMPOLINE_STEPS && step->next != NO_STEP; i++) {
        step = &listing->steps.items[step->next];
        if (step->shape)
            return step->insn.flow == FLOW_INDIRECT_CALL || step->insn.flow == FLOW_INDIRECT_JUMP;
    }
    return false;
}

/* Returns whether the step's address led anywhere. */
static bool probe(const struct reference_search *search, const struct step *step, bool feeds_call)
{
    uint64_t address = referent(search, step);
    if (find_callee(search, address, feeds_call ? MOST_HOPS : 0))
        return true;
    bool is_nearby = step->traits & TRAIT_CONSTANT && step->insn.flags & INSN_PC_OPERAND;
    return !feeds_call && search->around->read && (is_nearby || is_native(search, address)) &&
           find_string(search, address);
}

static bool is_worth_a_probe(const struct reference_search *search, const struct step *step, bool feeds_call)
{
    uint64_t target = step->insn.target;
    if (target < LOWEST_ADDRESS || target >> USER_ADDRESS_BITS)
        return false;
    if (step->traits & TRAIT_CONSTANT)
        return feeds_call || step->insn.flags & INSN_PC_OPERAND || is_native(search, target);
    bool is_inside = listing_part_at(search->listing, target);
    if (step->traits & TRAIT_SLOT)
        return feeds_call || is_inside;
    return step->insn.flow == FLOW_CALL ? target != search->listing->parts[0].address : !is_inside;
}

void references_find(const struct listing *listing, struct dead_ends *dead_ends,
                     const struct surroundings *around, struct references *out)
{
    struct reference_search search = {listing, around, out};
    const struct step *steps = listing->steps.items;
    size_t probes = 0;
    out->callee_count = 0;
    out->string[0] = '\0';
    for (size_t i = 0; around && i < listing->referrers.count && probes < MOST_PROBES; i++) {
        const struct step *step = &steps[listing->referrers.items[i]];
        bool feeds_call = leads_to_call(listing, step);
        if (!is_worth_a_probe(&search, step, feeds_call))
            continue;
        probes++;
        uint64_t key = step->insn.target << 2 | feeds_call << 1 | !(step->traits & TRAIT_SLOT);
        uint64_t *dead_end = &dead_ends->addresses[shape_mix(0, key) >> (64 - DEAD_END_BITS)];
        if (*dead_end != key && !probe(&search, step, feeds_call))
            *dead_end = key;
    }
}
