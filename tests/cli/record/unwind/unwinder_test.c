/* Walks stacks through the code of dumps that the tests write, with a runtime of their own. */
#include "cli/record/unwind/unwinder.h"
#include "cli/terminal.h"
#include "jitdump.h"
#include "os/machine.h"
#include "tests/support/unit.h"

#include <unistd.h>

enum { STACK = 0x70000, CODE = 0x400000, CODE_SIZE = 64, PARENT = 1, CHILD = 2, GRANDCHILD = 3 };

static char folder[] = "/tmp/jitspy-test.XXXXXX";
static struct recording_writer *writer;
static struct unwound_stack stack;

/* Its notes are letters. It claims the function "inliner", and says that one function is inlined there. */
static struct bytes notes;

static void *attach_toy(struct recorded_process *process)
{
    return process;
}

static void take_note(void *state, uint64_t stamp, const uint8_t *bytes, size_t size)
{
    (void)stamp;
    must(bytes_printf(&notes, "%.*s%s", (int)size, bytes, process_code_at(state, CODE) ? "+" : "-"));
}

static enum frame_step decode_toy(void *state, struct machine_frame *frame)
{
    (void)state;
    if (!frame->code || strcmp(frame->code->name, "inliner") != 0)
        return STEP_PASS;
    frame_emit(frame, (struct source_frame){.function = 1, .execution = EXECUTION_INLINED});
    frame_emit(frame, (struct source_frame){.function = 2, .execution = EXECUTION_COMPILED});
    return STEP_DEFAULT;
}

RUNTIME_FRAMES(toy, .name = "toy", .attach = attach_toy, .note = take_note, .frame = decode_toy);

static void set_up(void)
{
    strcpy(folder, "/tmp/jitspy-test.XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    writer = recording_create(folder, &(struct recording_setup){"perf", 1, (char *[]){"test", NULL}});
}

static char *dump_path(uint32_t pid)
{
    return format_text("%s/jit-%u.dump", recording_jit_folder(writer), pid);
}

static void tear_down(void)
{
    for (uint32_t pid = PARENT; pid <= GRANDCHILD; pid++) {
        char *path = dump_path(pid);
        unlink(path);
        free(path);
    }
    recording_discard(writer);
    rmdir(folder);
    vec_free(&notes);
}

/* Appends a function at CODE whose bytes tell no rules, or else a note. */
static void tell(uint32_t pid, uint64_t stamp, const char *name, const char *note)
{
    static uint64_t index;
    char *path = dump_path(pid);
    struct bytes out = {0};
    if (access(path, F_OK) != 0)
        jitdump_put_header(&out, &(struct jitdump_header){HOST_MACHINE, pid, .ours = true});
    index += JITDUMP_ROLES;
    if (name)
        jitdump_put_load(
            &out, stamp,
            &(struct jitdump_load){pid, pid, index + JITDUMP_ADDITION, name, {CODE, NULL, CODE_SIZE}});
    else
        jitdump_put_note(&out, stamp, &(struct jitdump_note){"toy", (const uint8_t *)note, strlen(note)});
    FILE *file = fopen(path, "a");
    ck_assert(file && fwrite(out.items, out.count, 1, file) == 1 && fclose(file) == 0);
    vec_free(&out);
    free(path);
}

static void walk_words(const char *name, const uint64_t *words, size_t count)
{
    tell(PARENT, 0, name, NULL);
    struct recorded_process *process = process_open(writer, NULL, PARENT, 0);
    struct thread_sample sample = {
        .stamp = SECOND,
        .registers = {[REGISTER_PC] = CODE, [REGISTER_SP] = STACK, [REGISTER_FP] = STACK},
        .stack = {STACK, (const uint8_t *)words, count * sizeof *words}};
    unwind_sample(process, &sample, &stack);
    process_close(process);
}

/* Walks three frame records, the second of which is given. */
static size_t walk_records(uint64_t link, uint64_t address)
{
    uint64_t words[] = {STACK + 16, CODE + 1, link, address, 0, CODE + 3};
    walk_words("plain", words, COUNT_OF(words));
    for (size_t i = 0; i < stack.count; i++)
        ck_assert_uint_eq(stack.frames[i].address, CODE + i);
    return stack.count;
}

START_TEST(frame_pointers_are_followed_while_they_are_believable)
{
    ck_assert_uint_eq(walk_records(STACK + 32, CODE + 2), 4);
    ck_assert_uint_eq(walk_records(STACK + 32, 0x1234), 2);   /* no code */
    ck_assert_uint_eq(walk_records(STACK, CODE + 2), 3);      /* a loop */
    ck_assert_uint_eq(walk_records(STACK + 40, CODE + 2), 3); /* past the copy */
    ck_assert(stack.is_truncated && !stack.is_complete);
}

START_TEST(deep_stack_keeps_its_inner_frames_and_is_marked)
{
    static uint64_t words[4 * DEEPEST_STACK];
    for (size_t i = 0; i < COUNT_OF(words); i += 2) {
        words[i] = STACK + (i + 2) * sizeof *words;
        words[i + 1] = CODE + 1;
    }
    walk_words("inliner", words, COUNT_OF(words));
    ck_assert(stack.count == DEEPEST_STACK && stack.is_truncated);
    ck_assert(stack.frames[2].function == 1 && stack.frames[3].function == 2);
    ck_assert(stack.frames[2].address == CODE + 1 && stack.frames[3].address == CODE + 1);
    ck_assert(stack.stack_pointers[2] == STACK + 16 && stack.stack_pointers[3] == STACK + 16);
}

START_TEST(any_stack_is_walked_to_an_end)
{
    uint64_t seed = 1, words[64];
    for (int round = 0; round < 200; round++) {
        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] =
                (i % 2 ? CODE : STACK) + unit_random(&seed) % (i % 2 ? 2 * CODE_SIZE : 80) * (i % 2 ? 1 : 8);
        walk_words("plain", words, COUNT_OF(words));
        for (size_t i = 1; i < stack.count; i++) {
            ck_assert_uint_gt(stack.stack_pointers[i], stack.stack_pointers[i - 1]);
            ck_assert_uint_lt(stack.frames[i].address - 1 - CODE, CODE_SIZE);
        }
    }
}

