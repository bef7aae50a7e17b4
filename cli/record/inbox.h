/* The recorder's side of the sample ring. */
#pragma once

#include "cli/record/collector.h"

struct inbox;

/* Returns 0, or a negative errno value if there can be no ring here. */
int inbox_check(void);

/* Before the command is started, since it sets a variable for it. With `beside_perf`, only the threads that
 * perf cannot serve use it. Returns NULL and sets errno. */
struct inbox *inbox_open(uint64_t period, bool beside_perf);
struct sample_ring *inbox_ring(const struct inbox *inbox);
int inbox_descriptor(const struct inbox *inbox);

/* The longest that a drain may wait. */
uint64_t inbox_interval(const struct inbox *inbox);
void inbox_drain(struct inbox *inbox, struct collector *collector);

/* Stops the hosts' sampling, says what was lost and why, and returns how many samples that was. */
uint64_t inbox_close(struct inbox *inbox);

/* A timer in a host gives no more than a sample for each tick of the kernel's clock. */
uint64_t tick_period(void);
