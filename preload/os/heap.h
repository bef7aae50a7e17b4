/* The library's own heap, behind mem.h. Only the engine uses it, so it has no lock. */
#pragma once

/* Starts afresh, in a fork child that caught the parent's engine at work. */
void heap_abandon(void);
