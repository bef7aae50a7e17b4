#include "capture/capture.h"
#include "capture/packed_symbol.h"
#include "jitdump.h"
#include "os/file.h"
#include "tests/support/fake_process.h"
#include "tests/support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A process with its engine. */
struct watched {
    struct fake_process process;
    struct ring ring;
    struct capture *capture;
    struct next_scan next;
    struct bytes dump;
};

static struct watched parent, child;
static char folder[32];
static struct settings chosen;

static void handle(struct watched *watched, struct event event)
{
    event.stamp = watched->process.now;
    capture_handle(watched->capture, &event);
}

static void open_engine(struct watched *watched, bool defers)
{
    watched->capture =
        capture_open(&(struct capture_setup){&watched->process.target, &watched->ring, &chosen,
                                             .started = watched->process.now, .defers = defers});
    watched->next = (struct next_scan){0, 0};
}

static void start(bool defers)
{
    fake_process_init(&parent.process, FAKE_PID);
    open_engine(&parent, defers);
    handle(&parent, (struct event){EVENT_MAPPED, PROT_READ | PROT_WRITE | PROT_EXEC,
                                   MAP_PRIVATE | MAP_ANONYMOUS, .range = FAKE_RANGE});
}

static void pass(struct watched *watched, uint64_t time)
{
    uint64_t end = watched->process.now + time;
    while (watched->next.latest <= end) {
        watched->process.now = MAX(watched->process.now, watched->next.latest);
        watched->next = capture_step(watched->capture);
    }
    watched->process.now = end;
}

/* A function that returns `result`. Gives its size. */
static size_t compile(struct watched *watched, uint64_t offset, uint8_t result)
{
#ifdef __aarch64__
    const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0x52800000 | result << 5, 0xa8c17bfd, 0xd65f03c0};
#else
    const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xb8, result, 0, 0, 0, 0x5d, 0xc3};
#endif
    fake_process_write(&watched->process, offset, code, sizeof code);
    return sizeof code;
}

static void report(struct watched *watched, uint64_t offset, size_t size, const char *name)
{
    uint64_t packed[64];
    struct reported_symbol symbol = {{FAKE_BASE + offset, FAKE_BASE + offset + size}, .name = name};
    size_t packed_size = symbol_fit(&symbol, sizeof packed);
    symbol_pack(&symbol, packed);
    handle(watched, (struct event){EVENT_SYMBOL, .size = packed_size, .payload = packed});
}

static const char *dump_path(const struct watched *watched)
{
    static char path[64];
    snprintf(path, sizeof path, "%s/jit-%d.dump", folder, watched->process.target.pid);
    return path;
}

/* The last load at `offset` that is on disk. Its name is NULL if there is none. */
static struct jitdump_record load_at(struct watched *watched, uint64_t offset)
{
    struct jitdump_record found = {0}, record;
    watched->dump.count = 0;
    file_slurp(dump_path(watched), &watched->dump);
    for (long at = JITDUMP_HEADER_SIZE, size; at < (long)watched->dump.count; at += size) {
        size = jitdump_read_record(watched->dump.items + at, watched->dump.count - at, &record);
        ck_assert_int_gt(size, 0);
        if (record.kind == JITDUMP_LOAD && record.load.code.address == FAKE_BASE + offset)
            found = record;
    }
    return found;
}

/* After pauses of any length. */
START_TEST(code_is_on_disk_within_250_ms_and_stamped_before_it_was_written)
{
    start(false);
    pass(&parent, (UINT64_C(1) << _i) * MILLISECOND);
    uint64_t written = parent.process.now;
    compile(&parent, 0, 1);
    pass(&parent, 250 * MILLISECOND);
    ck_assert_ptr_nonnull(load_at(&parent, 0).load.name);
    ck_assert_uint_le(load_at(&parent, 0).stamp, written);
}

START_TEST(reported_name_replaces_the_scanners)
{
    start(false);
    size_t size = compile(&parent, 0, 1);
    pass(&parent, SECOND);
    uint64_t stamp = load_at(&parent, 0).stamp;
    report(&parent, 0, size, "Orders.parse");
    pass(&parent, SECOND);
    ck_assert_str_eq(load_at(&parent, 0).load.name, "Orders.parse");
    ck_assert_uint_eq(load_at(&parent, 0).stamp, stamp);
}

