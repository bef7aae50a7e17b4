/* The hint files that --hints names. One with %p in its path is read for each process, and holds for it
 * alone. */
#pragma once

#include "cli/intern.h"
#include "cli/options.h"
#include "hint_policy.h"
#include "rangemap.h"

struct address_line {
    struct range range;
    char *name;
    uint32_t earlier; /* the last line before it with its start, plus 1 */
};

/* Unlike the library, a view keeps the address lines that later ones cover. */
struct hint_set {
    struct hints *shapes;
    struct address_lines VEC(struct address_line) lines;
    struct rangemap covering; /* to the last line's number */
    struct hashmap by_start;  /* to the last line's number, plus 1 */
};

struct given_hints {
    const struct texts *paths;
    bool by_process;
    struct intern pids;
    struct hint_tables VEC(struct hint_set *) tables;
    struct hint_set *common;
};

/* `paths` may be NULL. Says what is wrong with each bad line. Returns 0, or a negative errno after saying
 * which file cannot be read. */
int given_hints_open(struct given_hints *files, const struct texts *paths);
void given_hints_close(struct given_hints *files);

/* In these three, a process's own files go before the common ones. The last line that covers `address`, or
 * NULL. */
const struct address_line *given_hints_at(struct given_hints *files, uint32_t pid, uint64_t address);

/* Fills `lines`, which is empty, in their order. */
void given_hints_starting_at(struct given_hints *files, uint32_t pid, uint64_t address,
                             struct address_users *lines);

/* As hints_match. */
struct hint_match given_hints_match(struct given_hints *files, uint32_t pid, uint64_t fingerprint,
                                    struct code entry);

static inline bool given_hints_any(const struct given_hints *files)
{
    return files->common != NULL;
}
