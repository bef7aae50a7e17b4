/* Each frame's environment has a magic number, which tells the size of a frame and checks every step. */
#include "runtimes/ruby/context.h"

#include "sample_ring.h"

enum {
    SMALLEST_STACK_WORDS = 256,
    LARGEST_STACK_WORDS = 1 << 30,
    FRAMES_TO_VERIFY = 32,
    MAGIC_SHIFT = 16,
    MAGIC_MASK = 0x7fff,
    /* How far into each structure we look. */
    THREAD_VARIABLES_SIZE = 4096,
    TAG_SIZE = 448,
    CONTEXT_SIZE = 96,
    THREAD_SIZE = 64,
    RACTOR_SIZE = 1024,
    THREAD_OBJECT = 16,
    MOST_TAGS = 2 * WALK_MAX_DEPTH,
    NIL = 4,
    OLD_NIL = 8,
};

/* How a tag starts, if it was filled by the compiler's own setjmp. */
struct ruby_tag {
    uint64_t name, value, frame_pointer, resume;
};

static bool is_context(struct walk *walk, uint64_t address, struct ruby_context *context)
{
    return walk_is_pointer(address) && walk_read(walk, address, context, sizeof *context) &&
           walk_is_pointer(context->stack) && context->stack_words >= SMALLEST_STACK_WORDS &&
           context->stack_words <= LARGEST_STACK_WORDS && context->frame > context->stack &&
           context->frame <= ruby_stack_end(context);
}

uint64_t ruby_read_context(struct walk *walk, const struct ruby_exports *exports,
                           const struct ruby_context_layout *layout, struct ruby_context *context)
{
    uint64_t variable = exports->context_variable ?: walk->tls.start ? walk->tls.start + layout->variable : 0;
    uint64_t address = walk_word(walk, variable);
    return is_context(walk, address, context) &&
                   (!exports->context_variable || range_holds(walk->stack, context->tag))
               ? address
               : 0;
}

enum ruby_frame_kind ruby_read_environment(struct walk *walk, uint64_t address,
                                           struct ruby_environment *environment)
{
    if (!walk_is_pointer(address) ||
        !walk_read(walk, address - offsetof(struct ruby_environment, flags), environment,
                   sizeof *environment) ||
        !(environment->flags & 1))
        return RUBY_NO_FRAME;
    enum ruby_frame_kind kind = environment->flags >> MAGIC_SHIFT & MAGIC_MASK;
    return kind % RUBY_METHOD_FRAME == 0 || kind == RUBY_RESCUE_FRAME || kind == RUBY_DUMMY_FRAME
               ? kind
               : RUBY_NO_FRAME;
}

/* Also learns the layout of code, from the outermost frame that can teach it: generated code leaves the
 * position of the innermost ones stale. */
static bool has_frames(struct walk *walk, const struct ruby_context *context,
                       struct ruby_context_layout *layout)
{
    uint64_t end = ruby_stack_end(context), count = (end - context->frame) / layout->frame_size;
    if (count < 2 || (end - context->frame) % layout->frame_size)
        return false;
    bool has_code = false;
    for (uint64_t i = 1; i <= MIN(count, (uint64_t)FRAMES_TO_VERIFY); i++) {
        struct ruby_frame frame;
        struct ruby_environment environment;
        if (!walk_read(walk, end - i * layout->frame_size, &frame, sizeof frame) ||
            !ruby_read_environment(walk, frame.environment, &environment))
            return false;
        has_code = has_code || ruby_learn_code(walk, frame.sequence, frame.pc, &layout->code);
    }
    return has_code;
}

/* Tags link outwards on the C stack, and the last has no link. Returns how many there are, or 0. Behind the
 * link is the state of a jump, which is seldom under way. */
static size_t count_tags(struct walk *walk, uint64_t tag, uint32_t link)
{
    size_t count = 0;
    for (uint64_t words[2]; tag; tag = words[0], count++)
        if (count == MOST_TAGS || !range_holds(walk->stack, tag) ||
            !walk_read(walk, tag + link, words, sizeof words) || (words[0] && words[0] <= tag) ||
            (uint32_t)words[1])
            return 0;
    return count;
}

static uint32_t learn_tags(struct walk *walk, uint64_t tag)
{
    uint32_t best = 0;
    size_t most = 1;
    for (uint32_t link = 2 * sizeof tag; link < TAG_SIZE; link += 8) {
        size_t count = count_tags(walk, tag, link);
        if (count > most) {
            most = count;
            best = link;
        }
    }
    return best;
}

