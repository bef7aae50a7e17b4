/* Rotates recordings file by file. */
#include "cli/recording/folder.h"

#include "cli/recording/reader.h"
#include "cli/recording/segments.h"
#include "cli/terminal.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The earlier recording waits here until the command has started, so that a mistyped one costs no older one.
 */
#define ASIDE "previous"

/* Marks NAME.old as ours while it has no manifest, so that the next recorder finishes what a kill cut short.
 */
#define ARRIVING ".jitspy-arriving"

static bool is_jit_file(const char *name)
{
    uint32_t pid;
    return path_to_pid(name, "jit-", ".dump", &pid) || path_to_pid(name, "perf-", ".map", &pid) ||
           path_to_pid(name, "perfinfo-", ".map", &pid) || strcmp(name, RECORDING_SOCKET) == 0;
}

/* The manifest goes last, so that what a kill leaves behind is still known for a recording. */
int recording_move(const char *from, const char *to)
{
    static const struct {
        const char *name;
        bool (*holds)(const char *name); /* for a folder */
    } members[] = {{RECORDING_JIT, is_jit_file}, {RECORDING_SEGMENTS, is_segment_name},
                   {RECORDING_SYMBOLS, NULL},    {RECORDING_DRAFT, NULL},
                   {RECORDING_EVENTS, NULL},     {RECORDING_MANIFEST, NULL}};
    int error = to && mkdir(to, 0700) != 0 && errno != EEXIST ? -errno : 0;
    for (size_t i = 0; !error && i < COUNT_OF(members); i++) {
        char *source = format_text("%s/%s", from, members[i].name);
        char *target = to ? format_text("%s/%s", to, members[i].name) : NULL;
        error = members[i].holds ? folder_move(source, target, members[i].holds) : file_move(source, target);
        free(source);
        free(target);
    }
    return error;
}

static bool has_member(const char *folder, const char *name)
{
    char *path = format_text("%s/%s", folder, name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

/* NAME.old, or if that is something of the user's, NAME.old.2 and so on. */
static char *free_old_name(const char *path)
{
    for (unsigned number = 1;; number++) {
        char *old = number == 1 ? format_text("%s.old", path) : format_text("%s.old.%u", path, number);
        struct stat status;
        if (lstat(old, &status) != 0 ||
            (S_ISDIR(status.st_mode) && (is_recording(old) || has_member(old, ARRIVING))))
            return old;
        free(old);
    }
}

/* The user's own files in `old` stay. */
static int replace_old(const char *aside, const char *old)
{
    if (access(old, F_OK) != 0)
        return file_move(aside, old);
    char *mark = format_text("%s/" ARRIVING, old);
    int error = has_member(old, ARRIVING) ? 0 : contents_save(mark, "", 0);
    if (!error && is_recording(old))
        error = recording_move(old, NULL);
    if (!error && !(error = recording_move(aside, old)))
        unlink(mark);
    free(mark);
    return error;
}

void recording_folder_keep(const struct recording_folder *folder)
{
    char *aside = format_text("%s/" ASIDE, folder->path), *old = free_old_name(folder->path);
    if (is_recording(aside)) {
        int error = replace_old(aside, old);
        if (error) {
            say("cannot move the earlier recording to %s: %s. It is in %s until the next", old,
                strerror(-error), aside);
        } else if (strcmp(strrchr(old, '.'), ".old") != 0) {
            say("%s.old is in the way, so the earlier recording is now %s", folder->name, old);
        }
        rmdir(aside);
    }
    free(old);
    free(aside);
}

static bool is_empty_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    int entries = 0;
    while (entries <= 2 && readdir(folder))
        entries++;
    closedir(folder);
    return entries <= 2;
}

static int set_aside(const struct recording_folder *folder, const char *aside)
{
    /* A recorder that was killed before its first event left nothing worth keeping. */
    if (is_recording(aside) && !has_member(folder->path, RECORDING_EVENTS) &&
        !has_member(folder->path, RECORDING_SEGMENTS))
        recording_move(folder->path, NULL);
    /* One is there already if the last recorder was killed as it started, or could not move it. */
    recording_folder_keep(folder);
    int error = is_recording(aside) ? recording_move(aside, NULL) : 0;
    if (!error && is_recording(folder->path))
        error = recording_move(folder->path, aside);
    if (error)
        say("cannot move the earlier recording in %s: %s", folder->name, strerror(-error));
    return error;
}

int recording_folder_open(struct recording_folder *folder, const char *name)
{
    size_t length = strlen(name);
    while (length > 1 && name[length - 1] == '/')
        length--;
    *folder = (struct recording_folder){must_have(strndup(name, length)), NULL, -1, mkdir(name, 0700) == 0};
    if ((!folder->is_new && errno != EEXIST) || !(folder->path = realpath(folder->name, NULL))) {
        int error = -errno;
        say("cannot create the recording %s: %s", folder->name, strerror(-error));
        return error;
    }
    char *aside = format_text("%s/" ASIDE, folder->path);
    int error = -EEXIST;
    folder->lock = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(folder->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        say("another 'jitspy record' is writing %s: choose another place with -o", folder->name);
    else if (!is_recording(folder->path) && !is_recording(aside) && !is_empty_folder(folder->path))
        say("%s exists and is not a recording: choose another place with -o", folder->name);
    else
        error = set_aside(folder, aside);
    free(aside);
    return error;
}

void recording_folder_restore(const struct recording_folder *folder)
{
    char *aside = format_text("%s/" ASIDE, folder->path);
    recording_move(folder->path, NULL);
    if (is_recording(aside) && recording_move(aside, folder->path) == 0)
        rmdir(aside);
    if (folder->is_new)
        rmdir(folder->path);
    free(aside);
}

void recording_folder_close(struct recording_folder *folder)
{
    /* A child that has been forked holds the lock too. */
    if (folder->lock >= 0) {
        flock(folder->lock, LOCK_UN);
        close(folder->lock);
    }
    free(folder->name);
    free(folder->path);
}
