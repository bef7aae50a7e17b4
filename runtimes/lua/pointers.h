/* Searches a thread's registers and C stack for what may be a pointer to a Lua state. LuaJIT uses it too. */
#pragma once

#include "runtimes/learn.h"
#include "sample_ring.h"

/* The registers that a call preserves, by DWARF number. */
#if defined(__x86_64__)
static const uint8_t preserved_registers[] = {3, 6, 12, 13, 14, 15};
#elif defined(__aarch64__)
static const uint8_t preserved_registers[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28};
#else
static const uint8_t preserved_registers[] = {REGISTER_FP};
#endif

struct pointer_search {
    uint64_t slot;   /* where the last pointer lay on the stack; 0 for a register */
    uint64_t end;    /* of the stack that is searched */
    bool is_bounded; /* for the caller: it has set `end` for good */

    size_t registers_seen;
    struct walk_words stack;
};

/* Starts with the registers. It ends a little way up the stack, so that a thread with no Lua pays little. */
struct pointer_search pointer_search(struct walk *walk);

/* Goes on as far beyond `address`. */
void pointer_search_extend(struct pointer_search *search, uint64_t address);

bool pointer_search_next(struct pointer_search *search, uint64_t *pointer);
