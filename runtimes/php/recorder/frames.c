/* Steps out of the JIT's code. execute_ex jumps to it, so it runs in that function's frame, and may have
 * moved the stack pointer a little further. */
#include "runtimes/frames.h"

#include "mem.h"

#include <string.h>

enum { STACK_ALIGNMENT = 16, LARGEST_JIT_FRAME = 96 };

struct php_process {
    const struct mapped_file *file;
    uint64_t in_loop; /* an address in the body of execute_ex */
};

static void *attach(struct recorded_process *process)
{
    struct php_process php;
    struct file_symbol loop;
    if (!process_export(process, "zend_execute", &php.file) ||
        !mapped_file_symbol(php.file, "execute_ex", &loop))
        return NULL;
    php.in_loop = loop.range.start + range_size(loop.range) / 2;
    return mem_copy(&php, sizeof php);
}

/* Only the engine calls execute_ex. */
static bool is_loop_frame(const struct php_process *php, struct machine_frame *frame, uint64_t stack_pointer)
{
    uint64_t registers[REGISTER_COUNT], caller[REGISTER_COUNT];
    memcpy(registers, frame->registers, sizeof registers);
    registers[REGISTER_SP] = stack_pointer;
    registers[REGISTER_PC] = php->in_loop;
    return frame_try_rules(frame, registers, caller) == STEP_CALLER &&
           range_holds(php->file->range, caller[REGISTER_PC]);
}

static enum frame_step step_out_of_jit(void *state, struct machine_frame *frame)
{
    const struct php_process *php = state;
    for (unsigned size = 0; size <= LARGEST_JIT_FRAME && !frame->is_native; size += STACK_ALIGNMENT) {
        if (is_loop_frame(php, frame, frame->registers[REGISTER_SP] + size)) {
            frame->caller[REGISTER_SP] += size;
            frame->caller[REGISTER_PC] = php->in_loop;
            return STEP_RESUMED;
        }
    }
    return STEP_PASS;
}

RUNTIME_FRAMES(php, .name = "php", .attach = attach, .detach = mem_free, .frame = step_out_of_jit);
