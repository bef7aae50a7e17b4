/* Runs each path on symbolic registers. The paths take turns, so that the nearest exits are found first. */
#include "exits.h"

enum {
    STEPS_IN_TURN = 96,
    MOST_PATHS = 32,
    MOST_STORES = 16,
    VISITED_SLOTS = 509,
    /* Callees that pop their arguments are wrappers, with no more instructions than this. */
    LONGEST_WRAPPER = 48,
};

struct store {
    struct traced_value place, value;
};

struct code_path {
    uint64_t address;
    bool has_call;
    unsigned store_count; /* the last MOST_STORES are kept */
    struct traced_value registers[TRACED_REGISTERS];
    struct store stores[MOST_STORES];
};

struct path_search {
    struct decode_cache *cache;
    const struct convention *convention;
    struct code_source source;
    struct code code; /* the stretch that was asked for last */
    unsigned steps;
    size_t first_path, path_count, exit_count;
    struct code_exit *exits;
    struct code_path *paths; /* a ring of MOST_PATHS */
    uint32_t visited[VISITED_SLOTS];
};

static bool is_same(struct traced_value a, struct traced_value b)
{
    return a.is_known == b.is_known && a.base == b.base && a.offset == b.offset && a.is_saved == b.is_saved;
}

static struct traced_value plus(struct traced_value value, int64_t amount)
{
    if (!value.is_known || (value.is_saved && amount))
        return (struct traced_value){0};
    value.offset = (int64_t)((uint64_t)value.offset + amount);
    return value;
}

static bool is_on_stack(const struct path_search *search, struct traced_value place)
{
    return place.is_known && !place.is_saved &&
           (place.base == search->convention->stack_pointer ||
            place.base == search->convention->frame_pointer);
}

static struct traced_value load(const struct path_search *search, const struct code_path *path,
                                struct traced_value place)
{
    if (!is_on_stack(search, place))
        return (struct traced_value){0};
    for (unsigned age = 1; age <= MIN(path->store_count, (unsigned)MOST_STORES); age++) {
        const struct store *store = &path->stores[(path->store_count - age) % MOST_STORES];
        if (is_same(store->place, place))
            return store->value;
    }
    place.is_saved = true;
    return place.base == search->convention->stack_pointer && place.offset < 0 ? (struct traced_value){0}
                                                                               : place;
}

static void clobber(struct code_path *path, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        path->registers[__builtin_ctz(registers)] = (struct traced_value){0};
}

static void apply(const struct path_search *search, struct code_path *path, struct effect effect)
{
    if (effect.kind == EFFECT_CLOBBER)
        clobber(path, effect.amount);
    if (effect.kind == EFFECT_CLOBBER || effect.kind == EFFECT_SIGN)
        return;
    struct traced_value sum = plus(path->registers[effect.base], effect.amount);
    if (effect.kind != EFFECT_STORE)
        path->registers[effect.reg] = effect.kind == EFFECT_MOVE ? sum : load(search, path, sum);
    else if (is_on_stack(search, sum))
        path->stores[path->store_count++ % MOST_STORES] = (struct store){sum, path->registers[effect.reg]};
    /* Where the return address is no register, the numbers from its column on stand for none. */
    if (search->convention->call_pushes && effect.reg >= search->convention->return_column)
        clobber(path, UINT32_C(1) << effect.reg);
}

/* FLOW_INVALID where there is no code. */
static struct insn decode(struct path_search *search, uint64_t address)
{
    search->steps++;
    if (!range_holds(code_range(search->code), address))
        search->code = search->source.at(search->source.context, address);
    if (!range_holds(code_range(search->code), address))
        return (struct insn){.flow = FLOW_INVALID};
    struct insn insn = search->cache->isa->next(search->cache, &search->code, address - search->code.address);
    insn.flow = insn.flags & INSN_UNLIKELY ? FLOW_INVALID : insn.flow;
    return insn;
}