START_TEST(notes_come_in_order_of_time_among_the_code)
{
    tell(PARENT, 3 * SECOND, NULL, "c");
    tell(PARENT, 1 * SECOND, NULL, "a");
    tell(PARENT, 2 * SECOND, "plain", NULL);
    tell(PARENT, 5 * SECOND, NULL, "d");
    tell(PARENT, 1 * SECOND, NULL, "b");
    struct recorded_process *process = process_open(writer, NULL, PARENT, 0);
    process_advance(process, 4 * SECOND);
    ck_assert_str_eq((char *)notes.items, "a-b-c+");
    process_close(process);
}

START_TEST(runtime_that_is_turned_off_is_not_attached)
{
    struct recorded_process *process = process_open(writer, NULL, PARENT, 0);
    setenv("JITSPY_NAMES", "scan", true);
    ck_assert_uint_eq(process_advance(process, SECOND)->count, 0);
    unsetenv("JITSPY_NAMES");
    process_close(process);
}

static const char *name_at(struct recorded_process *process, uint64_t stamp)
{
    process_advance(process, stamp);
    const struct generated_function *code = process_code_at(process, CODE);
    return code ? code->name : "";
}

START_TEST(exec_forgets_code_and_notes)
{
    tell(PARENT, SECOND, "old", NULL);
    tell(PARENT, SECOND, NULL, "a");
    struct recorded_process *process = process_open(writer, NULL, PARENT, 2 * SECOND);
    ck_assert_str_eq(name_at(process, 3 * SECOND), "");
    ck_assert_uint_eq(notes.count, 0);
    process_close(process);
}

START_TEST(descendants_keep_the_code_as_it_was_at_the_fork)
{
    struct recorded_process *parent = process_open(writer, NULL, PARENT, 0);
    struct recorded_process *child = process_fork(parent, CHILD, 2 * SECOND);
    struct recorded_process *grandchild = process_fork(child, GRANDCHILD, 4 * SECOND);
    tell(PARENT, SECOND, "inherited", NULL);
    tell(PARENT, 3 * SECOND, "parent's", NULL);
    tell(CHILD, 6 * SECOND, "child's", NULL);
    ck_assert_str_eq(name_at(parent, 5 * SECOND), "parent's");
    process_close(parent);
    ck_assert_str_eq(name_at(child, 5 * SECOND), "inherited");
    ck_assert_str_eq(name_at(child, 7 * SECOND), "child's");
    process_close(child);
    ck_assert_str_eq(name_at(grandchild, 8 * SECOND), "inherited");
    process_close(grandchild);
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, frame_pointers_are_followed_while_they_are_believable);
    tcase_add_test(tests, deep_stack_keeps_its_inner_frames_and_is_marked);
    tcase_add_test(tests, any_stack_is_walked_to_an_end);
    tcase_add_test(tests, notes_come_in_order_of_time_among_the_code);
    tcase_add_test(tests, runtime_that_is_turned_off_is_not_attached);
    tcase_add_test(tests, exec_forgets_code_and_notes);
    tcase_add_test(tests, descendants_keep_the_code_as_it_was_at_the_fork);
}
