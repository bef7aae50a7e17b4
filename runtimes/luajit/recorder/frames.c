/* Steps out of a trace. It runs below the interpreter's frame, which the walker has found, and has no frame
 * of its own that its bytes would tell. */
#include "runtimes/frames.h"

#include "runtimes/walk_report.h"

#include <string.h>

/* Where the interpreter's frame has the caller's frame pointer and the return address. The second place is
 * that of a build which unwinds errors by itself. */
#ifdef __x86_64__
static const unsigned frame_records[] = {64, 80};
#else
static const unsigned frame_records[] = {192};
#endif

enum { LARGEST_TRACE_FRAME = 1024 + 64 }; /* 256 slots for spills */

static void *attach(struct recorded_process *process)
{
    const struct mapped_file *file;
    return process_export(process, "luaJIT_setmode", &file) ? (void *)file : NULL;
}

/* The innermost anchor in LuaJIT's report, if it has seen a trace run; or 0. */
static uint64_t interpreter_frame(const struct mapped_file *image, struct code walked)
{
    struct walk_report report;
    for (size_t at = 0; at + sizeof report <= walked.size; at += report.size) {
        memcpy(&report, walked.bytes + at, sizeof report);
        if (report.size > walked.size - at ||
            report.size < sizeof report + report.depth * sizeof(struct walk_frame))
            break;
        bool is_in_trace = report.is_collecting;
        for (size_t i = 1; i <= report.depth && range_overlaps(report.runtime.image, image->range); i++) {
            struct walk_frame frame;
            memcpy(&frame, walked.bytes + at + report.size - i * sizeof frame, sizeof frame);
            is_in_trace |= frame.flags & WALK_COMPILED;
            if (frame.anchor)
                return is_in_trace ? frame.anchor : 0;
        }
    }
    return 0;
}

static enum frame_step step_out_of_trace(void *image, struct machine_frame *frame)
{
    uint64_t anchor = frame->is_native ? 0 : interpreter_frame(image, frame->sample->walked);
    if (!anchor || anchor - frame->registers[REGISTER_SP] > LARGEST_TRACE_FRAME)
        return STEP_PASS;
    for (size_t i = 0; i < COUNT_OF(frame_records); i++) {
        uint64_t record = anchor + frame_records[i], link, return_address;
        if (frame_read(frame, record, &link) && frame_read(frame, record + 8, &return_address) &&
            process_file_at(frame->process, return_address)) {
            frame->caller[REGISTER_FP] = link;
            frame->caller[REGISTER_PC] = return_address;
            frame->caller[REGISTER_SP] = record + 16;
            return STEP_CALLER;
        }
    }
    return STEP_PASS;
}

RUNTIME_FRAMES(luajit, .name = "luajit", .attach = attach, .frame = step_out_of_trace);
