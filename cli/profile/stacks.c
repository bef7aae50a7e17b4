/* A frame has the function that the recorder decoded, or else the one at its address. */
#include "cli/profile/stacks.h"

#include "cli/terminal.h"

struct stack_namer stack_namer_open(struct profile *profile, const struct profile_request *request)
{
    struct function_table *functions = &profile->symbolizer.functions;
    uint32_t truncated =
        functions_add(functions, (struct profile_function){.name = TRUNCATED_NAME, .origin = TRUNCATED_NAME});
    return (struct stack_namer){
        profile, request, zeroed(profile->recording.frames.count, sizeof(uint32_t)),
        functions_add_frame(functions, (struct profile_frame){.function = truncated}, NULL),
        .guessed = NO_ID};
}

static void number_stacks(struct stack_namer *namer)
{
    struct profile *profile = namer->profile;
    uint32_t ids[INTERN_BATCH];
    size_t count = namer->waiting_count;
    must(intern_put_batch(&profile->stacks, namer->waiting.items, namer->places, count, ids));
    for (size_t i = 0; i < count; i++)
        profile->samples.items[profile->samples.count - count + i].stack = ids[i];
    namer->waiting.count = namer->waiting_count = 0;
}

void stack_namer_close(struct stack_namer *namer)
{
    number_stacks(namer);
    vec_free(&namer->waiting);
    free(namer->known);
}

static uint32_t add_decoded(struct profile *profile, const struct source_frame *frame)
{
    const struct source_function *source = &profile->recording.functions.items[frame->function - 1];
    struct profile_function function = {
        .name = source->name,
        .kind = frame->execution == EXECUTION_NATIVE        ? FUNCTION_NATIVE
                : frame->execution == EXECUTION_INTERPRETED ? FUNCTION_INTERPRETED
                                                            : FUNCTION_GENERATED,
        .certainty = source->certainty,
        .file = source->file,
        .language = source->language,
        .first_line = source->first_line,
        .role = source->role,
    };
    struct function_table *functions = &profile->symbolizer.functions;
    struct profile_frame named = {functions_add(functions, function), frame->line, 0, frame->execution,
                                  frame->is_plumbing ? ROLE_PLUMBING : ROLE_PROGRAM};
    return functions_add_frame(functions, named, frame->tier);
}

static uint32_t name_by_address(struct profile *profile, const struct profile_process *process,
                                const struct source_frame *frame, uint64_t address)
{
    struct symbolizer *symbolizer = &profile->symbolizer;
    uint32_t id = symbolizer_recall(symbolizer, process->space, process->pid, address);
    if (!frame->line && !frame->is_plumbing)
        return id;
    struct profile_frame found = *profile_frame(profile, id);
    if (!frame->line && found.role == ROLE_PLUMBING)
        return id;
    found.line = frame->line ? frame->line : found.line;
    found.role = frame->is_plumbing ? ROLE_PLUMBING : found.role;
    return functions_add_frame(&symbolizer->functions, found, functions_tier(&symbolizer->functions, &found));
}

static uint32_t name_frame(struct stack_namer *namer, const struct profile_process *process,
                           const struct source_frame *frame, uint64_t address)
{
    struct profile *profile = namer->profile;
    if (frame->function == FUNCTION_BY_ADDRESS)
        return name_by_address(profile, process, frame, address);
    if (frame->address && frame->execution == EXECUTION_COMPILED &&
        given_hints_any(&profile->symbolizer.hints)) {
        uint32_t id = name_by_address(profile, process, frame, address);
        if (profile_function(profile, profile_frame(profile, id)->function)->certainty == CERTAINTY_HINTED)
            return id;
    }
    uint32_t *known = &namer->known[frame - profile->recording.frames.items];
    if (!*known)
        *known = add_decoded(profile, frame) + 1;
    return *known - 1;
}

static struct code_position find_leaf(struct symbolizer *symbolizer, const struct profile_process *process,
                                      uint64_t address)
{
    struct code_position leaf = symbolizer_find(symbolizer, process->space, process->pid, address);
    if (leaf.routine && !leaf.routine->sampled) {
        leaf.routine->sampled = true;
        symbolizer_find_callees(symbolizer, process->space, process->pid, address, leaf);
    }
    return leaf;
}

static const struct profile_function *function_at(const struct profile *profile, uint32_t frame)
{
    return profile_function(profile, profile_frame(profile, frame)->function);
}

static bool is_programs(const struct profile *profile, uint32_t frame)
{
    return profile_frame(profile, frame)->role == ROLE_PROGRAM && *function_at(profile, frame)->language;
}

/* Outside the program's outermost function, the runtime's own code is start-up. So is the system's, unless
 * another program lies there, which embeds the runtime. A stack with none of the program's functions is kept
 * whole: its plumbing is all that is known. Returns the new depth. */
