/* Follows the control frames, and names them as Ruby's backtraces do: "block in Orders#parse". */
#include "runtimes/ruby/walker.h"

#include "hash.h"

enum { DEEPEST_BLOCK = 32, ENVIRONMENT_TAGS = 3, RECENT_FUNCTIONS = 8 };

/* How a method entry starts. In the record of special variables that may take its place, `class` leads to it.
 */
struct ruby_method {
    uint64_t flags, class, definition, id, owner;
};

struct ruby_function {
    uint64_t sequence, id;
    struct ruby_code code;
};

/* One walk. Its frames keep their code alive, so here an address is enough to tell that apart. */
struct ruby_chain {
    struct ruby *ruby;
    const struct ruby_context_layout *layout;
    struct ruby_function recent[RECENT_FUNCTIONS];
    struct range stack;
    uint64_t path, path_id, method, owner;
};

static bool read_method(struct walk *walk, uint64_t address, struct ruby_method *method)
{
    for (int step = 0; step < 2; step++, address = method->class) {
        if (ruby_type_of(walk, address) != RUBY_IMEMO || !walk_read(walk, address, method, sizeof *method))
            return false;
        int type = ruby_type_of(walk, method->owner);
        if (type == RUBY_CLASS || type == RUBY_MODULE)
            return true;
    }
    return false;
}

/* The class of the method that the frame's code is written in, or 0. */
static uint64_t find_owner(struct walk *walk, struct ruby_chain *chain, enum ruby_frame_kind kind,
                           struct ruby_environment environment)
{
    for (int i = 0; kind && !(environment.flags & RUBY_IS_LOCAL) && i < DEEPEST_BLOCK; i++)
        kind = ruby_read_environment(walk, environment.outer & ~(uint64_t)ENVIRONMENT_TAGS, &environment);
    if (kind != RUBY_METHOD_FRAME)
        return 0;
    if (environment.method != chain->method) {
        struct ruby_method method;
        chain->method = environment.method;
        chain->owner = read_method(walk, environment.method, &method) ? method.owner : 0;
    }
    return chain->owner;
}

static uint64_t mix_string(struct walk *walk, const struct ruby_objects *objects, uint64_t id,
                           uint64_t string)
{
    struct range text;
    return ruby_find_text(walk, objects, string, &text)
               ? walk_mix_text(walk, walk_mix(id, range_size(text)), text.start, range_size(text))
               : 0;
}

/* Returns NULL if `sequence` is none. The id leaves out the owner. */
static const struct ruby_function *find_function(struct walk *walk, struct ruby_chain *chain,
                                                 uint64_t sequence)
{
    const struct ruby_objects *objects = &chain->ruby->objects;
    struct ruby_function *function = &chain->recent[walk_mix(0, sequence) % RECENT_FUNCTIONS];
    if (sequence && function->sequence == sequence)
        return function;
    if (!ruby_read_code(walk, &chain->layout->code, sequence, &function->code))
        return NULL;
    if (function->code.path != chain->path) {
        chain->path = function->code.path;
        chain->path_id = mix_string(walk, objects, 0, ruby_file_of(walk, &function->code));
    }
    function->sequence = sequence;
    function->id =
        mix_string(walk, objects, walk_mix(chain->path_id, function->code.first_line), function->code.label);
    return chain->path_id && function->id ? function : NULL;
}

/* A label is its base label, after words such as "block in ". The owner goes between them. */
static bool describe_code(struct walk *walk, const struct ruby_objects *objects, const struct ruby_code *code,
                          uint64_t id, uint64_t owner)
{
    char name[WALK_TEXT_SIZE] = "", file[WALK_TEXT_SIZE] = "";
    struct range label, base, path;
    if (!ruby_find_text(walk, objects, code->label, &label) ||
        !ruby_find_text(walk, objects, code->base_label, &base) ||
        !ruby_find_text(walk, objects, ruby_file_of(walk, code), &path))
        return false;
    uint64_t prefix = range_size(label) - MIN(range_size(base), range_size(label));
    if (!walk_append(walk, name, label.start, prefix))
        return false;
    if (owner)
        ruby_append_owner(walk, objects, owner, name);
    return walk_append(walk, name, label.start + prefix, range_size(label) - prefix) &&
           walk_append(walk, file, path.start, range_size(path)) &&
           walk_describe(walk, id, name, file, code->first_line);
}

static uint32_t find_line(struct walk *walk, struct ruby_chain *chain, const struct ruby_function *function,
                          uint64_t pc)
{
    uint64_t key =
        walk_mix(walk_mix(walk_mix(function->id, function->sequence), function->code.instructions.end), pc);
    uint32_t line;
    if (!walk_lines_find(&chain->ruby->lines, key, &line)) {
        line = ruby_line(walk, &chain->layout->code, &function->code, pc);
        walk_lines_keep(&chain->ruby->lines, key, line);
    }
    return line;
}

static bool push_code(struct walk *walk, struct ruby_chain *chain, const struct ruby_frame *frame,
                      enum ruby_frame_kind kind, const struct ruby_environment *environment, uint32_t flags)
{
    const struct ruby_function *function = find_function(walk, chain, frame->sequence);
    if (!function)
        return false;
    /* An extension is loaded under a frame that has no instructions, and that no entry runs. */
    if (!range_size(function->code.instructions))
        return true;
    uint64_t owner = find_owner(walk, chain, kind, *environment);
    /* Before 3.0, a frame becomes the current one while it still has what an earlier call left there. */
    if (!owner && kind == RUBY_METHOD_FRAME && !walk_pushed(walk, 0))
        return true;
    uint64_t id = walk_mix(walk_mix(function->id, owner), owner ? function->sequence : 0);
    return (walk_knows(walk, id) || describe_code(walk, &chain->ruby->objects, &function->code, id, owner)) &&
           walk_push(walk, (struct walk_frame){.function = id,
                                               .line = find_line(walk, chain, function, frame->pc),
                                               .flags = flags});
}

