/* Follows the frames, and names them by their code objects. */
#include "runtimes/python/walker.h"

#include "hash.h"
#include "runtimes/python/lines.h"
#include "sample_ring.h"

enum {
    /* A thread that seems to run no Python searches all thread states once in this many samples. */
    SEARCH_INTERVAL = 16,
    RECENT_FUNCTIONS = 8,
    TRAMPOLINE_SIZE = 8, /* the most code that an entry's own frame has */
};

enum { MEMO_STATE, MEMO_SEARCHES };

struct python_function {
    struct python_code code;
    uint64_t id;
};

/* One walk. Its frames keep their code objects alive, so here an address is enough to tell them apart. */
struct python_chain {
    struct python *python;
    const struct python_layout *layout;
    struct python_function recent[RECENT_FUNCTIONS];
    uint64_t file, file_id;
};

static uint64_t mix_string(struct walk *walk, const struct python_objects *objects, uint64_t id,
                           uint64_t string)
{
    struct python_text text;
    return python_find_text(walk, objects, string, &text)
               ? walk_mix_text(walk, walk_mix(id, text.length), text.address, text.length * text.width)
               : 0;
}

static bool copy_string(struct walk *walk, const struct python_objects *objects, uint64_t string, char *out)
{
    struct python_text text;
    return python_find_text(walk, objects, string, &text) && python_copy_text(walk, text, out);
}

static bool describe(struct walk *walk, const struct python_objects *objects,
                     const struct python_function *function)
{
    char name[1 + WALK_TEXT_SIZE] = {PYTHON_UNQUALIFIED}, file[WALK_TEXT_SIZE];
    return copy_string(walk, objects, function->code.name, name + !objects->code.is_qualified) &&
           copy_string(walk, objects, function->code.file, file) &&
           walk_describe(walk, function->id, name, file, function->code.first_line);
}

/* Returns NULL if `address` holds no code object. The id is 0 if it has no names that can be sent. */
static const struct python_function *find_function(struct walk *walk, struct python_chain *chain,
                                                   uint64_t address)
{
    const struct python_objects *objects = &chain->layout->objects;
    struct python_function *function = &chain->recent[walk_mix(0, address) % RECENT_FUNCTIONS];
    if (address && function->code.address == address)
        return function;
    if (!python_read_code(walk, objects, &chain->layout->frames, address, &function->code))
        return NULL;
    if (function->code.file != chain->file) {
        chain->file = function->code.file;
        chain->file_id = mix_string(walk, objects, 0, chain->file);
    }
    function->id = chain->file_id
                       ? mix_string(walk, objects, walk_mix(chain->file_id, function->code.first_line),
                                    function->code.name)
                       : 0;
    if (function->id && !walk_knows(walk, function->id) && !describe(walk, objects, function))
        function->id = 0;
    return function;
}

static uint32_t find_line(struct walk *walk, struct python_chain *chain,
                          const struct python_function *function, uint64_t offset)
{
    const struct python_objects *objects = &chain->layout->objects;
    const struct python_code *code = &function->code;
    uint64_t key = walk_mix(walk_mix(walk_mix(function->id, code->lines), code->bytecode.end), offset);
    uint32_t line;
    if (walk_lines_find(&chain->python->lines, key, &line))
        return line;
    uint64_t table = code->lines + objects->bytes, size = walk_word(walk, code->lines + objects->size);
    line = python_line(walk, objects->code.line_format, (struct range){table, table + size}, code->first_line,
                       offset);
    walk_lines_keep(&chain->python->lines, key, line);
    return line;
}

static bool is_finalizer(struct walk *walk, const struct python_objects *objects,
                         const struct python_code *code)
{
    static const char ending[] = "__del__";
    char found[sizeof ending - 1];
    struct python_text text;
    return python_find_text(walk, objects, code->name, &text) && text.length >= sizeof found &&
           walk_read(walk, text.address + text.length - sizeof found, found, sizeof found) &&
           memcmp(found, ending, sizeof found) == 0;
}

/* Returns false if the frame fails a check, or there is no room. */
static bool push_frame(struct walk *walk, struct python_chain *chain, uint64_t frame,
                       const struct python_function *function)
{
    const struct python_layout *layout = chain->layout;
    int64_t offset = python_position(walk, &layout->objects, &layout->frames, frame, &function->code);
    if (offset < 0 || !function->id)
        return false;
    if (walk->is_collecting && is_finalizer(walk, &layout->objects, &function->code))
        walk->is_collecting = false;
    return walk_push(walk, (struct walk_frame){.function = function->id,
                                               .line = find_line(walk, chain, function, offset),
                                               .flags = layout->objects.frame.code ? WALK_ENTRY : 0});
}