/* What the hooks post around a compilation into the first page of W^X memory. */
static void open_page(void)
{
    handle(&parent,
           (struct event){EVENT_PROTECTED, PROT_READ | PROT_WRITE, .saved = true, .range = FAKE_RANGE});
}

static void close_page(void)
{
    handle(&parent, (struct event){EVENT_PROTECTED, PROT_READ | PROT_EXEC, .range = FAKE_RANGE});
}

static void copy_page(void)
{
    handle(&parent, (struct event){EVENT_COPY, .range = {FAKE_BASE, FAKE_BASE + FAKE_PAGE}, .size = FAKE_PAGE,
                                   .payload = parent.process.memory});
}

/* The second flip of three leaves the page suspect, as does a scan that had to put it off. */
START_TEST(code_behind_a_flip_takes_none_of_the_time_of_the_code_that_it_replaces)
{
    start(false);
    open_page();
    compile(&parent, 0, 1);
    close_page();
    copy_page();
    open_page();
    close_page();
    uint64_t first_ran_until = parent.process.now += 20 * MILLISECOND;
    open_page();
    compile(&parent, 0, 2);
    close_page();
    copy_page();
    capture_last_scan(parent.capture, false);
    ck_assert_uint_eq(load_at(&parent, 0).stamp, first_ran_until);
}

START_TEST(code_that_came_in_bulk_is_read_only_where_it_is_wanted)
{
    enum { WANTED = 500 * FAKE_PAGE };
    start(true);
    uint64_t loaded = parent.process.now;
    for (unsigned page = 0; page < FAKE_PAGES; page++)
        compile(&parent, page * FAKE_PAGE, page);
    pass(&parent, SECOND);
    capture_last_scan(parent.capture, false);
    ck_assert(capture_has_deferred(parent.capture));
    ck_assert_uint_eq(parent.process.bytes_read, 0);

    capture_want(parent.capture, FAKE_BASE + WANTED);
    capture_last_scan(parent.capture, false);
    ck_assert_ptr_nonnull(load_at(&parent, WANTED).load.name);
    ck_assert_uint_le(load_at(&parent, WANTED).stamp, loaded);
    ck_assert_ptr_null(load_at(&parent, 0).load.name);
}

START_TEST(mapped_image_is_read_only_around_what_is_wanted)
{
    fake_process_init(&parent.process, FAKE_PID);
    parent.process.path = "/lisp.core";
    parent.process.target.hides_unused_pages = true;
    for (unsigned end = 0; end < FAKE_PAGES * FAKE_PAGE;)
        end += end + 32 < FAKE_PAGES * FAKE_PAGE ? compile(&parent, end, end) : 32;
    memset(parent.process.resident + 1, false, FAKE_PAGES - 1);
    open_engine(&parent, true);
    handle(&parent, (struct event){EVENT_MAPPED, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE,
                                   .range = FAKE_RANGE});
    pass(&parent, SECOND);
    ck_assert_uint_lt(parent.process.bytes_read, FAKE_PAGE);

    capture_want(parent.capture, FAKE_BASE);
    pass(&parent, SECOND);
    capture_last_scan(parent.capture, false);
    ck_assert_ptr_nonnull(load_at(&parent, 0).load.name);
    ck_assert_uint_lt(parent.process.bytes_read, FAKE_PAGES * FAKE_PAGE / 16);
}

static void fork_process(void)
{
    child.process = parent.process;
    child.process.target.pid = child.process.target.own_pid = FAKE_PID + 1;
    open_engine(&child, false);
}

START_TEST(fork_child_writes_only_its_own_code)
{
    start(false);
    report(&parent, 0, compile(&parent, 0, 1), "warmed");
    pass(&parent, SECOND);
    fork_process();
    capture_inherit(child.capture, parent.capture);
    compile(&child, 64, 2);
    pass(&child, SECOND);
    ck_assert_ptr_nonnull(load_at(&child, 64).load.name);
    ck_assert_ptr_null(load_at(&child, 0).load.name);
}

