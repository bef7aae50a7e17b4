/* The memory that may hold generated code, and what is known about each stretch of it. */
#pragma once

#include "os/target.h"
#include "rangemap.h"

/* A region's state: its PROT_* bits, and these. */
enum {
    REGION_PROT = 7,
    REGION_SHARED = 1 << 3,      /* others can write it, which no page table of ours shows */
    REGION_FILE = 1 << 4,        /* it has contents that our page tables do not show until they are used */
    REGION_HIDING = 1 << 5,      /* perf inject keeps its mapping events, which hide earlier records */
    REGION_UNHOOKED = 1 << 6,    /* no hook has seen it, so it may change protection unseen */
    REGION_UNSEEN = 1 << 7,      /* it has become executable since the last scan */
    REGION_TRACKED = 1 << 8,     /* it is registered with our userfaultfd */
    REGION_UNTRACKABLE = 1 << 9, /* it could not be */
    REGION_SCRATCH = 1 << 10,    /* a runtime says that nothing runs in it */
    REGION_REPORTED = 1 << 11,   /* a runtime reports all that runs in it */
    REGION_IMAGE = 1 << 12,      /* a private mapping of a file that has a name */
    REGION_NONE = 1 << 13,       /* no region at all: the answer of regions_classify for other memory */
};

/* Starts zeroed. */
struct regions {
    struct rangemap state;
    struct rangemap since; /* a stamp: a page that turns up here was not there, or not executable, then */
    struct rangemap generators; /* the return address of the hook that first made it executable */
};

struct region {
    struct range range;
    unsigned state;
};

/* Takes the first region, clipped, off the front of `rest`. The table may change between calls. */
bool regions_next(const struct regions *regions, struct range *rest, struct region *region);

/* Takes the first stretch that is in no region off the front of `rest`. */
bool regions_next_gap(const struct regions *regions, struct range *rest, struct range *gap);

void regions_add(struct regions *regions, struct region region, uint64_t since, uint64_t generator);
void regions_free(struct regions *regions);
void regions_remove(struct regions *regions, struct range range);

/* Changes bits in the states of the regions in `range`. */
void regions_change(struct regions *regions, struct range range, unsigned clear, unsigned set);

uint64_t regions_since(const struct regions *regions, uint64_t address);
void regions_set_since(struct regions *regions, struct range range, uint64_t stamp);

/* The mapping that the kernel would make of `region` and its like neighbours. */
struct range regions_merged(const struct regions *regions, struct region region);

/* Whether a file of this name is mapped executable only for perf to notice it. */
bool regions_is_marker(const char *path);

/* The state that `mapping` has as a region, or REGION_NONE if it holds no generated code. */
unsigned regions_classify(struct target *target, struct mapping mapping);

/* Whether `mapping` is a thread's stack, which is executable in some programs. */
bool regions_is_stack(struct target *target, struct mapping mapping);
