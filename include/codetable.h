/* The table of live code: which function has which addresses since when. New code first waits here as a
 * load, with a copy of its bytes, so that better knowledge of the same code can replace it unwritten. */
#pragma once

#include "function.h"
#include "jitdump.h"
#include "rangemap.h"

enum namer { NAMED_BY_SCANNER, NAMED_BY_INFERENCE, NAMED_BY_RUNTIME, NAMED_BY_ADDRESS_HINT };

#define NO_FINGERPRINT UINT64_MAX

/* What few functions have. */
struct function_extras {
    struct ranges parts; /* of a body in several parts, once it was written */
    struct bytes rules;  /* CFI that a runtime gave */
};

/* Shared by its pieces and its loads. */
struct function {
    char *name;   /* from `namer`; NULL until the scanner has been asked */
    char *hinted; /* from a hint on its shape, which goes before `name`; or NULL */
    struct function_extras *extras;
    uint64_t fingerprint;
    uint32_t references;
    uint32_t checksum;          /* of its bytes when it was reported */
    uint32_t tag;               /* the tracker's, which tells it from others with its fingerprint; or 0 */
    uint8_t namer;              /* enum namer */
    uint8_t frame;              /* enum frame_kind, once it was written */
    uint8_t version;            /* counts changes of `hinted` */
    bool is_reported : 1;       /* its range is a runtime's or a hint's word, not the scanner's guess */
    bool has_foreign_stack : 1; /* it runs on a stack of the runtime's own, which no CFI leads out of */
};

/* Code that waits to be written. */
struct load {
    struct function *function;
    uint64_t stamp;
    uint64_t again;  /* if not 0, a later stamp at which a record that it replaces began */
    uint64_t serial; /* the order of arrival */
    uint64_t due;    /* 0 until codetable_take first sees it */
    const char *origin;
    uint64_t moved_index, moved_from; /* if not 0, this load has the same code, and a move will do */
    uint8_t moved_version;            /* unless the function has been renamed since this version */
    struct jitdump_line *lines;       /* one block with the files' names; addresses are offsets */
    size_t line_count, footprint;
    enum jitdump_role role; /* of the first part: JITDUMP_ENTRY or JITDUMP_ADDITION */
    size_t count;
    struct code parts[]; /* one that was replaced has the size 0 */
};

/* A stretch of live code. */
struct piece {
    struct function *function;
    struct load *load; /* NULL once it was written */
    uint64_t stamp;
    uint64_t index;  /* of a load in the dump that starts where the piece does, or 0 */
    uint32_t tail;   /* how far that load's unwind tables reach behind the piece */
    uint8_t role;    /* enum jitdump_role */
    uint8_t version; /* of the function, when the piece was written */
    bool has_tables; /* behind it or elsewhere: they hold for this address only */
};

struct loads VEC(struct load *);

/* A zeroed one is empty. */
struct codetable {
    struct rangemap pieces; /* to struct piece */
    struct loads waiting;
    size_t waiting_bytes;
    uint64_t serial;
    uint64_t erased_stamp; /* the latest that a piece had which codetable_erase removed */
    bool has_dead;         /* some code has gone, or younger code has taken its place */
};

/* Returns a function with one reference and a clean copy of `name`, or NULL when memory is short. With a
 * NULL or blank `name` it is the scanner's to name. */
struct function *function_new(enum namer namer, const char *name);
struct function *function_hold(struct function *function);
void function_release(struct function *function);

/* Makes them if need be. Returns NULL when memory is short. */
struct function_extras *function_extras(struct function *function);

/* Copies `body`, and leaves the bytes of a part that has none for the caller to fill. Holds `function`.
 * Returns NULL when memory is short. */
struct load *load_new(struct function *function, struct body body, enum jitdump_role role, uint64_t stamp);
void load_free(struct load *load);

/* Takes over `load`, and gives its addresses to its function. Older code there keeps its time. Code with
 * the same stamp or a later one is taken for the same bytes: what of it still waits is never written.
 * Returns 0 or -ENOMEM. */
int codetable_add(struct codetable *table, struct load *load);

/* Removes the pieces in `range`. Their loads still wait. */
void codetable_erase(struct codetable *table, struct range range);

/* Moves the loads that are due at `now`, or stamped before `stamp`, to `out`, oldest code first. A load is
 * due `delay` after the first call that saw it, and takes along those that are half due. Returns when
 * the next is due, or NEVER. The caller frees each, after codetable_written. */
uint64_t codetable_take(struct codetable *table, uint64_t now, uint64_t delay, uint64_t stamp,
                        struct loads *out);

/* Notes that `part` of a load that was taken is in the files. Of `written`, the members count that are
 * about the dump. */
void codetable_written(struct codetable *table, const struct load *load, struct range part,
                       struct piece written);

void codetable_free(struct codetable *table);

/* The piece that has exactly `range`, or NULL. */
struct piece *codetable_exact(const struct codetable *table, struct range range);