static enum walk_result walk_chain(struct python *python, const struct python_layout *layout,
                                   struct walk *walk, uint64_t state)
{
    const struct python_frames *frames = &layout->frames;
    struct python_chain chain = {.python = python, .layout = layout};
    uint64_t record, frame = python_current_frame(walk, frames, state, &record), outer_record = 0,
                     outer_frame = 0;
    walk->is_collecting = !range_holds(python->exports.loop, walk->registers[REGISTER_PC]) &&
                          python_is_collecting(walk, &layout->collector, state, frame);
    if (frames->has_entry_frames)
        record = 0;
    bool has_frames = false, is_entered = !frames->has_entry_frames;
    for (uint64_t previous; frame; frame = previous) {
        previous = 0;
        if (frames->previous >= 0 && !walk_read(walk, frame + frames->previous, &previous, sizeof previous))
            break;
        if (record && !outer_record) {
            outer_record = walk_word(walk, record + frames->record_frame + sizeof frame);
            outer_frame = outer_record ? walk_word(walk, outer_record + frames->record_frame) : 0;
        }
        const struct python_function *function =
            find_function(walk, &chain, python_code_of(walk, frames, frame));
        /* The interpreter's own code has one string as name and file. A sentinel may end the chain. */
        bool is_shim = function && function->code.name == function->code.file;
        if (range_holds(walk->stack, frame) &&
            (!function || range_size(function->code.bytecode) <= TRAMPOLINE_SIZE)) {
            walk_mark_entry(walk, frame);
            is_entered = true;
            continue;
        }
        if (is_shim || (!function && !previous && is_entered))
            continue;
        if (!function || !push_frame(walk, &chain, frame, function))
            break;
        has_frames = true;
        is_entered = !frames->has_entry_frames;
        if (record && previous == outer_frame) {
            walk_mark_entry(walk, record);
            record = outer_frame ? outer_record : 0;
            outer_record = 0;
        }
    }
    if (!has_frames)
        return WALK_NONE;
    /* A generator that yields is cut off from its caller a moment before it stops being current. */
    return !frame && is_entered && !record ? WALK_WHOLE : WALK_CUT;
}

static bool is_running(struct walk *walk, const void *context, uint64_t state)
{
    const struct python_layout *layout = context;
    uint64_t record, frame = python_current_frame(walk, &layout->frames, state, &record);
    return frame && (!layout->frames.has_entry_frames || walk_word(walk, frame + layout->frames.previous));
}

static uint64_t find_state(struct python *python, struct walk *walk)
{
    const struct python_threads *threads = &python->basics.threads;
    uint64_t state = walk->memo[MEMO_STATE];
    bool is_good = state && walk_word(walk, state + threads->thread_id) == walk->thread &&
                   is_running(walk, &python->layout, state);
    if (is_good && !python_has_subinterpreters(walk, threads))
        return state;
    uint64_t searches = walk->memo[MEMO_SEARCHES]++;
    bool is_thorough = searches < SEARCH_INTERVAL || searches % SEARCH_INTERVAL == 0;
    if (is_good && !is_thorough)
        return state;
    state = python_find_thread(walk, &python->exports, threads, is_thorough, is_running, &python->layout);
    if (state)
        walk->memo[MEMO_STATE] = state;
    return state;
}

static bool learn_basics(struct python *python, struct walk *walk)
{
    struct python_basics basics;
    if (!python_read_types(walk, &python->exports, &basics.objects))
        return false;
    walk->is_racing = true;
    bool is_learned = python_learn_threads(walk, &python->exports, &basics.threads);
    walk->is_racing = false;
    return is_learned && walk_lesson_keep(&python->has_basics, &python->basics, &basics, sizeof basics);
}

struct python_attempt {
    const struct python *python;
    struct python_layout *layout;
};

static bool teaches_frames(struct walk *walk, const void *context, uint64_t state)
{
    const struct python_attempt *attempt = context;
    attempt->layout->objects = attempt->python->basics.objects;
    /* The state is this thread's own. */
    walk->is_racing = false;
    bool is_learned = python_learn_frames(walk, &attempt->python->exports, state, &attempt->layout->objects,
                                          &attempt->layout->frames);
    walk->is_racing = true;
    return is_learned;
}

/* Until the layout is kept, each sample is walked by what it has verified itself. */
static enum walk_result learn_and_walk(struct python *python, struct walk *walk)
{
    if (!walk_may_learn(&python->has_layout) ||
        (!walk_lesson_is_kept(&python->has_basics) && !learn_basics(python, walk)))
        return WALK_LEARNING;
    struct python_layout layout = {0};
    struct python_attempt attempt = {python, &layout};
    uint64_t state =
        python_find_thread(walk, &python->exports, &python->basics.threads, true, teaches_frames, &attempt);
    if (!state)
        return WALK_LEARNING;

    struct python_frames *frames = &layout.frames;
    uint64_t hash = hash_bytes(frames, offsetof(struct python_frames, has_entry_frames));
    if (walk_agrees(&python->has_layout, hash) && frames->previous >= 0) {
        walk->is_racing = true;
        layout.collector =
            python_learn_collector(walk, &python->exports, &layout.objects, &python->basics.threads);
        walk->is_racing = false;
        walk_lesson_keep(&python->has_layout, &python->layout, &layout, sizeof layout);
    }
    return walk_chain(python, &layout, walk, state);
}

enum walk_result python_walk(struct python *python, struct walk *walk)
{
    if (!walk_lesson_is_kept(&python->has_layout))
        return learn_and_walk(python, walk);
    uint64_t state = find_state(python, walk);
    return state ? walk_chain(python, &python->layout, walk, state) : WALK_NONE;
}
