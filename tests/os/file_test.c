#include "os/file.h"
#include "os/safe_read.h"
#include "os/sys.h"
#include "tests/support/unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static char path[] = "/tmp/jitspy-file-test-XXXXXX";
static int interruptions;

long sys_fault(long number)
{
    return number == SYS_pwrite64 && interruptions-- > 0 ? -EINTR : 0;
}

static struct file *open_scratch(void)
{
    struct file *file;
    close(mkstemp(path));
    ck_assert_int_eq(file_open(&file, path, O_RDWR), 0);
    return file;
}

static void assert_holds(struct file *file, const char *text)
{
    struct bytes found = {0};
    ck_assert_int_eq(file_slurp(path, &found), 0);
    ck_assert_str_eq((char *)found.items, text);
    vec_free(&found);
    file_close(file);
    unlink(path);
}

START_TEST(write_survives_interruptions)
{
    struct file *file = open_scratch();
    interruptions = 3;
    ck_assert_int_eq(file_write(file, 0, "whole", 5), 0);
    assert_holds(file, "whole");
}

START_TEST(descriptor_that_the_host_replaced_is_left_to_it)
{
    struct file *file = open_scratch();
    int fd = file_fd(file), hosts = memfd_create("host", 0);
    ck_assert_int_gt(fd, 100);
    dup2(hosts, fd);
    ck_assert_int_eq(file_write(file, 0, "ours", 4), 0);
    assert_holds(file, "ours");
    ck_assert_int_eq(lseek(fd, 0, SEEK_END), 0);
}

START_TEST(other_file_at_our_path_is_not_reopened)
{
    struct file *file = open_scratch();
    int keeps_inode = open(path, O_RDONLY);
    files_release();
    unlink(path);
    close(open(path, O_CREAT | O_WRONLY, 0600));
    ck_assert_int_eq(file_write(file, 0, "ours", 4), -ESTALE);
    assert_holds(file, "");
    close(keeps_inode);
}

START_TEST(size_limit_is_an_error_and_no_signal)
{
    struct file *file = open_scratch();
    struct rlimit old, low;
    getrlimit(RLIMIT_FSIZE, &old);
    low = (struct rlimit){3, old.rlim_max};
    setrlimit(RLIMIT_FSIZE, &low);
    int error = file_write(file, 0, "four", 4);
    setrlimit(RLIMIT_FSIZE, &old);
    ck_assert_int_eq(error, -EFBIG);
    assert_holds(file, "");
}

START_TEST(safe_read_stops_at_a_hole)
{
    size_t page = sys_page_size();
    char *memory = sys_map(2 * page), copy[8];
    memcpy(memory + page - 4, "end", 4);
    sys_unmap(memory + page, page);
    ck_assert_int_eq(safe_read_prepare(), 0);
    ck_assert_uint_eq(safe_read((uintptr_t)memory + page - 4, copy, sizeof copy), 4);
    ck_assert_str_eq(copy, "end");
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, write_survives_interruptions);
    tcase_add_test(tests, descriptor_that_the_host_replaced_is_left_to_it);
    tcase_add_test(tests, other_file_at_our_path_is_not_reopened);
    tcase_add_test(tests, size_limit_is_an_error_and_no_signal);
    tcase_add_test(tests, safe_read_stops_at_a_hole);
}