/* Both go on from one state, so they may well compile the same. */
START_TEST(code_of_the_parent_from_after_the_fork_is_the_childs_only_if_it_has_the_bytes)
{
    start(false);
    pass(&parent, SECOND);
    fork_process();
    pass(&parent, SECOND);
    report(&parent, 0, compile(&parent, 0, 1), "in_both");
    report(&parent, 64, compile(&parent, 64, 2), "in_parent");
    capture_last_scan(parent.capture, false);
    compile(&child, 0, 1);
    compile(&child, 64, 3);
    capture_inherit(child.capture, parent.capture);
    pass(&child, SECOND);
    ck_assert_str_eq(load_at(&child, 0).load.name, "in_both");
    ck_assert_mem_eq(load_at(&child, 64).load.name, "jit_", 4);
}

START_TEST(stopped_engine_leaves_its_dump_as_it_is)
{
    start(false);
    compile(&parent, 0, 1);
    capture_last_scan(parent.capture, false);
    capture_stop(parent.capture);
    report(&parent, 64, compile(&parent, 64, 2), "late");
    capture_last_scan(parent.capture, true);
    ck_assert_ptr_nonnull(load_at(&parent, 0).load.name);
    ck_assert_ptr_null(load_at(&parent, 64).load.name);
}

START_TEST(spoilt_symbol_is_refused_or_lies_inside_its_payload)
{
    uint64_t seed = 5, packed[32];
    const char *end = (const char *)(packed + COUNT_OF(packed) - 1);
    unsigned taken = 0;
    for (int round = 0; round < 20000; round++) {
        struct reported_symbol symbol = {
            {64, 72}, "name", .code = (const uint8_t *)"12345678", .files = "a", .files_size = 2};
        memset(packed, 0, sizeof packed);
        symbol_pack(&symbol, packed);
        uint64_t at = unit_random(&seed) % sizeof symbol;
        ((uint8_t *)packed)[at] = unit_random(&seed);
        if (!symbol_unpack(packed, end - (const char *)packed, &symbol))
            continue;
        taken++;
        ck_assert((const char *)(symbol.lines + symbol.line_count) <= symbol.files &&
                  symbol.files + symbol.files_size <= end);
        ck_assert(!symbol.code || (const char *)symbol.code + range_size(symbol.range) <= end);
    }
    ck_assert_uint_gt(taken, 0);
}

static void make_folder(void)
{
    strcpy(folder, "/tmp/jitspy-capture.XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    chosen = (struct settings){.output = OUTPUT_JITDUMP,
                               .unwind = UNWIND_OFF,
                               .max_output = 1 << 30,
                               .names = "",
                               .dir = folder,
                               .recorder = folder,
                               .hints = "",
                               .cwd = ""};
}

static void remove_folder(void)
{
    unlink(dump_path(&parent));
    unlink(dump_path(&child));
    rmdir(folder);
    capture_close(parent.capture);
    capture_close(child.capture);
    parent.capture = child.capture = NULL;
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, make_folder, remove_folder);
    tcase_add_loop_test(tests, code_is_on_disk_within_250_ms_and_stamped_before_it_was_written, 0, 14);
    tcase_add_test(tests, reported_name_replaces_the_scanners);
    tcase_add_test(tests, code_behind_a_flip_takes_none_of_the_time_of_the_code_that_it_replaces);
    tcase_add_test(tests, code_that_came_in_bulk_is_read_only_where_it_is_wanted);
    tcase_add_test(tests, mapped_image_is_read_only_around_what_is_wanted);
    tcase_add_test(tests, fork_child_writes_only_its_own_code);
    tcase_add_test(tests, code_of_the_parent_from_after_the_fork_is_the_childs_only_if_it_has_the_bytes);
    tcase_add_test(tests, stopped_engine_leaves_its_dump_as_it_is);
    tcase_add_test(tests, spoilt_symbol_is_refused_or_lies_inside_its_payload);
}
