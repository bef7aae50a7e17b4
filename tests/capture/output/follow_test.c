#include "capture/output/follow.h"
#include "tests/support/unit.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char path[64];
static struct follow follow;

static void begin(void)
{
    snprintf(path, sizeof path, "/tmp/jitspy-follow.%d", getpid());
    ck_assert_int_eq(follow_open(&follow, path, 0), 0);
}

static void end(void)
{
    follow_close(&follow);
    remove(path);
}

static void put(const char *mode, const char *text)
{
    FILE *file = fopen(path, mode);
    ck_assert(file && fputs(text, file) >= 0 && !fclose(file));
}

static void expect(const char *text, bool restarted)
{
    while (follow_read(&follow) > 0)
        continue;
    ck_assert_uint_eq(follow.unread.count, strlen(text));
    ck_assert_mem_eq(follow.unread.items, text, strlen(text));
    ck_assert(follow.restarted == restarted);
    follow_consume(&follow, follow.unread.count);
    follow.restarted = false;
}

START_TEST(file_may_come_late_and_grow)
{
    ck_assert_int_eq(follow_read(&follow), -ENOENT);
    put("w", "one\n");
    expect("one\n", false);
    put("a", "two\n");
    expect("two\n", false);
}

START_TEST(file_that_was_rewritten_is_read_from_its_start)
{
    put("w", "one\n");
    expect("one\n", false);
    put("w", "a longer one\n");
    expect("a longer one\n", true);
    put("w", "short\n");
    expect("short\n", true);
}

START_TEST(fifo_is_refused_without_waiting)
{
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    ck_assert_int_eq(follow_read(&follow), -ESPIPE);
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_test(tests, file_may_come_late_and_grow);
    tcase_add_test(tests, file_that_was_rewritten_is_read_from_its_start);
    tcase_add_test(tests, fifo_is_refused_without_waiting);
}
