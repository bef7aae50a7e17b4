/* Each offset is the one at which the structures point back at each other. */
#include "runtimes/python/threads.h"

enum {
    /* How far into each structure we look. The fields that we need lie in the first half. */
    RUNTIME_SIZE = 2 << 10,
    INTERPRETER_SIZE = 16 << 10,
    THREAD_SIZE = 512,
    THREAD_PREVIOUS = 0,
    THREAD_NEXT = 8,
    MOST_INTERPRETERS = 16,
    DEFAULT_SWITCH_INTERVAL = 5000,
    PAUSE_DISTANCE = 8 << 10, /* from the collector's state */
    WORLD_FLAGS = 0xffff00,
    WORLD_STOPPED = 0x010100,
};

/* The newest thread state has no predecessor. */
static uint32_t find_first_thread(struct walk *walk, uint64_t interpreter)
{
    struct walk_words words = walk_words(walk, interpreter, INTERPRETER_SIZE);
    uint64_t links[3];
    while (walk_next_pointer(&words))
        if (walk_read(walk, words.value, links, sizeof links) && !links[THREAD_PREVIOUS / 8] &&
            links[PYTHON_THREAD_INTERPRETER / 8] == interpreter)
            return words.address - interpreter;
    return 0;
}

static uint32_t find_thread_id(struct walk *walk, uint64_t state)
{
    uint32_t offset = 0;
    for (; state && !offset; state = walk_word(walk, state + THREAD_NEXT))
        offset = walk_offset_of(walk, state, THREAD_SIZE, walk->thread);
    return offset;
}

/* The newest interpreter and the main one are neighbours in _PyRuntime, and both point back at it. Before 3.9
 * they do not, and we need them to be the same. */
static bool find_interpreters(struct walk *walk, struct range runtime, struct python_threads *threads)
{
    struct walk_words words =
        walk_words(walk, runtime.start, MIN(range_size(runtime), (uint64_t)RUNTIME_SIZE));
    for (uint64_t before = 0; walk_next_word(&words); before = words.value) {
        if (!walk_is_pointer(before) || !walk_is_pointer(words.value))
            continue;
        threads->newest_interpreter = words.address - sizeof before;
        threads->runtime = walk_offset_of(walk, words.value, INTERPRETER_SIZE, runtime.start);
        if (threads->runtime ? walk_word(walk, before + threads->runtime) == runtime.start
                             : before == words.value && find_first_thread(walk, before))
            return true;
    }
    return false;
}

static uint64_t main_interpreter(struct walk *walk, const struct python_threads *threads)
{
    return walk_word(walk, threads->newest_interpreter + sizeof(uint64_t));
}

bool python_learn_threads(struct walk *walk, const struct python_exports *exports,
                          struct python_threads *threads)
{
    if (!find_interpreters(walk, exports->runtime, threads))
        return false;
    uint64_t interpreter = main_interpreter(walk, threads);
    threads->first_thread = find_first_thread(walk, interpreter);
    threads->thread_id = threads->first_thread
                             ? find_thread_id(walk, walk_word(walk, interpreter + threads->first_thread))
                             : 0;
    return threads->thread_id;
}

bool python_has_subinterpreters(struct walk *walk, const struct python_threads *threads)
{
    return walk_word(walk, threads->newest_interpreter) != main_interpreter(walk, threads);
}

/* The link is the first pointer to another interpreter, and comes before the list of threads. */
static uint64_t next_interpreter(struct walk *walk, const struct python_exports *exports,
                                 const struct python_threads *threads, uint64_t interpreter)
{
    struct walk_words words = walk_words(walk, interpreter, threads->first_thread);
    while (walk_next_pointer(&words))
        if (words.value != interpreter &&
            walk_word(walk, words.value + threads->runtime) == exports->runtime.start)
            return words.value;
    return 0;
}

