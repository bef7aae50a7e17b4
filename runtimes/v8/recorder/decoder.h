/* One V8, as the recorder knows it: from the host's notes or from outside, and from V8's own file. */
#pragma once

#include "runtimes/activities.h"
#include "runtimes/v8/recorder/freed_pages.h"
#include "runtimes/v8/recorder/outside.h"

struct v8_decoder {
    struct recorded_process *process;
    struct v8_catalog catalog;
    struct v8_freed_pages freed;
    const struct mapped_file *file;
    struct v8_outside *outside; /* until a note comes */
    struct activity_finder activities;
    bool has_sought_sizes;
    struct bytes sizes; /* of bytecodes */
};

/* For the V8 in `file`. Returns NULL when memory is short. */
struct v8_decoder *v8_decoder_open(struct recorded_process *process, const struct mapped_file *file);
enum frame_step v8_decode_frame(void *state, struct machine_frame *frame);

/* Returns NULL if the process has no V8 that describes itself. */
void *v8_decoder_attach(struct recorded_process *process);
void v8_decoder_detach(void *decoder);
void v8_decoder_note(void *decoder, uint64_t stamp, const uint8_t *bytes, size_t size);

/* Each gives an entry whose pointer is NULL if there is none. A builtin is decoded. */
struct range_entry v8_decoder_code_at(const struct v8_decoder *v8, struct machine_frame *frame,
                                      uint64_t address);
struct range_entry v8_decoder_builtin_at(struct v8_decoder *v8, uint64_t address);

/* Gives `record` its tier and function, which is 0 for what is no JavaScript function. Returns it. */
struct v8_record *v8_decoder_name(const struct v8_decoder *v8, struct v8_record *record);

/* V8's table of them. It is empty if the file is stripped. */
struct code v8_decoder_bytecode_sizes(struct v8_decoder *v8);