/* A method whose name cannot be found is left to its native frames. */
static bool push_builtin(struct walk *walk, const struct ruby *ruby, uint64_t entry)
{
    const struct ruby_objects *objects = &ruby->objects;
    struct ruby_method method;
    if (!walk_lesson_is_kept(&ruby->has_symbols) || !read_method(walk, entry, &method))
        return true;
    uint64_t id = walk_mix(walk_mix(walk_mix(0, method.id), method.owner), method.definition);
    if (!walk_knows(walk, id)) {
        char name[WALK_TEXT_SIZE] = "";
        struct range text;
        if (!ruby_find_symbol(walk, objects, &ruby->symbols, method.id, &text))
            return true;
        ruby_append_owner(walk, objects, method.owner, name);
        if (!walk_append(walk, name, text.start, range_size(text)) || !walk_describe(walk, id, name, NULL, 0))
            return false;
    }
    return walk_push(walk, (struct walk_frame){.function = id, .flags = WALK_BUILTIN});
}

static bool push_frame(struct walk *walk, struct ruby_chain *chain, uint64_t address)
{
    union {
        struct ruby_frame start;
        uint64_t words[LARGEST_RUBY_FRAME / sizeof address];
    } frame;
    struct ruby_environment environment;
    if (!walk_read(walk, address, &frame, chain->layout->frame_size))
        return false;
    enum ruby_frame_kind kind = ruby_read_environment(walk, frame.start.environment, &environment);
    if (kind == RUBY_NO_FRAME || kind == RUBY_DUMMY_FRAME || kind == RUBY_C_BLOCK_FRAME)
        return kind != RUBY_NO_FRAME;
    if (kind == RUBY_C_METHOD_FRAME)
        return push_builtin(walk, chain->ruby, environment.method);
    /* A frame ends with its return address in generated code. With no JIT, it ends with a pointer to data.
     * The innermost frame may have left that code since: the native stack tells. */
    uint64_t last = frame.words[chain->layout->frame_size / sizeof last - 1];
    bool is_compiled = walk_pushed(walk, 0) && last && !range_holds(chain->stack, last);
    return push_code(walk, chain, &frame.start, kind, &environment,
                     (environment.flags & RUBY_IS_ENTRY ? WALK_ENTRY : 0) |
                         (is_compiled ? WALK_COMPILED : 0));
}

static enum walk_result walk_frames(struct ruby *ruby, const struct ruby_context_layout *layout,
                                    struct walk *walk)
{
    struct ruby_context context;
    uint64_t address = ruby_read_context(walk, &ruby->exports, layout, &context);
    if (!address)
        return WALK_NONE;
    uint64_t end = ruby_stack_end(&context), frame = context.frame;
    /* Under the first frame, the virtual machine may be starting or gone. */
    if (end - frame <= layout->frame_size)
        return WALK_NONE;
    if (ruby->exports.during_gc &&
        walk_word(walk, (uintptr_t)ruby->exports.during_gc) == ruby->exports.during_gc_code &&
        ruby->exports.during_gc()) {
        walk->is_collecting = ruby_holds_lock(walk, &ruby->exports, layout, address);
        /* Another thread's collection may protect or unmap what it moves. */
        walk->is_racing = !walk->is_collecting;
    }
    struct ruby_symbols symbols;
    if (!walk_lesson_is_kept(&ruby->has_symbols) && !walk->is_racing && walk_may_learn(&ruby->has_symbols) &&
        ruby_learn_symbols(walk, &ruby->exports, &ruby->objects, &symbols))
        walk_lesson_keep(&ruby->has_symbols, &ruby->symbols, &symbols, sizeof symbols);
    struct ruby_chain chain = {.ruby = ruby, .layout = layout, .stack = {context.stack, end}};
    while (frame < end && push_frame(walk, &chain, frame))
        frame += layout->frame_size;
    const struct walk_frame *innermost = walk_pushed(walk, 0);
    if (!innermost)
        return WALK_NONE;
    uint64_t entry = innermost->flags & WALK_BUILTIN ? 0 : ruby_entry_address(walk, &ruby->exports, &context);
    if (entry && entry != ruby->entry_address)
        ruby->entry_address = entry;
    ruby_anchor_entries(walk, layout, &context, ruby->entry_address, frame == end);
    return frame == end ? WALK_WHOLE : WALK_CUT;
}

enum walk_result ruby_walk(struct ruby *ruby, struct walk *walk)
{
    if (walk_lesson_is_kept(&ruby->has_layout))
        return walk_frames(ruby, &ruby->layout, walk);

    struct ruby_context_layout layout;
    if (!walk_may_learn(&ruby->has_layout) || !ruby_learn_context(walk, &ruby->exports, &layout))
        return WALK_LEARNING;
    if (!walk_lesson_is_kept(&ruby->has_objects)) {
        struct ruby_objects objects;
        ruby_learn_objects(walk, &ruby->exports, &objects);
        if (!walk_lesson_keep(&ruby->has_objects, &ruby->objects, &objects, sizeof objects))
            return WALK_LEARNING;
    }
    if (walk_agrees(&ruby->has_layout, hash_bytes(&layout, sizeof layout)))
        walk_lesson_keep(&ruby->has_layout, &ruby->layout, &layout, sizeof layout);
    return walk_frames(ruby, &layout, walk);
}
