/* Whatever a rolling recording drops, the samples from its cutoff on keep their names. */
#include "cli/profile/profile.h"
#include "cli/recording/dump_gaps.h"
#include "cli/recording/excerpt.h"
#include "cli/recording/folder.h"
#include "cli/recording/segments.h"
#include "cli/recording/writer.h"
#include "tests/support/unit.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIDS = 5, SLOTS = 6, SLOT = 1 << 13, STEPS = 900, SEGMENT_STEPS = 100 };
enum { CODE = 0x100000, FILES = 0x900000 };

struct made_process {
    uint64_t end; /* NEVER while it runs */
    struct bytes dump;
    uint64_t index_at[SLOTS]; /* of its own loads, or 0 */
};

static struct {
    char folder[32];
    struct recording_writer *writer;
    uint64_t random, now, cutoff, indices;
    struct made_process processes[PIDS + 1];
} world;

static uint64_t choose(uint64_t count)
{
    return unit_random(&world.random) % count;
}

static void add_code(uint32_t pid, const char *name)
{
    struct made_process *process = &world.processes[pid];
    size_t from = choose(SLOTS), to = choose(SLOTS);
    uint64_t index = process->index_at[from], address = CODE + to * SLOT;
    if (index && !choose(3)) {
        struct jitdump_move move = {pid, pid, index, CODE + from * SLOT, address, SLOT};
        must(jitdump_put_move(&process->dump, world.now, &move));
    } else {
        index = ++world.indices * JITDUMP_ROLES;
        must(jitdump_put_debug(&process->dump, world.now, address, &(struct jitdump_line){address, 1, name},
                               1));
        struct jitdump_load load = {pid, pid, index, name, {address, NULL, SLOT}};
        must(jitdump_put_load(&process->dump, world.now, &load));
    }
    process->index_at[to] = index;
}

static void add_sample(uint32_t pid)
{
    struct source_function source = {.name = choose(2) ? "even" : "odd", .first_line = choose(50)};
    struct source_frame frames[] = {{.address = CODE + choose(SLOTS) * SLOT + 8},
                                    {.address = FILES + choose(SLOTS) * SLOT + 8},
                                    {.function = recording_function(world.writer, &source)}};
    struct sample_header header = {.time = world.now, .weight = 1, .pid = pid, .tid = pid};
    recording_sample(world.writer, header, frames, COUNT_OF(frames));
}

static void start_anew(uint32_t pid)
{
    world.processes[pid].end = NEVER;
    memset(world.processes[pid].index_at, 0, sizeof world.processes[pid].index_at);
}

static void take_step(void)
{
    uint32_t pid = 1 + choose(PIDS), parent = 1 + choose(PIDS);
    uint64_t dice = choose(100), start = FILES + choose(SLOTS) * SLOT;
    char name[32];
    snprintf(name, sizeof name, "/n%" PRIu64, ++world.now);
    if (world.processes[pid].end != NEVER) {
        if (dice < 10 && world.processes[parent].end == NEVER) {
            recording_fork(world.writer, world.now, pid, parent);
            start_anew(pid);
        }
    } else if (dice < 2 && pid > 1) {
        world.processes[pid].end = world.now;
    } else if (dice < 3) {
        recording_exec(world.writer, world.now, pid);
        recording_thread(world.writer, world.now, pid, pid, name);
        start_anew(pid);
    } else if (dice < 6) {
        recording_thread(world.writer, world.now, pid, pid, name);
    } else if (dice < 16) {
        recording_mapping(world.writer, world.now, pid, (struct range){start, start + (1 + choose(2)) * SLOT},
                          0, name, 0);
    } else if (dice < 45) {
        add_code(pid, name);
    } else {
        add_sample(pid);
    }
}

