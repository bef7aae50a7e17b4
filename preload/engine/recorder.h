/* The host's side of its link to `jitspy record`. All of it is safe in a hook, also before our constructor.
 */
#pragma once

#include "basics.h"

/* Where this process's engine runs. */
enum home {
    HOME_NOWHERE, /* the recording is over, or the answer is not known yet */
    HOME_HOST,
    HOME_RECORDER,
};

/* The first call greets the recorder, if there is one. */
enum home recorder_home(void);

/* In a fork child: greets it anew. */
void recorder_forked(bool inherits_code);
/* Says that a fork child may get another time namespace. */
void recorder_expect_new_clock(void);

/* Whether we run under a recorder that has finished its recording. It takes a system call. */
bool recorder_has_finished(void);

/* Our pid in the recorder's namespace, or 0 if the recorder is out of reach. */
uint32_t recorder_pid(void);
/* The built-in sampler's ring, as the recorder has handed it over, or NULL. */
void *recorder_sample_ring(size_t *size);