/* A thread and a ractor each know the object that wraps them, and the ractor knows the running context. */
static void learn_lock(struct walk *walk, uint64_t context, struct ruby_context_layout *layout)
{
    for (layout->thread = sizeof(struct ruby_context); layout->thread < CONTEXT_SIZE; layout->thread += 8) {
        uint64_t thread = walk_word(walk, context + layout->thread);
        if (!walk_is_pointer(thread) ||
            ruby_type_of(walk, walk_word(walk, thread + THREAD_OBJECT)) != RUBY_DATA)
            continue;
        for (layout->ractor = THREAD_OBJECT + 8; layout->ractor < THREAD_SIZE; layout->ractor += 8) {
            uint64_t ractor = walk_word(walk, thread + layout->ractor);
            if (!walk_is_pointer(ractor) || ruby_type_of(walk, walk_word(walk, ractor)) != RUBY_DATA)
                continue;
            layout->running = walk_offset_of(walk, ractor, RACTOR_SIZE, context);
            if (layout->running)
                return;
        }
    }
}

bool ruby_holds_lock(struct walk *walk, const struct ruby_exports *exports,
                     const struct ruby_context_layout *layout, uint64_t context)
{
    if (!layout->running)
        return exports->context_variable || range_holds(exports->code, walk->registers[REGISTER_PC]);
    uint64_t ractor = walk_word(walk, walk_word(walk, context + layout->thread) + layout->ractor);
    return walk_word(walk, ractor + layout->running) == context;
}

bool ruby_learn_context(struct walk *walk, const struct ruby_exports *exports,
                        struct ruby_context_layout *layout)
{
    struct ruby_context context;
    uint64_t address, size = MIN(range_size(walk->tls), (uint64_t)THREAD_VARIABLES_SIZE);
    *layout = (struct ruby_context_layout){0};
    while (!(address = ruby_read_context(walk, exports, layout, &context)))
        if ((layout->variable += 8) >= size)
            return false;
    for (layout->frame_size = sizeof(struct ruby_frame); !has_frames(walk, &context, layout);)
        if ((layout->frame_size += 8) > LARGEST_RUBY_FRAME)
            return false;
    layout->outer_tag = learn_tags(walk, context.tag);
    learn_lock(walk, address, layout);
    return true;
}

static bool read_tag(struct walk *walk, uint64_t address, struct ruby_tag *tag)
{
    return range_holds(walk->stack, address) && walk_read(walk, address, tag, sizeof *tag);
}

/* The interpreter's entry gives its tag the value nil. Other functions leave there what was on the stack. */
static bool has_nil(const struct ruby_tag *tag)
{
    return tag->value == NIL || tag->value == OLD_NIL;
}

uint64_t ruby_entry_address(struct walk *walk, const struct ruby_exports *exports,
                            const struct ruby_context *context)
{
    struct ruby_tag tag;
    return read_tag(walk, context->tag, &tag) && has_nil(&tag) && range_holds(exports->code, tag.resume)
               ? tag.resume
               : 0;
}

/* An entry's frame is pushed before its tag and popped before it too, so the innermost of either may have no
 * partner. */
void ruby_anchor_entries(struct walk *walk, const struct ruby_context_layout *layout,
                         const struct ruby_context *context, uint64_t entry_address, bool is_whole)
{
    uint64_t tags[WALK_MAX_DEPTH + 1];
    long tag_count = 0, entries = 0;
    struct ruby_tag tag;
    for (uint64_t address = layout->outer_tag ? context->tag : 0;
         tag_count < (long)COUNT_OF(tags) && read_tag(walk, address, &tag);) {
        if (entry_address ? tag.resume == entry_address : has_nil(&tag))
            tags[tag_count++] = address;
        uint64_t outer = walk_word(walk, address + layout->outer_tag);
        address = outer > address ? outer : 0;
    }
    struct walk_frame *frame;
    for (size_t i = 0; (frame = walk_pushed(walk, i)); i++)
        entries += frame->flags & WALK_ENTRY;
    long next = is_whole && tag_count - entries >= -1 && tag_count - entries <= 1 ? tag_count - entries : 0;
    for (size_t i = 0; (frame = walk_pushed(walk, i)) && next < tag_count; i++)
        if (frame->flags & WALK_ENTRY && next++ >= 0)
            frame->anchor = tags[next - 1];
}
