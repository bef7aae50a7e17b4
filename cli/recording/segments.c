/* A segment's name is its start. */
#include "cli/recording/segments.h"

#include "cli/recording/format.h"
#include "cli/terminal.h"

#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>

#define SUFFIX ".events"

bool is_segment_name(const char *name)
{
    size_t digits = strspn(name, "0123456789");
    return digits && strcmp(name + digits, SUFFIX) == 0;
}

char *segment_path(const char *folder, uint64_t start)
{
    return format_text("%s/" RECORDING_SEGMENTS "/%" PRIu64 SUFFIX, folder, start);
}

struct segments segments_list(const char *folder)
{
    struct segments segments = {0};
    char *path = format_text("%s/" RECORDING_SEGMENTS, folder);
    DIR *files = opendir(path);
    free(path);
    if (!files)
        return segments;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(files));)
        if (is_segment_name(entry->d_name) && fstatat(dirfd(files), entry->d_name, &status, 0) == 0)
            must(vec_push(&segments, (struct segment){strtoull(entry->d_name, NULL, 10), status.st_size}));
    closedir(files);
    vec_sort(&segments, compare_leading_u64);
    return segments;
}