/* Of the instruction that was decoded last. */
static void execute(const struct path_search *search, struct code_path *path, struct insn insn,
                    uint64_t address)
{
    struct effect effects[MOST_EFFECTS];
    size_t count =
        search->cache->isa->effects(search->cache, &search->code, address - search->code.address, effects);
    for (size_t i = 0; i < count; i++)
        apply(search, path, effects[i]);
    if (!(insn.flags & INSN_ADDRESS) || count != 1)
        return;
    uint32_t written = effects->kind == EFFECT_CLOBBER ? effects->amount : UINT32_C(1) << effects->reg;
    if (__builtin_popcount(written) == 1)
        path->registers[__builtin_ctz(written)] =
            (struct traced_value){(int64_t)insn.target, TRACED_CONSTANT, .is_known = true};
}

/* A callee's first return shows whether it pops its arguments. */
static void call(struct path_search *search, struct code_path *path, struct insn insn)
{
    path->has_call = true;
    clobber(path, search->convention->call_clobbers);
    uint64_t address = insn.target;
    for (int count = 0; insn.flow == FLOW_CALL && search->convention->call_pushes && count < LONGEST_WRAPPER;
         count++) {
        struct insn inner = decode(search, address);
        if (inner.flow == FLOW_RETURN)
            execute(search, path, inner, address);
        if (inner.flow == FLOW_RETURN || inner.flow == FLOW_INVALID || inner.flow == FLOW_INDIRECT_JUMP)
            return;
        address = inner.flow == FLOW_JUMP ? inner.target : address + inner.size;
    }
}

/* Keeps the exits in order of kind. A return with no call on its way ends the search. */
static void add_exit(struct path_search *search, const struct code_path *path, struct code_exit exit)
{
    unsigned stack = search->convention->stack_pointer;
    memcpy(exit.registers, path->registers, sizeof exit.registers);
    if (!exit.registers[stack].is_known || exit.registers[stack].base == TRACED_CONSTANT)
        return;
    size_t place = 0;
    bool is_last = exit.kind == EXIT_RETURN && !path->has_call;
    for (; !is_last && place < search->exit_count && search->exits[place].kind <= exit.kind; place++)
        if (search->exits[place].kind == exit.kind &&
            is_same(search->exits[place].registers[stack], exit.registers[stack]))
            return;
    if (place == MOST_EXITS)
        return;
    search->exit_count = MIN(search->exit_count + 1, (size_t)MOST_EXITS);
    memmove(search->exits + place + 1, search->exits + place, (search->exit_count - 1 - place) * sizeof exit);
    search->exits[place] = exit;
    search->steps = is_last ? search->source.most_steps : search->steps;
}

static void queue(struct path_search *search, const struct code_path *path, uint64_t address)
{
    if (search->path_count == MOST_PATHS)
        return;
    struct code_path *queued = &search->paths[(search->first_path + search->path_count++) % MOST_PATHS];
    *queued = *path;
    queued->address = address;
}

/* Returns whether no path has come to the branch or jump at `address` before, as far as we remember. */
static bool visit(struct path_search *search, uint64_t address)
{
    uint32_t *slot = &search->visited[address % VISITED_SLOTS], before = *slot;
    *slot = (uint32_t)address;
    return before != *slot;
}

/* Returns whether there is code at `target`. If not, the jump is an exit. */
static bool jump(struct path_search *search, const struct code_path *path, uint64_t target)
{
    if (range_holds(code_range(search->code), target) ||
        search->source.at(search->source.context, target).size)
        return true;
    add_exit(search, path, (struct code_exit){EXIT_JUMP, .target = target});
    return false;
}

/* The target of the indirect jump or call that was decoded last. */
static struct traced_value destination(const struct path_search *search, const struct code_path *path,
                                       uint64_t address)
{
    struct effect from = search->cache->isa->destination(&search->code, address - search->code.address);
    return from.kind == EFFECT_MOVE ? path->registers[from.base] : (struct traced_value){0};
}

