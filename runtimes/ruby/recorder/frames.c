/* Steps out of YJIT's code on x86-64, which has no frame pointer. Its entry saves three registers, and the
 * methods that it runs keep their frames elsewhere, so the return address is always behind those three. */
#include "runtimes/frames.h"

#ifdef __x86_64__

/* DWARF's numbers of rbx, r12 and r13, from the stack pointer up. */
static const uint8_t saved_registers[] = {3, 12, 13};

/* ZJIT keeps a frame pointer, and so does YJIT if asked to. Their frames are smaller than this. */
enum { LARGEST_FRAME = 1024 };

static void *attach(struct recorded_process *process)
{
    const struct mapped_file *ruby;
    return process_export(process, "rb_profile_frames", &ruby) ? (void *)ruby : NULL;
}

static enum frame_step step(void *state, struct machine_frame *frame)
{
    const struct mapped_file *ruby = state;
    uint64_t sp = frame->registers[REGISTER_SP], slot = sp + sizeof sp * COUNT_OF(saved_registers), caller;
    if (frame->file || frame->registers[REGISTER_FP] - sp < LARGEST_FRAME ||
        !frame_read(frame, slot, &caller) || !range_holds(ruby->range, caller))
        return STEP_PASS;
    for (size_t i = 0; i < COUNT_OF(saved_registers); i++)
        frame_read(frame, sp + i * sizeof sp, &frame->caller[saved_registers[i]]);
    frame->caller[REGISTER_PC] = caller;
    frame->caller[REGISTER_SP] = slot + sizeof slot;
    return STEP_CALLER;
}

RUNTIME_FRAMES(ruby, .name = "ruby", .attach = attach, .frame = step);

#endif
