/* Takes both samplers' notes in any order, holds them until the code that they concern has reached its dump,
 * and then unwinds the samples into the recording. */
#pragma once

#include "cli/record/hosts.h"
#include "cli/record/note.h"
#include "cli/recording/writer.h"

/* New code is in its dump within 250 ms, and a new library in the list that a host sends within 350. */
#define COLLECTOR_HOLD (450 * MILLISECOND)

struct collector;

/* Once the recording takes `limit` bytes, later samples are left out. With `follows_tasks`, the sampler tells
 * of each fork, exec, exit and mapping; without, the hosts' news and snapshots do. `hosts` may be NULL. */
struct collector *collector_open(struct recording_writer *writer, struct hosts *hosts, uint64_t limit,
                                 bool follows_tasks);

/* Copies `note` and its `size` bytes. Sets `order` itself. */
void collector_post(struct collector *collector, const struct note *note, const void *bytes);

/* For these two, all notes from before the stamp `now` have been posted. The first does what must be done
 * before a waiting host goes on. The second records the notes that are old enough, or all for NEVER. */
void collector_hear(struct collector *collector, const struct host_news *news, uint64_t now);
void collector_work(struct collector *collector, uint64_t now);

/* Returns the CPU time that was recorded. */
uint64_t collector_close(struct collector *collector);
