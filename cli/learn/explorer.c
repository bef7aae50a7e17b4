/* The windows have room for a tag in a pointer's low bits, and for a pointer into an object's middle. */
#include "cli/learn/explorer.h"

#include "capture/learned/path.h"
#include "cli/terminal.h"

#include <ctype.h>

enum {
    TEXT_REACH = 128,
    LENGTH_REACH = 32,
    MOST_PLACES = 32,
    MOST_MARKS = 1 << 16,
    CROWD = 64, /* what more words point to than this is not one function's own */
    STEP_BUDGET = 1500,
};

static void find_prefix(struct addresses *places, const struct trial *trial, struct code run, bool of_class)
{
    const char *prefix = of_class ? CLASS_PREFIX : NAME_PREFIX;
    const uint8_t *end = run.bytes + run.size;
    for (const uint8_t *at = run.bytes; (at = memmem(at, end - at, prefix, 2)) && end - at > 3; at++) {
        int number = (at[2] - 'a') * 26 + (at[3] - 'a');
        if (number < 0 || number >= CALIBRATION_FUNCTIONS || places[number].count == MOST_PLACES)
            continue;
        const struct calibration_function *function = &trial->calibration.functions[number];
        const char *name = of_class ? function->class : function->name;
        if (strlen(name) <= (size_t)(end - at) && !memcmp(at, name, strlen(name)))
            must(vec_push(&places[number], run.address + (at - run.bytes)));
    }
}

void name_places_find(struct name_places *places, const struct trial *trial)
{
    *places = (struct name_places){0};
    vec_each (run, &trial->memory.runs) {
        find_prefix(places->names, trial, run->code, false);
        find_prefix(places->classes, trial, run->code, true);
    }
}

void name_places_free(struct name_places *places)
{
    for (size_t i = 0; i < CALIBRATION_FUNCTIONS; i++) {
        vec_free(&places->names[i]);
        vec_free(&places->classes[i]);
    }
}

static void mark_holders(const struct pointers *all, struct range values, struct slots *marks)
{
    for (size_t i = vec_first_from(all, values.start), next;
         i < all->count && all->items[i].value < values.end; i = next) {
        next = vec_first_from(all, all->items[i].value + 1);
        for (bool is_own = next - i <= CROWD; is_own && i < next && marks->count < MOST_MARKS; i++)
            must(vec_push(marks, (struct slot){all->items[i].holder, all->items[i].value}));
    }
}

void explorer_mark(struct explorer *explorer, int loads)
{
    const struct pointers *all = &explorer->memory->pointers;
    uint64_t done = 0; /* windows come in order, and may overlap */
    vec_each (place, explorer->places) {
        mark_holders(all, (struct range){MAX(done, *place - TEXT_REACH), *place + 1}, &explorer->marks[0]);
        done = *place + 1;
    }
    vec_sort(&explorer->marks[0], compare_leading_u64);
    for (int level = 1; level < loads - 1; level++) {
        done = 0;
        vec_each (mark, &explorer->marks[level - 1]) {
            struct range values = {MAX(done, mark->address - FIELD_REACH), mark->address + BEFORE_OBJECT + 1};
            mark_holders(all, values, &explorer->marks[level]);
            done = values.end;
        }
        vec_sort(&explorer->marks[level], compare_leading_u64);
    }
}

static uint64_t number_at(const struct explorer *explorer, uint64_t address, size_t width)
{
    return held_number(&(struct held_memory){.target = &explorer->memory->target}, address, width);
}

/* Reports `chain` with each field near `base + around` that has the name's length. */
static void find_lengths(struct explorer *explorer, struct text_chain chain, uint64_t base, int around)
{
    for (int at = around - LENGTH_REACH; at <= around + LENGTH_REACH; at++) {
        uint32_t field = number_at(explorer, base + at, sizeof field);
        for (int width = sizeof field; width; width /= 2) {
            uint64_t value = field & ((UINT64_C(1) << 8 * width) - 1);
            int shift = __builtin_clzll(explorer->length) - __builtin_clzll(value | 1);
            if ((base + at) % width || shift < 0 || shift > 4 || value >> shift != explorer->length)
                continue;
            chain.length_at = at;
            chain.length_width = width;
            chain.length_shift = shift;
            explorer->found(explorer->context, &chain);
            break;
        }
    }
}

