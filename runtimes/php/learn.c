/* Finds the executor's globals, the current frame in them, and the fields of a compiled function. */
#include "runtimes/php/objects.h"

enum {
    IS_STRING = 6,
    TYPE_MASK = 15,
    ZEND_RETURN = 62,
    LONGEST_STRING = 1 << 16,
    MOST_OPCODES = 1 << 24,

    /* How far each structure is searched. PHP 8.5 needs about two thirds of each. */
    GLOBALS_WORDS = 128,
    FUNCTION_WORDS = 32,
    GENERATOR_WORDS = 24,
    THREAD_STORAGE_WORDS = 512,
    FIELDS_AFTER_STACK = 4,
    FRAMES_SEARCHED = 32,

    MEMO_STORAGE = 0,
};

bool php_read_string(struct walk *walk, uint64_t address, struct zend_string_head *string)
{
    return walk_is_pointer(address) && walk_read(walk, address, string, sizeof *string) &&
           (string->type & TYPE_MASK) == IS_STRING && string->length && string->length < LONGEST_STRING;
}

/* A tsrm_tls_entry names its thread in its third word. */
static bool is_own_storage(struct walk *walk, uint64_t entry)
{
    return walk_is_pointer(entry) && walk_word(walk, entry + 16) == walk->thread;
}

uint64_t php_globals(const struct php_runtime *php, struct walk *walk)
{
    if (php->globals)
        return php->globals;
    uint64_t *entry = &walk->memo[MEMO_STORAGE];
    size_t words = MIN(range_size(walk->tls) / 8, (uint64_t)THREAD_STORAGE_WORDS);
    for (size_t i = 0; !is_own_storage(walk, *entry); i++) {
        if (i == words)
            return *entry = 0;
        *entry = walk_word(walk, walk->tls.start + i * 8);
    }
    uint64_t offset = walk_word(walk, php->globals_offset);
    return offset ? *entry + offset : 0;
}

union function_words {
    uint64_t words[FUNCTION_WORDS];
    uint32_t ints[2 * FUNCTION_WORDS];
};

/* Compiled code ends with a return, and starts and ends within the function's lines. */
static bool is_code(struct walk *walk, uint64_t opcodes, uint32_t count, uint32_t first_line,
                    uint32_t last_line)
{
    struct zend_opline first, last;
    return count && count < MOST_OPCODES && walk_read(walk, opcodes, &first, sizeof first) &&
           walk_read(walk, opcodes + (count - 1) * sizeof last, &last, sizeof last) &&
           last.opcode == ZEND_RETURN && first.line >= first_line && first.line <= last.line &&
           last.line <= last_line;
}

/* The file is the one string after the code that two lines follow. The count of opcodes comes just before the
 * pointer to them, with or without padding. */
static bool learn_code(struct walk *walk, uint64_t address, struct php_layout *layout)
{
    union function_words function = {0};
    struct zend_string_head path;
    size_t fits = 0, first = sizeof(struct zend_function_head) / 8, count = first;
    while (count < FUNCTION_WORDS && walk_read(walk, address + count * 8, &function.words[count], 8))
        count++;
    for (size_t file = first; file + 1 < count; file++) {
        uint32_t first_line = function.ints[2 * file + 2], last_line = function.ints[2 * file + 3];
        if (!first_line || first_line > last_line || !php_read_string(walk, function.words[file], &path))
            continue;
        for (size_t code = first + 1; code < file; code++) {
            for (size_t size = 2 * code - 2; size < 2 * code; size++) {
                if (is_code(walk, function.words[code], function.ints[size], first_line, last_line)) {
                    *layout =
                        (struct php_layout){.opcodes = code * 8, .opcode_count = size * 4, .file = file * 8};
                    fits++;
                }
            }
        }
    }
    return fits == 1;
}

static bool learn_from_frames(struct walk *walk, uint64_t address, struct php_layout *layout)
{
    struct zend_frame frame = {.previous = address};
    struct zend_function_head function;
    for (size_t i = 0; i < FRAMES_SEARCHED && walk_read(walk, frame.previous, &frame, sizeof frame); i++)
        if (walk_read(walk, frame.function, &function, sizeof function) && zend_is_user_code(&function) &&
            learn_code(walk, frame.function, layout))
            return true;
    return false;
}

/* The top and the end of the VM's stack, and the page that has the same end. */
static bool is_vm_stack(struct walk *walk, const uint64_t *words)
{
    return words[2] && words[2] < words[0] && words[0] <= words[1] &&
           walk_word(walk, words[2] + 8) == words[1];
}

/* The current frame is the first pointer to a frame after the VM's stack. */
enum walk_result php_learn(struct php_runtime *php, struct walk *walk, uint64_t globals)
{
    uint64_t words[GLOBALS_WORDS];
    if (walk_lesson_is_kept(&php->lesson))
        return WALK_WHOLE;
    if (!walk_read(walk, globals, words, sizeof words))
        return WALK_NONE;
    for (size_t stack = 0; stack + 3 + FIELDS_AFTER_STACK < GLOBALS_WORDS; stack++) {
        if (!is_vm_stack(walk, words + stack))
            continue;
        for (size_t i = stack + 3; i < stack + 3 + FIELDS_AFTER_STACK; i++) {
            struct php_layout layout;
            if (learn_from_frames(walk, words[i], &layout)) {
                layout.current_frame = i * 8;
                return walk_lesson_keep(&php->lesson, &php->layout, &layout, sizeof layout) ? WALK_WHOLE
                                                                                            : WALK_NONE;
            }
        }
        bool is_empty = words[stack] - words[stack + 2] < sizeof(struct zend_frame);
        return is_empty ? WALK_NONE : WALK_LEARNING;
    }
    return WALK_NONE;
}

/* A generator's frame has the generator in place of a pointer to its result. */
static uint64_t frame_of_generator(struct walk *walk, uint64_t generator, const uint64_t *words)
{
    for (size_t i = 0; i < GENERATOR_WORDS; i++)
        if (walk_is_pointer(words[i]) &&
            walk_word(walk, words[i] + offsetof(struct zend_frame, return_value)) == generator)
            return words[i];
    return 0;
}

/* The generator that this one waits for is the first that it points to. If that was only a value which it had
 * yielded, the chain does not reach the running frame, and is dropped. */
static uint64_t delegate_of(struct walk *walk, uint64_t generator, const uint64_t *words)
{
    enum { CLASS = 2 };
    for (size_t i = CLASS + 1; i < GENERATOR_WORDS; i++)
        if (walk_is_pointer(words[i]) && words[i] != generator &&
            walk_word(walk, words[i] + CLASS * 8) == words[CLASS])
            return words[i];
    return 0;
}

size_t php_delegating_frames(struct walk *walk, const struct zend_frame *placeholder, uint64_t running,
                             uint64_t *frames, size_t room)
{
    uint64_t generator = placeholder->object, words[GENERATOR_WORDS];
    for (size_t count = 0; count < room && walk_read(walk, generator, words, sizeof words); count++) {
        frames[count] = frame_of_generator(walk, generator, words);
        if (frames[count] == running)
            return count;
        if (!frames[count])
            break;
        generator = delegate_of(walk, generator, words);
    }
    return 0;
}
