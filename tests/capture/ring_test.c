#include "capture/ring.h"
#include "tests/support/unit.h"

#include <pthread.h>
#include <sched.h>

enum { PRODUCERS = 3, EACH = 3000 };

static void *produce(void *argument)
{
    uint64_t producer = (uintptr_t)argument, seed = producer + 1;
    for (uint64_t serial = 0; serial < EACH; serial++) {
        struct event event = {.caller = producer, .stamp = serial, .size = 1 + unit_random(&seed) % 9000},
                     *slot;
        while (!(slot = ring_reserve(&event)))
            sched_yield();
        memset(event_payload(slot), (uint8_t)serial, event.size);
        ring_commit(slot);
    }
    return NULL;
}

START_TEST(events_of_each_producer_arrive_whole_and_in_order)
{
    pthread_t threads[PRODUCERS];
    uint64_t expected[PRODUCERS] = {0}, wrong = 0;
    for (uintptr_t i = 0; i < PRODUCERS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, produce, (void *)i), 0);
    for (int left = PRODUCERS * EACH; left > 0; left--) {
        const struct event *event;
        while (!(event = ring_first()))
            sched_yield();
        const uint8_t *payload = event_payload(event), serial = event->stamp;
        wrong += event->stamp != expected[event->caller]++ || payload[0] != serial ||
                 payload[event->size - 1] != serial;
        ring_pop();
    }
    for (int i = 0; i < PRODUCERS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(ring_used(), 0);
}

START_TEST(waiting_change_threatens_only_its_range)
{
    struct event *unfinished = ring_reserve(&(struct event){.kind = EVENT_SYMBOL});
    uint64_t ticket = ring_commit(ring_reserve(&(struct event){.kind = EVENT_GONE, .range = {100, 200}}));
    ck_assert_int_eq(ring_threat((struct range){199, 300}), THREAT_LATER);
    ck_assert_int_eq(ring_threat((struct range){200, 300}), THREAT_NONE);
    ck_assert(!ring_wait(ticket, 0));
    ring_commit(unfinished);
    while (ring_first())
        ring_pop();
    ck_assert(ring_wait(ticket, 0));
    ck_assert_int_eq(ring_threat((struct range){199, 300}), THREAT_NONE);
}

START_TEST(fork_child_drops_all_from_an_unfinished_slot_on)
{
    struct event event = {.kind = EVENT_NOTHING};
    ring_commit(ring_reserve(&event));
    ring_reserve(&event);
    ring_commit(ring_reserve(&event));
    ring_forked();
    ring_commit(ring_reserve(&event));
    ring_reserve(&event); /* where the third was */
    int count = 0;
    for (; ring_first(); ring_pop())
        count++;
    ck_assert_int_eq(count, 2);
}

static void open_ring(void)
{
    ck_assert(ring_open());
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, open_ring, NULL);
    tcase_add_test(tests, events_of_each_producer_arrive_whole_and_in_order);
    tcase_add_test(tests, waiting_change_threatens_only_its_range);
    tcase_add_test(tests, fork_child_drops_all_from_an_unfinished_slot_on);
}
