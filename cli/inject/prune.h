/* A jitdump, less the records that no sample would resolve to. */
#pragma once

#include "timeline.h"

/* An address that perf may look up, and when. */
struct sampled_address {
    uint64_t stamp, address;
};

struct sampled_addresses VEC(struct sampled_address);

struct pruned_dump {
    const uint8_t *bytes;
    size_t size;
    struct code_timeline timeline;
    bool *kept; /* for each placement, once chosen */
};

/* Reads as far as perf would. Returns 0, or -EBADMSG if this is no jitdump that we know. */
int pruned_dump_parse(struct pruned_dump *dump, const uint8_t *bytes, size_t size);
void pruned_dump_free(struct pruned_dump *dump);

/* Keeps the code that holds an address at its time. `addresses` is in order of time, or NULL to keep all. */
void pruned_dump_choose(struct pruned_dump *dump, const struct sampled_addresses *addresses);

/* Appends a dump of what is kept, as written by `pid`. Returns how many functions it has. */
size_t pruned_dump_write(const struct pruned_dump *dump, uint32_t pid, struct bytes *out);
