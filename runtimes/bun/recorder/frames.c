/* Names the frames of JavaScriptCore's interpreter, which is part of Bun's own file. The dump names the rest.
 */
#include "runtimes/frames.h"

#include "runtimes/bun/recorder/code_block.h"
#include "runtimes/bun/recorder/code_name.h"
#include "runtimes/walk.h"

/* For so long, a frame's two words are taken to mean the same function. */
#define TRUSTED_TIME (100 * MILLISECOND)

enum { FRAME_RECORD = 2 * sizeof(uint64_t), REMEMBERED_FRAMES = 1024 };

struct bun {
    const struct mapped_file *file;
    struct jsc_layout layout;
    struct remembered_frame {
        uint64_t key, stamp;
        uint32_t function; /* FUNCTION_BY_ADDRESS if it is none of JavaScript's */
    } frames[REMEMBERED_FRAMES];
};

/* Bun imitates V8's interface, but has no V8 whose version it could tell. */
static void *attach(struct recorded_process *process)
{
    const struct mapped_file *file;
    struct bun *bun = process_export(process, "_ZN2v87Isolate10GetCurrentEv", &file) &&
                              !process_export(process, "_ZN2v82V810GetVersionEv", NULL)
                          ? mem_zalloc(sizeof *bun)
                          : NULL;
    if (bun)
        bun->file = file;
    return bun;
}

static bool read_frame(struct machine_frame *frame, struct jsc_frame *slots)
{
    uint64_t at = frame->registers[REGISTER_FP] + FRAME_RECORD;
    return at > frame->registers[REGISTER_SP] && at + sizeof *slots <= code_range(frame->sample->stack).end &&
           frame_read(frame, at, &slots->code_block) && frame_read(frame, at + sizeof at, &slots->callee) &&
           slots->code_block > UINT16_MAX && slots->callee > UINT16_MAX &&
           (slots->code_block | slots->callee) % sizeof at == 0;
}

/* A C++ function that JavaScript has called may find the two words of an earlier callee above its frame. What
 * tells the interpreter from it is the instruction that fetches the next opcode, movzbl (%r13,%r8), %eax on
 * x86-64. */
static bool is_in_interpreter(const struct machine_frame *frame)
{
    enum { LONGEST_HANDLER = 2048 };
    static const uint8_t fetch[] = {0x43, 0x0f, 0xb6, 0x44, 0x05, 0x00};
    uint8_t code[2][LONGEST_HANDLER];
    return mapped_file_read(frame->file, frame->address - sizeof *code, code, sizeof code) &&
           memmem(code[0], sizeof *code, fetch, sizeof fetch) &&
           memmem(code[1], sizeof *code, fetch, sizeof fetch);
}

static uint32_t function_of(struct bun *bun, struct machine_frame *frame, struct jsc_frame slots)
{
    uint64_t key = walk_mix(walk_mix(walk_mix(0, frame->address), slots.code_block), slots.callee),
             stamp = frame->sample->stamp;
    struct remembered_frame *known = &bun->frames[key % REMEMBERED_FRAMES];
    if (known->key == key && stamp < known->stamp + TRUSTED_TIME)
        return known->function;
    char name[JSC_NAME_SIZE];
    *known = (struct remembered_frame){key, stamp, FUNCTION_BY_ADDRESS};
    if (is_in_interpreter(frame) &&
        jsc_function_name(&bun->layout, process_target(frame->process), slots, name))
        known->function =
            process_function(frame->process, &(struct source_function){*name ? name : "(anonymous)",
                                                                       .language = JSC_LANGUAGE});
    return known->function;
}

/* Optimized code calls a built-in function through a stub within itself, whose frame has no CodeBlock. */
static bool is_builtins_frame(struct machine_frame *frame)
{
    uint64_t at = frame->registers[REGISTER_FP] + sizeof at, return_address, code_block;
    return at > frame->registers[REGISTER_SP] && frame_read(frame, at, &return_address) &&
           range_holds(frame->code->range, return_address) &&
           frame_read(frame, at + sizeof at, &code_block) && !code_block;
}

static enum frame_step decode(void *state, struct machine_frame *frame)
{
    struct bun *bun = state;
    struct jsc_frame slots;
    struct jsc_name name;
    if (frame->code && jsc_name_parse(frame->code->name, &name)) {
        if (!bun->layout.is_learned && read_frame(frame, &slots))
            jsc_layout_learn(&bun->layout, process_target(frame->process), slots, name.function);
        frame->is_plumbing = is_builtins_frame(frame);
        return frame->is_interrupted && !frame->is_plumbing ? STEP_DEFAULT : frame_step_by_pointer(frame);
    }
    if (frame->file != bun->file || !bun->layout.is_learned || !read_frame(frame, &slots))
        return STEP_PASS;
    uint32_t function = function_of(bun, frame, slots);
    if (function == FUNCTION_BY_ADDRESS)
        return STEP_PASS;
    frame_emit(frame, (struct source_frame){.function = function, .execution = EXECUTION_INTERPRETED});
    return frame_step_by_pointer(frame);
}

RUNTIME_FRAMES(bun, .name = "bun", .attach = attach, .detach = mem_free, .frame = decode);
