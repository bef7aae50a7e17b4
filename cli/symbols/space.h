/* What a process has at each address, at the moment that the replay of a recording has reached. After a fork
 * both processes share one space, until either changes it. */
#pragma once

#include "cli/symbols/native.h"
#include "rangemap.h"

/* A mapping of a file, or a copy of a generated routine. */
struct occupant {
    uint64_t time;
    uint64_t base; /* the address of the file's or the routine's first byte */
    struct native_object *object;
    struct routine *routine;
};

struct space {
    struct rangemap files, generated; /* to a const struct occupant */
    unsigned users;
    uint32_t version; /* unique among spaces, and new with each change to `files` */
};

struct space *space_create(void);
struct space *space_share(struct space *space);

/* Gives it a new version. */
void space_renew(struct space *space);

/* Accepts NULL. */
void space_release(struct space *space);

/* Both take over the caller's share of `space`, and return the changed one. `occupant` must outlive it.
 * space_map takes NULL for memory that no file backs. */
struct space *space_map(struct space *space, struct range range, const struct occupant *occupant);
struct space *space_place(struct space *space, const struct occupant *occupant);

const struct occupant *space_file_at(const struct space *space, uint64_t address);
const struct occupant *space_generated_at(const struct space *space, uint64_t address);
