/* The files of JITSPY_HINTS, followed as they grow, and the address hints that wait for their code. */
#pragma once

#include "hints.h"
#include "namemap.h"

struct hint_file;
struct output_state;

/* A stretch with address hints that may apply now. */
struct hint_check {
    struct range range;
    uint64_t since; /* when it was first tried, or 0 */
};

/* A zeroed one has no file. */
struct hint_files {
    struct hint_file_list VEC(struct hint_file *) files;
    struct hints *shapes; /* NULL until there is one */
    bool shapes_changed;
    bool may_fetch;           /* not when memory goes: the watcher is then at work, and cannot read for us */
    unsigned misses;          /* hints about unreadable memory */
    struct namemap addresses; /* that have named nothing yet */
    struct namemap orphans;   /* about code that is gone */
    struct hint_checks VEC(struct hint_check) checks;
};

/* Opens the files. In a fork child, those with %p in their path are other files now. */
void hint_files_start(struct output_state *output);

void hint_files_free(struct hint_files *hints);

/* Reads what is new, and applies address hints. Returns when to call again at the latest, or NEVER. */
uint64_t hint_files_poll(struct output_state *output, uint64_t now, bool final);

/* Warns of the files that never came. */
void hint_files_report_missing(struct hint_files *hints);

/* Keeps an address hint until it can be applied. `hosts_own` says that its file is for this process. Returns
 * 0 or -ENOMEM. */
int hint_files_take_address(struct output_state *output, const struct hint *hint, bool hosts_own);

/* Has the next poll try the address hints in `range`, where there is new code. */
void hint_files_check(struct hint_files *hints, struct range range);

/* Applies the address hints whose code is there. Returns as hint_files_poll does. */
uint64_t hint_files_apply(struct output_state *output, uint64_t now, bool final);
