/* libunwind's remote interface over a table and a copied stack. We ask it for a rule and have it apply one,
 * rather than call unw_step, which guesses where it has no rule and blocks signals around its cache. */
#include "cli/record/unwind/cfi.h"

#include "cli/intern.h"
#include "cli/terminal.h"

#include <libunwind.h>

/* Exported for perf and other remote unwinders, but in no public header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
extern int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *info,
                               unw_proc_info_t *procedure, int need_unwind_info, void *context);

/* Added to a table's addresses, to tell them from the stack's. */
#define TABLE_SPACE (UINT64_C(1) << 62)

enum { MAX_RULES = 100000, HEADER_SIZE = 12, HEADER_COUNT_OFFSET = 8, HEADER_ENTRY_SIZE = 8 };

struct rule {
    void *state; /* libunwind's, or NULL if there is no rule */
    bool is_signal;
};

struct step {
    const struct cfi_table *table;
    struct code stack;
    struct frame frame;
    struct rule *rule;
};

bool memory_word(struct code memory, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - memory.address;
    if (memory.size < sizeof *word || offset > memory.size - sizeof *word)
        return false;
    memcpy(word, memory.bytes + offset, sizeof *word);
    return true;
}

/* Reads are of whole words, which may reach past the table's ends, and a personality routine's address
 * lies outside it: all that reads as zeros. */
static uint64_t table_word(const struct cfi_table *table, uint64_t address)
{
    uint64_t word = 0;
    if (memory_word(table->memory, address, &word))
        return word;
    for (size_t i = 0; i < sizeof word; i++)
        if (range_holds(code_range(table->memory), address + i))
            ((uint8_t *)&word)[i] = table->memory.bytes[address + i - table->memory.address];
    return word;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                         void *context)
{
    (void)space, (void)write;
    const struct step *step = context;
    uint64_t word = 0;
    if (address & TABLE_SPACE)
        word = table_word(step->table, address - TABLE_SPACE);
    else if (!memory_word(step->stack, address, &word))
        return -UNW_EINVAL;
    *value = word;
    return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                           void *context)
{
    (void)space, (void)write;
    if (number < 0 || number >= REGISTER_COUNT)
        return -UNW_EBADREG;
    *value = ((const struct step *)context)->frame.registers[number];
    return 0;
}

static int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *procedure,
                          int need_unwind_info, void *context)
{
    const struct cfi_table *table = ((const struct step *)context)->table;
    uint32_t count = (uint32_t)table_word(table, table->header + HEADER_COUNT_OFFSET);
    unw_dyn_info_t info = {.start_ip = ip, .end_ip = ip + 1, .format = UNW_INFO_FORMAT_REMOTE_TABLE};
    info.u.rti.segbase = TABLE_SPACE + table->header;
    info.u.rti.table_data = info.u.rti.segbase + HEADER_SIZE;
    info.u.rti.table_len = (uint64_t)count * HEADER_ENTRY_SIZE / sizeof(unw_word_t);
    return search_unwind_table(space, ip, &info, procedure, need_unwind_info, context);
}

static int find_no_list(unw_addr_space_t space, unw_word_t *address, void *context)
{
    (void)space, (void)address, (void)context;
    return -UNW_ENOINFO;
}

static unw_addr_space_t address_space(void)
{
    static unw_accessors_t accessors = {.find_proc_info = find_procedure,
                                        .get_dyn_info_list_addr = find_no_list,
                                        .access_mem = access_memory,
                                        .access_reg = access_register};
    static unw_addr_space_t space;
    if (!space)
        space = must_have(unw_create_addr_space(&accessors, 0));
    return space;
}

static int keep_state(void *context, void *state, size_t size, unw_word_t start, unw_word_t end)
{
    struct step *step = context;
    if (!range_holds((struct range){start, end}, step->frame.registers[REGISTER_PC]))
        return 0;
    step->rule->state = must_have(mem_copy(state, size));
    return -UNW_ESTOPUNWIND;
}

static const struct rule *find_rule(struct step *step, uint64_t address)
{
    static struct intern keys;
    static struct rules VEC(struct rule) rules;
    if (rules.count == MAX_RULES) {
        vec_each (rule, &rules)
            mem_free(rule->state);
        vec_free(&rules);
        intern_free(&keys);
    }
    uint64_t key[] = {step->table->serial, address};
    uint32_t id = intern_add(&keys, key, sizeof key);
    if (id < rules.count)
        return &rules.items[id];

    must(vec_push(&rules, (struct rule){0}));
    struct rule *rule = step->rule = &rules.items[id];
    unw_cursor_t cursor;
    if (unw_init_remote(&cursor, address_space(), step) == 0) {
        unw_reg_states_iterate(&cursor, keep_state, step);
        rule->is_signal = unw_is_signal_frame(&cursor) > 0;
    }
    return rule;
}

enum cfi_result cfi_step(struct cfi_table *table, uint64_t address, struct code stack, struct frame *frame)
{
    static uint64_t serials;
    if (!table->memory.size)
        return CFI_NO_RULE;
    if (!table->serial)
        table->serial = ++serials;
    struct step step = {table, stack, *frame, NULL};
    step.frame.registers[REGISTER_PC] = TABLE_SPACE + address;
    const struct rule *rule = find_rule(&step, address);
    if (!rule->state)
        return CFI_NO_RULE;

    unw_cursor_t cursor;
    int result = unw_init_remote(&cursor, address_space(), &step);
    if (result == 0)
        result = unw_apply_reg_state(&cursor, rule->state);
    if (result <= 0)
        return result ? CFI_FAILED : CFI_OUTERMOST;
    /* A register that cannot be read keeps its value: perf's copy lacks what an epilogue has popped. */
    for (int number = 0; number < REGISTER_COUNT; number++) {
        unw_word_t value;
        if (unw_get_reg(&cursor, number == REGISTER_PC ? UNW_REG_IP : number, &value) == 0)
            frame->registers[number] = value;
    }
    return rule->is_signal ? CFI_INTERRUPTED : CFI_CALLER;
}
