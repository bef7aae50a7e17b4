/* A source of names: an adapter that asks one kind of runtime about its code and hands in claims.
 * names.c holds the table of them. Any function may be NULL. */
#pragma once

#include "preload/engine/claim.h"
#include "preload/settings.h"

struct source {
    enum names bit; /* the word of JITSPY_NAMES that turns it on */
    /* The host asked getenv for `name`, which is not set. Returns the answer, or NULL. It runs in
     * every process, maybe inside malloc: look at the name first. */
    const char *(*variable)(const char *name);
    /* On a host's thread, where malloc is safe: memory was made executable from a place that has not done
     * so before. The time to look for a runtime. */
    void (*maker_seen)(void);
    /* The same; after names_heed_every_mapping, from any place. */
    void (*code_mapped)(void);
    /* On the engine, in each look; `last` before exit or exec. */
    void (*poll)(uint64_t now, bool last);
    /* In a fork child. */
    void (*forked)(void);
};

extern const struct source v8_source, hotspot_source, gdb_source, intel_source, perfmap_source,
    jitdump_source, dotnet_source, python_source;

/* A longer stretch is an area that holds functions, such as QEMU's one symbol for its whole buffer. The
 * largest real one that we have seen is HotSpot's interpreter, at 0.1 MiB. */
enum { SOURCE_LARGEST_FUNCTION = 4 << 20 };

/* Whether a runtime's statement about `range` can be one about a function. */
static inline bool source_range_is_sane(struct range range)
{
    return range.start && range.start < range.end && range_size(range) <= SOURCE_LARGEST_FUNCTION;
}

/* A slot for `address` in a table of 2^`bits`. */
static inline size_t hash_address(uint64_t address, int bits)
{
    return address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

/* Whether the runtime tells us of all its code through callbacks, so that its own files would only repeat
 * that. */
enum telling { TELLING_NONE, TELLING_SOON, TELLING_NOW };
void names_set_telling(enum telling telling);
enum telling names_telling(void);

/* Telling that malloc is safe costs each hook microseconds, so it is done only if a source asks. */
void names_heed_every_mapping(void);

/* Whether code in `range` has made memory executable. */
bool names_have_maker_in(struct range range);

/* The host writes its perf map only because we switched that on. */
void host_map_set_caused(void);

/* Whether a loaded object exports this function. It takes the loader's lock, but no system call: a first
 * test, for `maker_seen`. */
bool names_host_has(const char *function);

/* The value that the user gave a variable, or NULL: getenv without our answers. */
char *variable_of_user(const char *name);

/* The first answer of a source's `variable`. */
const char *names_answer(const char *name);
