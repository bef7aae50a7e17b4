/* By the time that we wait at exit, the host has freed what its other threads use, and counts on being gone
 * before they run again. Ruby's M:N scheduler does, and so does C++ with static objects. A thread that
 * crashes because we gave it the time is held, so that the process ends with the status that it chose. */
#pragma once

/* Around the wait, on the thread that ends the process. */
void exit_guard_begin(void);
void exit_guard_end(void);
