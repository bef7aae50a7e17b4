/* The library's life in one process, as the hooks see it: asleep until a sign of a JIT, then awake.
 * All of it is safe in a hook, unless stated. */
#pragma once

#include "basics.h"

/* Whether hooks have anything to do: we are awake, have not stood down, and this is no vfork child. */
bool life_is_awake(void);

/* Memory is about to get `prot`, which includes PROT_EXEC, at the request of `caller`. Wakes us, and
 * returns once perf's marker is in place. Returns false if the hook is to do nothing. */
bool life_code_comes(uint64_t caller, int prot);

/* After that call went through, and its event is posted. */
void life_code_came(uint64_t caller, int prot);

/* After an anonymous mapping with no access, if life_heeds_reservations: a runtime that only interprets maps
 * no code. */
void life_memory_reserved(uint64_t caller);
extern _Atomic bool life_heeds_reservations;

/* As life_wake, for a sign of generated code that is no mapping. */
bool life_code_is_told(void);
/* Looks for code that has come past the hooks. Not in a signal handler. */
void life_find_unhooked_code(void);

/* Wakes us without starting the worker. Returns life_is_awake(). */
bool life_wake(void);

/* The process is about to end, or to exec. The latter returns whether to call life_exec_failed. */
void life_exit(void);
bool life_exec(void);
void life_exec_failed(void);

/* The calling thread is about to end past libc, and the process with it if it is the last. */
void life_thread_exit(void);

/* Takes a last scan, ends the worker and does nothing from then on, until life_resume. Not in a signal
 * handler. */
void life_stand_down(void);
void life_resume(void);
