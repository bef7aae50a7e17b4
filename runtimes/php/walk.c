/* Walks the chain of zend_execute_data, which goes on through generators and fibers to those that resumed
 * them.
 */
#include "runtimes/php/objects.h"
#include "sample_ring.h"

#include <string.h>

/* Builds with global register variables keep the innermost frame's opline here, and seldom save it. */
#if defined(__x86_64__)
enum { OPLINE_REGISTER = 15 };
#elif defined(__aarch64__)
enum { OPLINE_REGISTER = 28 };
#else
enum { OPLINE_REGISTER };
#endif

enum { CLASS_NAME_OFFSET = 8, MOST_DELEGATING = 128, LONGEST_CHAIN = 2 * WALK_MAX_DEPTH };

struct php_walker {
    struct walk *walk;
    struct php_layout layout;
};

struct php_function {
    struct zend_function_head head;
    uint64_t class_name; /* or 0 */
    struct {
        uint64_t file; /* 0 for a builtin */
        uint32_t first_line, last_line;
    } source;
};

/* Returns 0 if there is no string at `string`, though it is not NULL. */
static uint64_t mix_string(struct walk *walk, uint64_t id, uint64_t string)
{
    if (!string || !id)
        return id;
    struct zend_string_head head;
    if (!php_read_string(walk, string, &head))
        return 0;
    return head.hash ? walk_mix(id, head.hash) : walk_mix_text(walk, id, string + sizeof head, head.length);
}

static void append_string(struct walk *walk, char *out, uint64_t string)
{
    struct zend_string_head head;
    if (php_read_string(walk, string, &head))
        walk_append(walk, out, string + sizeof head, head.length);
}

static bool describe(struct walk *walk, uint64_t id, const struct php_function *function)
{
    char name[WALK_TEXT_SIZE] = "", file[WALK_TEXT_SIZE] = "";
    if (!function->head.name) {
        walk_append_text(name, function->head.type == ZEND_EVAL_CODE ? "{eval}" : "{main}");
    } else {
        if (function->class_name) {
            append_string(walk, name, function->class_name);
            walk_append_text(name, "::");
        }
        size_t start = strlen(name);
        append_string(walk, name, function->head.name);
        /* Since 8.4 a closure's name has its place in it; before, its namespace. */
        if (strstr(name + start, "{closure")) {
            name[start] = '\0';
            walk_append_text(name, "{closure}");
        }
    }
    if (function->source.file)
        append_string(walk, file, function->source.file);
    return walk_describe(walk, id, name, file[0] ? file : NULL, function->source.first_line);
}

static uint32_t line_of(const struct php_walker *walker, const struct zend_frame *frame, bool is_innermost)
{
    struct walk *walk = walker->walk;
    uint64_t start = walk_word(walk, frame->function + walker->layout.opcodes);
    uint64_t count = walk_get(walk, uint32_t, frame->function + walker->layout.opcode_count);
    uint64_t oplines[] = {is_innermost ? walk->registers[OPLINE_REGISTER] : 0, frame->opline};
    for (size_t i = 0; i < COUNT_OF(oplines); i++)
        if ((oplines[i] - start) % sizeof(struct zend_opline) == 0 &&
            (oplines[i] - start) / sizeof(struct zend_opline) < count)
            return walk_get(walk, uint32_t, oplines[i] + offsetof(struct zend_opline, line));
    return 0;
}

static enum walk_result push_frame(const struct php_walker *walker, const struct zend_frame *frame,
                                   bool is_innermost)
{
    struct walk *walk = walker->walk;
    struct php_function function = {0};
    if (!walk_read(walk, frame->function, &function.head, sizeof function.head))
        return WALK_NONE;
    bool is_user_code = zend_is_user_code(&function.head);
    if (!is_user_code && function.head.type != ZEND_INTERNAL_FUNCTION)
        return WALK_NONE;
    /* The bottom of a fiber. */
    if (!is_user_code && !function.head.name)
        return WALK_WHOLE;
    if (is_user_code &&
        (!walk_read(walk, frame->function + walker->layout.file, &function.source, sizeof function.source) ||
         !function.source.file))
        return WALK_NONE;
    if (function.head.name && function.head.scope)
        function.class_name = walk_word(walk, function.head.scope + CLASS_NAME_OFFSET);

    uint64_t id = walk_mix(function.head.type, function.source.first_line);
    id = mix_string(walk, mix_string(walk, id, function.head.name), function.class_name);
    id = mix_string(walk, id, function.source.file);
    if (!id)
        return WALK_NONE;
    struct walk_frame pushed = {.function = id, .flags = WALK_BUILTIN};
    if (is_user_code) {
        pushed.line = line_of(walker, frame, is_innermost);
        pushed.flags = 0;
    }
    return (walk_knows(walk, id) || describe(walk, id, &function)) && walk_push(walk, pushed) ? WALK_WHOLE
                                                                                              : WALK_CUT;
}

static enum walk_result push_delegating(const struct php_walker *walker, const struct zend_frame *placeholder,
                                        uint64_t running)
{
    uint64_t frames[MOST_DELEGATING];
    size_t count = php_delegating_frames(walker->walk, placeholder, running, frames, COUNT_OF(frames));
    enum walk_result result = count ? WALK_WHOLE : WALK_CUT;
    for (struct zend_frame frame; count-- && result == WALK_WHOLE;)
        result = walk_read(walker->walk, frames[count], &frame, sizeof frame)
                     ? push_frame(walker, &frame, false)
                     : WALK_NONE;
    return result;
}

static enum walk_result walk_frames(const struct php_walker *walker, uint64_t address)
{
    enum { IS_OBJECT = 8 };
    struct zend_frame frame;
    uint64_t callee = 0;
    for (size_t depth = 0; address; depth++, callee = address, address = frame.previous) {
        if (depth == LONGEST_CHAIN || !walk_read(walker->walk, address, &frame, sizeof frame))
            return WALK_NONE;
        enum walk_result result = WALK_WHOLE;
        if (frame.function)
            result = push_frame(walker, &frame, !depth);
        else if ((uint8_t)frame.call_info == IS_OBJECT)
            result = push_delegating(walker, &frame, callee);
        if (result != WALK_WHOLE)
            return result;
        if (frame.call_info & ZEND_CALL_TOP && frame.function &&
            walk_get(walker->walk, uint8_t, frame.function) != ZEND_INTERNAL_FUNCTION)
            walk_mark_entry(walker->walk, 0);
    }
    return WALK_WHOLE;
}

enum walk_result php_walk(struct php_runtime *php, struct walk *walk)
{
    uint64_t globals = php_globals(php, walk);
    enum walk_result result = globals ? php_learn(php, walk, globals) : WALK_NONE;
    if (result != WALK_WHOLE)
        return result;
    struct php_walker walker = {walk, php->layout};
    uint64_t innermost = walk_word(walk, globals + php->layout.current_frame);
    return innermost ? walk_frames(&walker, innermost) : WALK_NONE;
}
