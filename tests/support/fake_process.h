/* A target with one stretch of executable memory, and a clock that only the test moves. */
#pragma once

#include "os/target.h"

#include <sys/mman.h>

enum { FAKE_PAGE = 4096, FAKE_PAGES = 1024, FAKE_PID = 0x7ffffff0 /* above any real one */ };
#define FAKE_BASE UINT64_C(0x100000000000)
#define FAKE_RANGE ((struct range){FAKE_BASE, FAKE_BASE + FAKE_PAGES * FAKE_PAGE})

struct fake_process {
    struct target target;
    uint64_t now;
    bool is_mapped;
    const char *path; /* of the file behind the memory, or NULL */
    size_t bytes_read;
    bool resident[FAKE_PAGES];
    uint8_t memory[FAKE_PAGES * FAKE_PAGE];
};

static inline size_t fake_process_read(struct target *target, uint64_t address, void *out, size_t size)
{
    struct fake_process *fake = (struct fake_process *)target;
    if (!fake->is_mapped || !range_holds(FAKE_RANGE, address))
        return 0;
    size = MIN(size, FAKE_RANGE.end - address);
    memcpy(out, fake->memory + (address - FAKE_BASE), size);
    fake->bytes_read += size;
    return size;
}

static inline int fake_process_agree(struct target *target)
{
    (void)target;
    return 0;
}

static inline bool fake_process_find_mapping(struct target *target, uint64_t address, int prot,
                                             struct mapping *mapping)
{
    (void)prot;
    const struct fake_process *fake = (struct fake_process *)target;
    *mapping = (struct mapping){FAKE_RANGE, PROT_READ | PROT_WRITE | PROT_EXEC, .path = fake->path ?: ""};
    return fake->is_mapped && address < FAKE_RANGE.end;
}

/* The process is always busy, and the engine takes no time. */
static inline uint64_t fake_process_clock(struct target *target, enum target_clock clock)
{
    return clock == TARGET_OWN_TIME ? 0 : ((struct fake_process *)target)->now;
}

static inline int fake_process_resident(struct target *target, struct range range, page_visitor *visit,
                                        void *context)
{
    for (uint64_t page = range.start; page < range.end; page += FAKE_PAGE)
        if (((struct fake_process *)target)->resident[(page - FAKE_BASE) / FAKE_PAGE])
            visit(context, (struct range){page, page + FAKE_PAGE});
    return 0;
}

static inline int fake_process_set_tracking(struct target *target, bool on)
{
    (void)target;
    return on ? -ENOSYS : 0;
}

static inline void fake_process_init(struct fake_process *fake, int pid)
{
    static const struct target_calls calls = {.read = fake_process_read,
                                              .refresh_mappings = fake_process_agree,
                                              .find_mapping = fake_process_find_mapping,
                                              .clock = fake_process_clock,
                                              .prepare = fake_process_agree,
                                              .resident = fake_process_resident,
                                              .set_tracking = fake_process_set_tracking};
    memset(fake, 0, sizeof *fake);
    fake->target = (struct target){&calls, pid, pid, .proc = "/proc/self"};
    fake->now = SECOND;
    fake->is_mapped = true;
}

static inline void fake_process_write(struct fake_process *fake, uint64_t offset, const void *bytes,
                                      size_t size)
{
    memcpy(fake->memory + offset, bytes, size);
    for (uint64_t page = offset / FAKE_PAGE; page * FAKE_PAGE < offset + size; page++)
        fake->resident[page] = true;
}
