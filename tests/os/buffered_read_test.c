#include "os/buffered_read.h"
#include "tests/support/fake_process.h"
#include "tests/support/unit.h"

static struct fake_process fake;
static struct read_buffer buffer;

START_TEST(any_stretch_reads_as_it_is_up_to_a_page_that_cannot_be_read)
{
    enum { SIZE = 16 * FAKE_PAGE };
    fake_process_init(&fake, FAKE_PID);
    uint8_t *memory = fake.memory + sizeof fake.memory - SIZE, copy[64];
    uint64_t seed = 1;
    for (size_t i = 0; i < SIZE; i++)
        memory[i] = unit_random(&seed);
    for (size_t offset = 0; offset < SIZE + sizeof copy; offset += 1 + unit_random(&seed) % sizeof copy) {
        size_t got = buffered_read(&buffer, &fake.target, FAKE_RANGE.end - SIZE + offset, copy, sizeof copy);
        ck_assert_uint_eq(got, MIN(SIZE - MIN(offset, SIZE), sizeof copy));
        ck_assert(!got || !memcmp(copy, memory + offset, got));
    }
}

START_TEST(change_shows_after_a_millisecond)
{
    uint8_t copy;
    fake_process_init(&fake, FAKE_PID);
    buffered_read(&buffer, &fake.target, FAKE_BASE, &copy, 1);
    fake.memory[0] = 2;
    for (int expected = 0; expected <= 2; expected += 2, fake.now += MILLISECOND) {
        ck_assert_uint_eq(buffered_read(&buffer, &fake.target, FAKE_BASE, &copy, 1), 1);
        ck_assert_uint_eq(copy, expected);
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, any_stretch_reads_as_it_is_up_to_a_page_that_cannot_be_read);
    tcase_add_test(tests, change_shows_after_a_millisecond);
}