/* Code reaches a far address by way of a register. */
static struct insn decode_on_path(struct path_search *search, const struct code_path *path)
{
    struct insn insn = decode(search, path->address);
    if (insn.flow != FLOW_INDIRECT_JUMP && insn.flow != FLOW_INDIRECT_CALL)
        return insn;
    struct traced_value target = destination(search, path, path->address);
    if (target.base != TRACED_CONSTANT)
        return insn;
    return (struct insn){target.offset, insn.size, insn.flow == FLOW_INDIRECT_JUMP ? FLOW_JUMP : FLOW_CALL,
                         0};
}

/* A jump to a word that was popped is a return too. */
static void jump_indirectly(struct path_search *search, const struct code_path *path,
                            struct traced_value target)
{
    struct traced_value stack = path->registers[search->convention->stack_pointer];
    bool is_popped = target.is_saved && target.base == stack.base && target.offset < stack.offset;
    add_exit(search, path,
             (struct code_exit){is_popped ? EXIT_RETURN : EXIT_DISPATCH, .return_address = target});
}

static void leave(struct path_search *search, struct code_path *path)
{
    const struct convention *convention = search->convention;
    struct traced_value *stack = &path->registers[convention->stack_pointer];
    struct traced_value return_address =
        convention->call_pushes ? load(search, path, *stack) : path->registers[convention->return_column];
    *stack = plus(*stack, convention->call_pushes);
    if (return_address.is_known && return_address.base != TRACED_CONSTANT)
        add_exit(search, path, (struct code_exit){EXIT_RETURN, .return_address = return_address});
}

/* A jump prolongs the turn, as side exits go from stub to stub. */
static void take_turn(struct path_search *search, struct code_path path)
{
    struct insn insn = {0};
    for (int count = 0; count < STEPS_IN_TURN; count++) {
        bool follows_call = insn_is_call(insn);
        uint64_t address = path.address;
        insn = decode_on_path(search, &path);
        path.address += insn.size;
        /* What follows a call that never returns is often another function. */
        if (search->steps >= search->source.most_steps || (follows_call && insn.flags & INSN_PROLOGUE))
            return;
        switch (insn.flow) {
        case FLOW_NEXT:
            execute(search, &path, insn, address);
            break;
        case FLOW_CALL:
        case FLOW_INDIRECT_CALL:
            if (path.address == code_range(search->code).end)
                return;
            call(search, &path, insn);
            break;
        case FLOW_BRANCH:
            if (!visit(search, address))
                return;
            if (jump(search, &path, insn.target))
                queue(search, &path, insn.target);
            break;
        case FLOW_JUMP:
            if (!visit(search, address) || !jump(search, &path, insn.target))
                return;
            path.address = insn.target;
            count = 0;
            break;
        case FLOW_INDIRECT_JUMP:
            jump_indirectly(search, &path, destination(search, &path, address));
            return;
        case FLOW_RETURN:
            leave(search, &path);
            return;
        default:
            return;
        }
    }
    queue(search, &path, path.address);
}

size_t exits_find(struct decode_cache *cache, struct code_source source, uint64_t address,
                  struct code_exit out[MOST_EXITS])
{
    const struct convention *convention = &cache->isa->convention;
    struct code_path paths[MOST_PATHS], start = {0};
    struct path_search search = {cache, convention, source, .exits = out, .paths = paths};
    for (unsigned i = 0; i < (convention->call_pushes ? convention->return_column : TRACED_REGISTERS); i++)
        start.registers[i] = (struct traced_value){.base = i, .is_known = true};
    queue(&search, &start, address);
    while (search.path_count && search.steps < source.most_steps) {
        search.path_count--;
        take_turn(&search, paths[search.first_path++ % MOST_PATHS]);
    }
    return search.exit_count;
}
