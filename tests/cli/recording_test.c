/* What the writer is given is what the reader finds. */
#include "cli/recording/reader.h"
#include "cli/recording/writer.h"
#include "tests/support/unit.h"

#include <stdlib.h>

static char folder[32];
static struct recording_writer *writer;
static struct recording recording;
static struct recorded_stack stack;

static void start_writing(void)
{
    strcpy(folder, "/tmp/jitspy-test.XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    writer = recording_create(folder, &(struct recording_setup){.sampler = "perf", .argv = (char *[]){NULL}});
    ck_assert_ptr_nonnull(writer);
}

static bool is_any(const char *name)
{
    return name != NULL;
}

static void read_last_stack(void)
{
    ck_assert_int_eq(recording_finish(writer), 0);
    ck_assert_int_eq(recording_open(&recording, folder), 0);
    ck_assert_int_eq(folder_move(folder, NULL, is_any), 0);
    recording_read_stack(&recording, recording.timeline.items[recording.timeline.count - 1].event, &stack);
}

START_TEST(sample_keeps_its_state_and_each_field_of_its_frames)
{
    start_writing();
    struct source_function parse = {"Orders.parse", "/app/orders.js",  "JavaScript", 12,
                                    ROLE_PLUMBING,  CERTAINTY_INFERRED};
    uint32_t number = recording_function(writer, &parse);
    ck_assert_uint_ne(recording_function(writer, &(struct source_function){.name = "Orders.parse"}), number);
    ck_assert_uint_eq(recording_function(writer, &parse), number);
    struct source_frame frames[] = {{0x1234, number, 14, "C2", EXECUTION_INLINED, false, false},
                                    {.address = 0x99, .is_plumbing = true}};
    recording_sample(writer, (struct sample_header){1, 5, 7, 7, SAMPLE_WAITING, true}, frames,
                     COUNT_OF(frames));
    read_last_stack();
    ck_assert(stack.weight == 5 && stack.state == SAMPLE_WAITING && stack.is_cut && stack.depth == 2);
    const struct source_frame *inner = stack.frames[0], *outer = stack.frames[1];
    ck_assert(inner->address == 0x1234 && inner->line == 14 && inner->execution == EXECUTION_INLINED);
    ck_assert_str_eq(inner->tier, "C2");
    ck_assert(outer->address == 0x99 && outer->function == FUNCTION_BY_ADDRESS && outer->is_plumbing);
    const struct source_function *function = &recording.functions.items[inner->function - 1];
    ck_assert_str_eq(function->name, parse.name);
    ck_assert_str_eq(function->file, parse.file);
    ck_assert_str_eq(function->language, parse.language);
    ck_assert(function->first_line == 12 && function->role == parse.role &&
              function->certainty == parse.certainty);
    recording_close(&recording);
}

/* There are more frames than the writer remembers. */
START_TEST(deep_stacks_are_cut_and_keep_their_frames_in_a_long_recording)
{
    enum { SAMPLES = 300, DEPTH = RECORDING_MAX_DEPTH + 1 };
    static struct source_frame frames[DEPTH];
    start_writing();
    for (uint64_t time = 1; time <= SAMPLES; time++) {
        for (size_t i = 0; i < DEPTH; i++)
            frames[i].address = i ? time * DEPTH + i : 1;
        recording_sample(writer, (struct sample_header){.time = time}, frames, DEPTH);
    }
    read_last_stack();
    ck_assert(stack.is_cut && stack.depth == RECORDING_MAX_DEPTH);
    for (size_t i = 0; i < stack.depth; i++)
        ck_assert_uint_eq(stack.frames[i]->address, frames[i].address);
    recording_close(&recording);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, sample_keeps_its_state_and_each_field_of_its_frames);
    tcase_add_test(tests, deep_stacks_are_cut_and_keep_their_frames_in_a_long_recording);
}
