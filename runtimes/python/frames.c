/* Frames that are objects have their offsets stated by their type. For others we try each offset. */
#include "runtimes/python/frames.h"

enum {
    /* How far into each structure we look. The fields that we need lie in the first two thirds. */
    THREAD_SIZE = 144,
    RECORD_SIZE = 16,
    FRAME_SIZE = 112,
    LARGEST_CODE = 320,
    INSTRUCTION_SIZE = 2,
    FRAMES_TO_VERIFY = 16,
    MOST_BYTECODE_COPIES = 4096,
};

uint64_t python_current_frame(struct walk *walk, const struct python_frames *frames, uint64_t state,
                              uint64_t *record)
{
    uint64_t current = walk_word(walk, state + frames->current);
    *record = frames->record_frame < 0 ? 0 : current;
    return *record ? walk_word(walk, current + frames->record_frame) : current;
}

static uint64_t word_in(const uint8_t *bytes, size_t offset)
{
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

bool python_read_code(struct walk *walk, const struct python_objects *objects,
                      const struct python_frames *frames, uint64_t address, struct python_code *code)
{
    uint8_t bytes[LARGEST_CODE];
    size_t last =
        MAX(MAX(objects->code.name, objects->code.file), MAX(objects->code.lines, objects->code.first_line));
    size_t size = MAX(last, (size_t)objects->size) + sizeof(uint64_t);
    if (size > sizeof bytes || !walk_read(walk, address, bytes, size) ||
        word_in(bytes, objects->type) != frames->code_type)
        return false;
    *code = (struct python_code){.address = address,
                                 .name = word_in(bytes, objects->code.name),
                                 .file = word_in(bytes, objects->code.file),
                                 .lines = word_in(bytes, objects->code.lines),
                                 .first_line = (uint32_t)word_in(bytes, objects->code.first_line)};
    uint64_t start = address + objects->code.bytecode;
    if (objects->frame.code) {
        uint64_t bytecode = walk_word(walk, start);
        code->bytecode.start = bytecode + objects->bytes;
        code->bytecode.end = code->bytecode.start + walk_word(walk, bytecode + objects->size);
    } else {
        code->bytecode = (struct range){start, start + word_in(bytes, objects->size) * INSTRUCTION_SIZE};
    }
    return true;
}

/* A frame that has not started points just before its first instruction. */
static int64_t offset_in(uint64_t instruction, uint64_t start, const struct python_code *code)
{
    if (instruction + INSTRUCTION_SIZE == start)
        return 0;
    return instruction - start < range_size(code->bytecode) ? (int64_t)(instruction - start) : -1;
}

/* With free threading, each thread runs its own copy of the bytecode. The word before the first copy leads to
 * their number and their addresses, and the frame has its index two words behind its position. */
static int64_t offset_in_copy(struct walk *walk, uint64_t position, const struct python_code *code)
{
    uint64_t copies = walk_word(walk, code->bytecode.start - sizeof(uint64_t)) + sizeof(uint64_t);
    uint32_t index = walk_get(walk, uint32_t, position + 2 * sizeof(uint64_t));
    if (index >= MOST_BYTECODE_COPIES || walk_word(walk, copies) != code->bytecode.start)
        return -1;
    uint64_t start = walk_word(walk, copies + index * sizeof start);
    return start ? offset_in(walk_word(walk, position), start, code) : -1;
}

int64_t python_position(struct walk *walk, const struct python_objects *objects,
                        const struct python_frames *frames, uint64_t frame, const struct python_code *code)
{
    uint64_t position = frame + frames->position;
    if (objects->frame.code) {
        int64_t index = MAX(walk_get(walk, int32_t, position), 0);
        return offset_in(objects->code.line_format == PYTHON_LINE_STARTS ? index : index * INSTRUCTION_SIZE,
                         0, code);
    }
    int64_t offset = offset_in(walk_word(walk, position), code->bytecode.start, code);
    return offset >= 0 ? offset : offset_in_copy(walk, position, code);
}

static bool is_frame(struct walk *walk, const struct python_objects *objects,
                     const struct python_frames *frames, uint64_t frame, struct python_code *code)
{
    return walk_is_pointer(frame) &&
           python_read_code(walk, objects, frames, python_code_of(walk, frames, frame), code) &&
           python_position(walk, objects, frames, frame, code) >= 0;
}

/* Returns how many frames the chain has, up to FRAMES_TO_VERIFY, or 0 if one is none. */
static int verify_chain(struct walk *walk, struct python_objects *objects, struct python_frames *frames,
                        uint64_t frame)
{
    int count = 0;
    struct python_code code;
    frames->has_entry_frames = false;
    for (; frame && count < FRAMES_TO_VERIFY; count++) {
        uint64_t previous = frames->previous < 0 ? 0 : walk_word(walk, frame + frames->previous);
        if (range_holds(walk->stack, frame))
            frames->has_entry_frames = true;
        else if (is_frame(walk, objects, frames, frame, &code))
            (void)(objects->string.ascii || python_learn_string(walk, objects, code.name) ||
                   python_learn_string(walk, objects, code.file));
        else if (previous || !frames->has_entry_frames) /* a sentinel may end the chain */
            return 0;
        frame = previous;
    }
    return objects->string.ascii ? count : 0;
}

static bool learn_code_type(struct walk *walk, const struct python_exports *exports,
                            const struct python_objects *objects, struct python_frames *frames,
                            uint64_t frame)
{
    uint64_t code = python_code_of(walk, frames, frame);
    if (!walk_is_pointer(code) || !python_is_instance(walk, objects, code, exports->code_type))
        return false;
    frames->code_type = walk_word(walk, code + objects->type);
    return true;
}

static bool learn_frame(struct walk *walk, const struct python_exports *exports,
                        struct python_objects *objects, struct python_frames *frames, uint64_t frame)
{
    if (objects->frame.code) {
        frames->code = objects->frame.code;
        frames->position = objects->frame.position;
        frames->previous = (int32_t)objects->frame.previous;
        return python_is_instance(walk, objects, frame, exports->frame_type) &&
               learn_code_type(walk, exports, objects, frames, frame) &&
               verify_chain(walk, objects, frames, frame);
    }
    struct python_code code;
    for (frames->code = 0; !learn_code_type(walk, exports, objects, frames, frame);)
        if ((frames->code += 8) == FRAME_SIZE)
            return false;
    for (frames->position = 0; !is_frame(walk, objects, frames, frame, &code);)
        if ((frames->position += 8) == FRAME_SIZE)
            return false;
    /* The program's variables come after the position, and may point anywhere. */
    for (frames->previous = 0; frames->previous < (int32_t)frames->position; frames->previous += 8)
        if (verify_chain(walk, objects, frames, frame) > 1)
            return true;
    frames->previous = -1;
    return frames->record_frame >= 0 && verify_chain(walk, objects, frames, frame);
}

bool python_learn_frames(struct walk *walk, const struct python_exports *exports, uint64_t state,
                         struct python_objects *objects, struct python_frames *frames)
{
    *frames = (struct python_frames){0};
    for (frames->current = 3 * sizeof state; frames->current < THREAD_SIZE; frames->current += 8) {
        uint64_t pointer = walk_word(walk, state + frames->current);
        frames->record_frame = -1;
        if (!range_holds(walk->stack, pointer)) {
            if (walk_is_pointer(pointer) && learn_frame(walk, exports, objects, frames, pointer))
                return true;
            continue;
        }
        for (frames->record_frame = 0; frames->record_frame < RECORD_SIZE; frames->record_frame += 8) {
            uint64_t frame = walk_word(walk, pointer + frames->record_frame);
            if (walk_is_pointer(frame) && learn_frame(walk, exports, objects, frames, frame))
                return true;
        }
    }
    return false;
}