static size_t fold_plumbing(const struct profile *profile, uint32_t *frames, size_t depth)
{
    size_t entry = depth, kept = 0;
    while (entry && !is_programs(profile, frames[entry - 1]))
        entry--;
    if (!entry)
        return depth;
    bool is_embedded = false;
    for (size_t i = entry; i < depth; i++) {
        const struct profile_function *function = function_at(profile, frames[i]);
        is_embedded |= function->kind == FUNCTION_NATIVE && function->owner == OWNER_PROGRAM &&
                       profile_frame(profile, frames[i])->role == ROLE_PROGRAM;
    }
    for (size_t i = 0; i < depth; i++) {
        enum code_owner owner = i < entry ? OWNER_PROGRAM : function_at(profile, frames[i])->owner;
        if (profile_frame(profile, frames[i])->role == ROLE_PROGRAM &&
            (owner == OWNER_PROGRAM || (owner == OWNER_SYSTEM && is_embedded)))
            frames[kept++] = frames[i];
    }
    return kept;
}

static bool repeats(const struct profile *profile, const uint32_t *frames, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (profile_frame(profile, frames[i])->function !=
            profile_frame(profile, frames[length + i])->function)
            return false;
    return true;
}

/* Of a series of functions that follows itself, the inner round stays. So every call that is shown took
 * place, and no function loses time. Returns the new depth. */
static size_t fold_recursion(const struct profile *profile, uint32_t *frames, size_t depth)
{
    enum { LONGEST_CYCLE = 32 };
    size_t kept = 0;
    for (size_t i = 0; i < depth; i++) {
        frames[kept++] = frames[i];
        size_t length = 1, longest = MIN(kept / 2, LONGEST_CYCLE);
        while (length <= longest && !repeats(profile, frames + kept - 2 * length, length))
            length++;
        kept -= length <= longest ? length : 0;
    }
    return kept;
}

/* Which frame is the innermost on the machine's stack, and so holds the program counter; or else `depth`. */
static size_t innermost_machine_frame(const struct recorded_stack *recorded)
{
    size_t i = 0;
    while (i < recorded->depth &&
           (!recorded->frames[i]->address || recorded->frames[i]->execution == EXECUTION_INLINED))
        i++;
    return i;
}

/* Puts a frame into each guessed link, and returns the new depth. It is folded away with its callee, if the
 * caller is folded too, or was found in a runtime's heap. */
static size_t mark_guesses(struct stack_namer *namer, const struct recorded_stack *recorded, uint32_t *frames)
{
    struct profile *profile = namer->profile;
    struct function_table *functions = &profile->symbolizer.functions;
    size_t depth = recorded->depth;
    for (size_t caller = depth; caller-- > 1;) {
        if (!recorded->frames[caller - 1]->has_guessed_caller)
            continue;
        if (namer->guessed == NO_ID)
            namer->guessed = functions_add(functions, (struct profile_function){.name = GUESSED_NAME,
                                                                                .origin = GUESSED_NAME,
                                                                                .owner = OWNER_SYSTEM});
        bool is_plumbing = profile_frame(profile, frames[caller - 1])->role == ROLE_PLUMBING &&
                           (profile_frame(profile, frames[caller])->role == ROLE_PLUMBING ||
                            !recorded->frames[caller]->address);
        memmove(frames + caller + 1, frames + caller, (depth++ - caller) * sizeof *frames);
        frames[caller] = functions_add_frame(
            functions,
            (struct profile_frame){namer->guessed, .role = is_plumbing ? ROLE_PLUMBING : ROLE_PROGRAM}, NULL);
    }
    return depth;
}

void stack_namer_add(struct stack_namer *namer, const struct profile_process *process,
                     const struct recorded_stack *recorded, struct profile_sample sample)
{
    struct profile *profile = namer->profile;
    uint32_t frames[PROFILE_MAX_DEPTH];
    size_t depth = recorded->depth, running = innermost_machine_frame(recorded);
    for (size_t i = 0; i < depth; i++)
        if (recorded->frames[i]->function == FUNCTION_BY_ADDRESS)
            symbolizer_prefetch(&profile->symbolizer, process->space,
                                recorded->frames[i]->address - (i > running));
    /* A call may be its function's last instruction, so look just before where it returns to. */
    for (size_t i = 0; i < depth; i++)
        frames[i] =
            name_frame(namer, process, recorded->frames[i], recorded->frames[i]->address - (i > running));
    sample.leaf = (struct code_position){.function = NO_ID};
    if (running < depth && namer->request->with_code) {
        sample.leaf = find_leaf(&profile->symbolizer, process, recorded->frames[running]->address);
        if (recorded->frames[running]->execution == EXECUTION_COMPILED)
            sample.leaf.function = profile_frame(profile, frames[running])->function;
    }
    depth = mark_guesses(namer, recorded, frames);
    if (namer->request->frames == FRAMES_PROGRAM && profile->symbolizer.functions.has_source)
        depth = fold_plumbing(profile, frames, depth);
    if (namer->request->folds_recursion)
        depth = fold_recursion(profile, frames, depth);
    if (recorded->is_cut)
        frames[depth++] = namer->truncated;
    namer->places[namer->waiting_count++] = (struct intern_key){namer->waiting.count, depth * sizeof *frames};
    must(vec_append(&namer->waiting, (const uint8_t *)frames, depth * sizeof *frames));
    must(vec_push(&profile->samples, sample));
    if (namer->waiting_count == INTERN_BATCH)
        number_stacks(namer);
}
