#include "capture/ring.h"
#include "tests/support/unit.h"

#include <pthread.h>
#include <sched.h>

enum { PRODUCERS = 3, EACH = 3000 };

static struct ring ring;

static void *produce(void *argument)
{
    uint64_t producer = (uintptr_t)argument, seed = producer + 1;
    for (uint64_t serial = 0; serial < EACH; serial++) {
        struct event event = {.caller = producer, .stamp = serial, .size = 1 + unit_random(&seed) % 9000},
                     *slot;
        while (!(slot = ring_reserve(&ring, &event)))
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
        struct event event;
        while (!ring_first(&ring, NEVER, &event))
            sched_yield();
        const uint8_t *payload = event.payload, serial = event.stamp;
        wrong += event.stamp != expected[event.caller]++ || payload[0] != serial ||
                 payload[event.size - 1] != serial;
        ring_pop(&ring);
    }
    for (int i = 0; i < PRODUCERS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(ring_used(&ring), 0);
}

START_TEST(waiting_change_threatens_only_its_range)
{
    struct event *unfinished = ring_reserve(&ring, &(struct event){.kind = EVENT_SYMBOL});
    uint64_t ticket =
        ring_commit(ring_reserve(&ring, &(struct event){.kind = EVENT_GONE, .range = {100, 200}}));
    ck_assert_int_eq(ring_threat(&ring, (struct range){199, 300}), THREAT_LATER);
    ck_assert_int_eq(ring_threat(&ring, (struct range){200, 300}), THREAT_NONE);
    ck_assert(!ring_wait(&ring, ticket, 0));
    ring_commit(unfinished);
    while (ring_first(&ring, NEVER, &(struct event){0}))
        ring_pop(&ring);
    ck_assert(ring_wait(&ring, ticket, 0));
    ck_assert_int_eq(ring_threat(&ring, (struct range){199, 300}), THREAT_NONE);
}

START_TEST(fork_child_drops_all_from_an_unfinished_slot_on)
{
    struct event event = {.kind = EVENT_NOTHING};
    ring_commit(ring_reserve(&ring, &event));
    ring_reserve(&ring, &event);
    ring_commit(ring_reserve(&ring, &event));
    ring_forked(&ring);
    ring_commit(ring_reserve(&ring, &event));
    ring_reserve(&ring, &event); /* where the third was */
    int count = 0;
    for (; ring_first(&ring, NEVER, &(struct event){0}); ring_pop(&ring))
        count++;
    ck_assert_int_eq(count, 2);
}

START_TEST(slot_that_a_host_has_spoilt_stays_inside_the_ring)
{
    struct event *slot = ring_reserve(&ring, &(struct event){.range = {200, 100}, .size = 8}), event;
    ring_commit(slot);
    slot->size = ((struct ring_slot *)ring.slots)->size = UINT64_MAX;
    ring.head = UINT64_MAX;
    ck_assert(ring_first(&ring, NEVER, &event));
    ck_assert_uint_eq(event.size, RING_MAX_PAYLOAD);
    ck_assert_uint_eq(range_size(event.range), 0);
    ck_assert_int_eq(ring_threat(&ring, (struct range){0, 1}), THREAT_TORN);
}

static void open_ring(void)
{
    memset(&ring, 0, sizeof ring);
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, open_ring, NULL);
    tcase_add_test(tests, events_of_each_producer_arrive_whole_and_in_order);
    tcase_add_test(tests, slot_that_a_host_has_spoilt_stays_inside_the_ring);
    tcase_add_test(tests, waiting_change_threatens_only_its_range);
    tcase_add_test(tests, fork_child_drops_all_from_an_unfinished_slot_on);
}