/* Whether all from `start` to a NUL is one line of text, as a qualified name is. */
static bool is_string(const struct explorer *explorer, uint64_t start, uint64_t name)
{
    struct code text = memory_copy_at(explorer->memory, start);
    size_t size = 0;
    while (size < MIN(text.size, LEARNED_TEXT_LIMIT) && isprint(text.bytes[size]))
        size++;
    return start + size >= name + explorer->length && size < text.size && !text.bytes[size];
}

/* `slot` is the word that pointed to `object`, or 0. */
static void find_texts(struct explorer *explorer, struct text_chain chain, uint64_t object, uint64_t slot)
{
    struct range window = slot ? (struct range){object, object + TEXT_REACH + 1}
                               : (struct range){object - FIELD_REACH, object + FIELD_REACH};
    vec_each (place, explorer->places) {
        if (!range_holds(window, *place))
            continue;
        bool is_whole = *place > object && is_string(explorer, object, *place);
        chain.text_at = is_whole ? 0 : (int32_t)(*place - object);
        chain.form = TEXT_TERMINATED;
        if (is_whole || !number_at(explorer, *place + explorer->length, 1))
            explorer->found(explorer->context, &chain);
        chain.text_at = (int32_t)(*place - object);
        chain.form = TEXT_COUNTED;
        find_lengths(explorer, chain, object, chain.text_at);
        chain.form = TEXT_SLICE;
        if (slot && !chain.text_at)
            find_lengths(explorer, chain, slot, 0);
    }
}

static void descend(struct explorer *explorer, struct text_chain chain, uint64_t object, struct slot step,
                    int left);

/* Takes the chains that need exactly `left` more loads. */
static void explore(struct explorer *explorer, const struct text_chain *chain, uint64_t object, int left)
{
    struct range window = {object - (chain->load_count ? BEFORE_OBJECT : FIELD_REACH),
                           object + FIELD_REACH + 1};
    if (chain->load_count) {
        const struct slots *marks = &explorer->marks[left - 1];
        for (size_t i = vec_first_from(marks, window.start);
             i < marks->count && marks->items[i].address < window.end; i++)
            descend(explorer, *chain, object, marks->items[i], left);
        return;
    }
    /* Only the first load may be unaligned, as a pointer in an instruction is. */
    struct code near = memory_copy_at(explorer->memory, object);
    for (uint64_t slot = window.start; near.size && slot < window.end; slot++) {
        bool is_tried =
            slot % sizeof slot == 0 || (explorer->starts_in_code && slot - object < BEFORE_OBJECT);
        uint64_t value = is_tried ? number_at(explorer, slot, sizeof slot) : 0;
        if (may_be_pointer(value))
            descend(explorer, *chain, object, (struct slot){slot, value}, left);
    }
}

static void descend(struct explorer *explorer, struct text_chain chain, uint64_t object, struct slot step,
                    int left)
{
    if (chain.load_count && !explorer->budget)
        return;
    explorer->budget -= chain.load_count > 0;
    chain.loads[chain.load_count++] = (int32_t)(step.address - object);
    if (left == 1)
        find_texts(explorer, chain, step.value, step.address);
    else
        explore(explorer, &chain, step.value, left - 1);
}

void explorer_run(struct explorer *explorer, uint64_t address, int loads)
{
    explorer->budget = STEP_BUDGET;
    find_texts(explorer, (struct text_chain){0}, address, 0);
    for (int count = 1; count <= loads && explorer->budget; count++)
        explore(explorer, &(struct text_chain){0}, address, count);
}

void explorer_free(struct explorer *explorer)
{
    for (size_t i = 0; i < COUNT_OF(explorer->marks); i++)
        vec_free(&explorer->marks[i]);
}

double chain_cost(const struct text_chain *chain)
{
    /* Each is a fraction of a load. A length is a check that garbage fails, and a wide one more so. */
    const double reach = 1.0 / FIELD_REACH, no_length = 0.3, narrow_length = 0.35;
    double cost = abs(chain->text_at) * reach;
    for (int i = 0; i < chain->load_count; i++)
        cost += 1 + abs(chain->loads[i]) * reach;
    if (chain->form == TEXT_TERMINATED)
        return cost + no_length;
    return cost + abs(chain->length_at) * reach + (chain->length_width < 4 ? narrow_length : 0);
}
