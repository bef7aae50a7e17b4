/* Which addresses of a perf.data count, and at which times. */
#include "cli/inject/addresses.h"
#include "tests/support/unit.h"

#define HEADER(type, words) ((uint64_t)(type) | (uint64_t)(words) * sizeof(uint64_t) << 48)
#define DEFERRED ((uint64_t)-640)
#define KERNEL UINT64_C(0xffffffff81000000)

enum { TASK = 7, CALLCHAIN_DEFERRED = 22, COOKIE = 0x51, CALLER = 0x1010, ELSEWHERE = 0x9000 };

START_TEST(deferred_call_chain_counts_at_its_samples_time_and_its_own)
{
    static const uint64_t records[] = {
        HEADER(PERF_RECORD_SAMPLE, 8),
        KERNEL,
        TASK,
        100,
        3,
        KERNEL,
        DEFERRED,
        COOKIE, /* ip, task, time, chain */
        HEADER(PERF_RECORD_SAMPLE, 8),
        KERNEL,
        TASK,
        150,
        3,
        KERNEL,
        DEFERRED,
        COOKIE + 1, /* whose rest was lost */
        HEADER(CALLCHAIN_DEFERRED, 7),
        COOKIE,
        2,
        ELSEWHERE,
        CALLER,
        TASK,
        200,
    };
    struct perf_data data = {.bytes = (const uint8_t *)records,
                             .size = sizeof records,
                             .records = {0, sizeof records},
                             .time_offset = 3 * sizeof *records};
    struct rangemap code = {0};
    ck_assert_int_eq(rangemap_insert(&code, (struct range_entry){.range = {0x1000, 0x2000}}), 0);
    struct sampled_addresses found = {0};
    addresses_find(&data, &code, &found);
    ck_assert_uint_eq(found.count, 2);
    ck_assert_mem_eq(found.items, ((struct sampled_address[]){{100, CALLER}, {200, CALLER}}),
                     2 * sizeof *found.items);
    vec_free(&found);
    rangemap_free(&code);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, deferred_call_chain_counts_at_its_samples_time_and_its_own);
}
