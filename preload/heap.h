/* The library's own heap, behind mem.h. Only the engine uses it, so it has no lock. */
#pragma once

/* Starts afresh, in a fork child that caught the parent's engine at work. */
void heap_abandon(void);

/* Gives back the large blocks that are kept for the next burst of work. */
void heap_trim(void);