static void make_world(uint64_t seed)
{
    memset(&world, 0, sizeof world);
    strcpy(world.folder, "/tmp/jitspy-test.XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(world.folder));
    world.writer = recording_create(world.folder,
                                    &(struct recording_setup){.sampler = "perf", .argv = (char *[]){NULL}});
    world.random = seed + 1;
    world.now = monotonic_now();
    world.cutoff = world.now + STEPS / 2 + choose(STEPS / 3);
    start_anew(1);
    for (uint32_t pid = 1; pid <= PIDS; pid++)
        must(jitdump_put_header(&world.processes[pid].dump,
                                &(struct jitdump_header){.pid = pid, .ours = true}));
    for (int step = 0; step < STEPS; step++) {
        if (step % SEGMENT_STEPS == 0)
            recording_roll(world.writer, world.now + 1);
        take_step();
    }
    recording_flush(world.writer);
    for (uint32_t pid = 1; pid <= PIDS; pid++) {
        char *path = format_text("%s/jit-%u.dump", recording_jit_folder(world.writer), pid);
        ck_assert_int_eq(
            contents_save(path, world.processes[pid].dump.items, world.processes[pid].dump.count), 0);
        vec_free(&world.processes[pid].dump);
        free(path);
    }
}

/* All that a view could show of the samples from `since` on. */
static char *describe(uint64_t since)
{
    struct profile profile = {0};
    struct bytes text = {0};
    ck_assert_int_eq(recording_open_since(&profile.recording, world.folder, since), 0);
    ck_assert_int_eq(profile_build(&profile, &(struct profile_request){0}), 0);
    vec_each (sample, &profile.samples) {
        struct call_stack stack = profile_stack(&profile, sample->stack);
        must(bytes_printf(&text, "\n%" PRIu64 " %s", sample->time,
                          profile_thread_name(&profile, sample->thread)));
        for (size_t i = 0; i < stack.depth; i++) {
            const struct profile_function *function =
                profile_function(&profile, stack_function(&profile, stack, i));
            must(bytes_printf(&text, " %s %s:%u", function->name, function->file, function->first_line));
        }
    }
    profile_close(&profile);
    ck_assert_ptr_nonnull(text.items);
    return (char *)text.items;
}

static bool had_ended(void *context, uint32_t pid, uint32_t tid)
{
    (void)context, (void)tid;
    return world.processes[pid].end <= world.cutoff;
}

static void drop_old(void)
{
    struct recording recording;
    struct history history = {.cutoff = world.cutoff, .had_ended = had_ended};
    ck_assert_int_eq(recording_open_since(&recording, world.folder, NEVER), 0);
    history_prune(&history, &recording.timeline);
    ck_assert(recording_drop_before(world.writer, world.cutoff, &history.events));
    vec_each (dump, &recording.jit_files) {
        uint32_t pid;
        uint64_t kept;
        ck_assert(path_to_pid(dump->path, "jit-", ".dump", &pid));
        const struct stamps *forks = hashmap_pointer(&history.forks, pid);
        ck_assert_int_eq(dump_drop_old_code(dump, world.cutoff, forks ?: &(struct stamps){0}, &kept), 0);
    }
    history_free(&history);
    recording_close(&recording);
}

static long blocks_of_first_dump(void)
{
    struct stat status;
    char *path = format_text("%s/" RECORDING_JIT "/jit-1.dump", world.folder);
    ck_assert_int_eq(stat(path, &status), 0);
    free(path);
    return status.st_blocks;
}

static void expect_description(const char *expected)
{
    char *found = describe(0);
    size_t same = 0;
    while (found[same] && found[same] == expected[same])
        same++;
    same -= MIN(same, 40);
    ck_assert_msg(strcmp(found, expected) == 0, "'%.99s' in place of '%.99s'", found + same, expected + same);
    free(found);
}

static void remove_world(void)
{
    ck_assert_int_eq(recording_move(world.folder, NULL), 0);
    ck_assert_int_eq(rmdir(world.folder), 0);
}

START_TEST(samples_after_the_cutoff_keep_their_names)
{
    make_world(_i);
    uint64_t size = recording_size(world.writer);
    long blocks = blocks_of_first_dump();
    char *expected = describe(world.cutoff);
    world.cutoff -= STEPS / 4;
    drop_old();
    world.cutoff += STEPS / 4;
    drop_old();
    ck_assert_uint_lt(recording_size(world.writer), size);
    ck_assert_int_lt(blocks_of_first_dump(), blocks);
    expect_description(expected);
    ck_assert_int_eq(recording_finish(world.writer), 0);
    recording_cut(world.folder, (struct range){0, NEVER});
    ck_assert_uint_eq(segments_list(world.folder).count, 0);
    expect_description(expected);
    free(expected);
    remove_world();
}

START_TEST(samples_behind_a_missing_segment_are_left_out)
{
    make_world(1);
    ck_assert_int_eq(recording_finish(world.writer), 0);
    char *whole = describe(0);
    struct segments segments = segments_list(world.folder);
    char *path = segment_path(world.folder, segments.items[3].start);
    ck_assert_int_eq(unlink(path), 0);
    say_nothing(true);
    char *rest = describe(0);
    ck_assert_uint_lt(strlen(rest), strlen(whole) / 2);
    ck_assert_uint_eq(strtoul(rest, NULL, 10), strtoul(whole, NULL, 10));
    free(rest);
    free(whole);
    free(path);
    vec_free(&segments);
    remove_world();
}

START_TEST(function_that_is_not_kept_is_forgotten)
{
    make_world(1);
    struct source_function one = {.name = "one"}, other = {.name = "other"};
    uint32_t kept = recording_function(world.writer, &one),
             dropped = recording_function(world.writer, &other);
    struct hashmap numbers = {0};
    must_have(hashmap_add(&numbers, kept));
    recording_keep_functions(world.writer, &numbers);
    ck_assert_uint_eq(recording_function(world.writer, &one), kept);
    ck_assert_uint_gt(recording_function(world.writer, &other), dropped);
    hashmap_free(&numbers);
    ck_assert_int_eq(recording_finish(world.writer), 0);
    remove_world();
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, samples_after_the_cutoff_keep_their_names, 0, 20);
    tcase_add_test(tests, samples_behind_a_missing_segment_are_left_out);
    tcase_add_test(tests, function_that_is_not_kept_is_forgotten);
}
