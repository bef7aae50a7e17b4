/* The hint files that --hints names. One with %p in its path is read for each process, and holds for it
 * alone. */
#pragma once

#include "cli/intern.h"
#include "cli/options.h"
#include "hints.h"

struct hint_files {
    const struct texts *paths;
    bool by_process;
    struct intern pids;
    struct hint_tables VEC(struct hints *) tables;
    struct hints *common;
};

/* `paths` may be NULL. Says what is wrong with each bad line. Returns 0, or a negative errno after saying
 * which file cannot be read. */
int hint_files_open(struct hint_files *files, const struct texts *paths);
void hint_files_close(struct hint_files *files);

/* As hints_at and hints_match. A process's own files go before the common ones. */
const char *hint_files_at(struct hint_files *files, uint32_t pid, uint64_t address);
struct hint_match hint_files_match(struct hint_files *files, uint32_t pid, uint64_t fingerprint,
                                   struct code entry);

static inline bool hint_files_any(const struct hint_files *files)
{
    return files->common != NULL;
}