uint64_t python_find_thread(struct walk *walk, const struct python_exports *exports,
                            const struct python_threads *threads, bool is_thorough,
                            bool (*is_running)(struct walk *walk, const void *context, uint64_t state),
                            const void *context)
{
    uint64_t interpreter = walk_word(walk, threads->newest_interpreter),
             last = main_interpreter(walk, threads);
    uint64_t found = 0;
    walk->is_racing = true;
    for (int i = 0; interpreter && i < MOST_INTERPRETERS && !found; i++) {
        for (uint64_t state = walk_word(walk, interpreter + threads->first_thread); state && !found;
             state = is_thorough ? walk_word(walk, state + THREAD_NEXT) : 0)
            if (walk_word(walk, state + threads->thread_id) == walk->thread &&
                is_running(walk, context, state))
                found = state;
        interpreter = interpreter == last ? 0
                      : is_thorough       ? next_interpreter(walk, exports, threads, interpreter)
                                          : last;
    }
    walk->is_racing = false;
    return found;
}

/* The lock starts with the switch interval, and its last holder follows. */
static uint64_t find_gil_holder(struct walk *walk, uint64_t start, size_t size, uint64_t interpreter)
{
    struct walk_words words = walk_words(walk, start, size);
    for (uint64_t before = 0; walk_next_word(&words); before = words.value)
        if (before == DEFAULT_SWITCH_INTERVAL && walk_is_pointer(words.value) &&
            walk_word(walk, words.value + PYTHON_THREAD_INTERPRETER) == interpreter)
            return words.address;
    return 0;
}

/* gc.garbage is the first list. gc.callbacks follows, unless it has not been made yet. */
static uint64_t find_garbage(struct walk *walk, const struct python_exports *exports,
                             const struct python_objects *objects, uint64_t start, size_t size)
{
    struct walk_words words = walk_words(walk, start, size);
    while (walk_next_pointer(&words))
        if (python_is_instance(walk, objects, words.value, exports->list_type)) {
            uint64_t callbacks = walk_word(walk, words.address + sizeof callbacks);
            return !callbacks || python_is_instance(walk, objects, callbacks, exports->list_type)
                       ? words.address
                       : 0;
        }
    return 0;
}

struct python_collector python_learn_collector(struct walk *walk, const struct python_exports *exports,
                                               const struct python_objects *objects,
                                               const struct python_threads *threads)
{
    uint64_t interpreter = main_interpreter(walk, threads);
    struct python_collector collector = {
        .gil_holder = find_gil_holder(walk, exports->runtime.start, RUNTIME_SIZE, interpreter)
                          ?: find_gil_holder(walk, interpreter, INTERPRETER_SIZE, interpreter)};
    if (objects->type > sizeof(uint64_t)) /* only a free-threaded build has more before an object's type */
        collector.gil_holder = 0;
    collector.is_global = !threads->runtime;
    if (collector.is_global)
        collector.garbage = find_garbage(walk, exports, objects, exports->runtime.start, RUNTIME_SIZE);
    else if ((collector.garbage = find_garbage(walk, exports, objects, interpreter, INTERPRETER_SIZE)))
        collector.garbage -= interpreter;
    return collector;
}

/* With free threading there is no lock to hold. The record of a pause has its flags, the count of threads
 * that still run, and the thread that asked for it. */
static bool has_stopped_the_world(struct walk *walk, uint64_t state, uint64_t from)
{
    struct walk_words words = walk_words(walk, from, PAUSE_DISTANCE);
    for (uint64_t flags = 0, running = 0; walk_next_word(&words); flags = running, running = words.value)
        if (words.value == state && !running && (flags & WORLD_FLAGS) == WORLD_STOPPED)
            return true;
    return false;
}

/* Newer releases put the frame that began the collection between the flag and the list. */
bool python_is_collecting(struct walk *walk, const struct python_collector *collector, uint64_t state,
                          uint64_t frame)
{
    uint64_t thread[3], before[2];
    if (!collector->garbage || !walk_read(walk, state, thread, sizeof thread))
        return false;
    uint64_t garbage =
        collector->garbage + (collector->is_global ? 0 : thread[PYTHON_THREAD_INTERPRETER / 8]);
    if (!walk_read(walk, garbage - sizeof before, before, sizeof before))
        return false;
    if (before[1] != 1)
        return before[0] == 1 && before[1] == frame;
    bool is_alone = !thread[THREAD_PREVIOUS / 8] && !thread[THREAD_NEXT / 8];
    if (is_alone)
        return true;
    return collector->gil_holder ? walk_word(walk, collector->gil_holder) == state
                                 : has_stopped_the_world(walk, state, garbage);
}
