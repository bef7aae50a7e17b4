/* A process, as code that must work on any of them sees it: this one, another one, or a fake in a unit test.
 */
#pragma once

#include "os/maps.h"

struct target;

typedef void page_visitor(void *context, struct range pages);

enum target_clock {
    TARGET_NOW,      /* a stamp */
    TARGET_CPU_TIME, /* of the process; 0 if it cannot be read */
    TARGET_OWN_TIME, /* the CPU time of the calling thread */
};

/* Only `read` is in every target: one for a signal handler has no other. */
struct target_calls {
    /* Copies up to the first page that cannot be read, and returns how many bytes that was. */
    size_t (*read)(struct target *target, uint64_t address, void *out, size_t size);
    /* Makes the answers about mappings at least as new as this call. Returns 0, or why there will be none. */
    int (*refresh_mappings)(struct target *target);
    /* Finds the first mapping that ends after `address` and has all bits of `prot`. Its path is valid until
     * the next call. */
    bool (*find_mapping)(struct target *target, uint64_t address, int prot, struct mapping *mapping);
    void (*close)(struct target *target);

    uint64_t (*clock)(struct target *target, enum target_clock clock);
    /* Opens what is needed to read, and again what was lost. Returns 0, or why there is no way to read:
     * -ESRCH once the process has ended or called exec. */
    int (*prepare)(struct target *target);
    /* How many page faults the process has had, or a negative errno value. Each write to an armed page is
     * one. */
    long (*faults)(struct target *target);
    /* These are as os/page_query.h has them. */
    int (*resident)(struct target *target, struct range range, page_visitor *visit, void *context);
    int (*set_tracking)(struct target *target, bool on);
    int (*track)(struct target *target, struct range range, bool on);
    int (*written)(struct target *target, struct range range, bool arm, page_visitor *visit, void *context);
};

struct target {
    const struct target_calls *calls;
    int pid;     /* as perf and the recorder see it */
    int own_pid; /* in its own pid namespace */
    uint32_t uid;
    bool is_self;
    bool hides_unused_pages; /* a file's pages count as resident only once the process has used them */
    uint64_t first_object;   /* the head of the loader's list, or 0 */
    uint64_t main_stack;     /* an address in the main thread's stack, or 0 */
    char proc[32];           /* a path to its folder in /proc */
};

/* What a process opens of itself, so that another may watch it. */
enum target_file { TARGET_PROC, TARGET_MEMORY, TARGET_MAPS, TARGET_PAGEMAP, TARGET_USERFAULTS, TARGET_FILES };

/* Returns a descriptor for that file of the calling process, or a negative errno value. Safe in a hook. */
int target_open_own_file(enum target_file file);

/* The calling process. Returns NULL when memory is short. In a fork child, call target_forked. */
struct target *target_open_self(void);
void target_forked(struct target *self);

/* Another process. Takes over `descriptors`, and tries to open those that are negative. Returns NULL, and
 * sets errno, if its memory cannot be read. */
struct target *target_adopt(int pid, const int descriptors[TARGET_FILES]);
/* A second view of the memory and mappings of `other`, which came from target_adopt, for another thread. */
struct target *target_duplicate(const struct target *other);

/* Appends what to put before an absolute path of the process's, so that it leads to the same file here:
 * nothing, unless it has another root or mount namespace. Returns 0 or -ENOMEM. */
int target_root(const struct target *target, struct bytes *out);

/* Another process, which we have the right to read. Returns NULL, and sets errno, if it cannot be opened. */
struct target *target_open_process(int pid);

static inline size_t target_read(struct target *target, uint64_t address, void *out, size_t size)
{
    return target->calls->read(target, address, out, size);
}

static inline bool target_read_all(struct target *target, uint64_t address, void *out, size_t size)
{
    return target_read(target, address, out, size) == size;
}

/* The value at `address`, or 0 if it cannot be read. */
#define target_get(target, type, address)                                                                    \
    ({                                                                                                       \
        type got_;                                                                                           \
        target_read_all(target, address, &got_, sizeof got_) ? got_ : (type)0;                               \
    })

static inline int target_refresh_mappings(struct target *target)
{
    return target->calls->refresh_mappings(target);
}

static inline bool target_find_mapping(struct target *target, uint64_t address, int prot,
                                       struct mapping *mapping)
{
    return target->calls->find_mapping(target, address, prot, mapping);
}

static inline uint64_t target_clock(struct target *target, enum target_clock clock)
{
    return target->calls->clock(target, clock);
}

static inline uint64_t target_now(struct target *target)
{
    return target_clock(target, TARGET_NOW);
}

/* Accepts NULL. */
static inline void target_close(struct target *target)
{
    if (target)
        target->calls->close(target);
}
