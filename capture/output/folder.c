/* perf inject fills the dump's folder with a file for each function, so by default that is a new one. */
#include "capture/output/folder.h"

#include "capture/output/owner.h"
#include "hash.h"
#include "os/settings.h"
#include "os/sys.h"

#include <fcntl.h>
#include <unistd.h>

enum { NAME_ATTEMPTS = 16 };

int folder_resolve(const struct settings *chosen, struct bytes *out, struct text path)
{
    bool relative = path.size && path.at[0] != '/' && chosen->cwd[0];
    return bytes_printf(out, "%s%s%.*s", relative ? chosen->cwd : "", relative ? "/" : "", (int)path.size,
                        path.at);
}

/* As mkdir -p. */
static int make_path(char *path)
{
    int error = sys(SYS_mkdirat, AT_FDCWD, path, 0755);
    for (char *slash = path; error == -ENOENT && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        int parent = sys(SYS_mkdirat, AT_FDCWD, path, 0755);
        *slash = '/';
        if (parent && parent != -EEXIST)
            return parent;
        if (!strchr(slash + 1, '/'))
            error = sys(SYS_mkdirat, AT_FDCWD, path, 0755);
    }
    return error == -EEXIST ? 0 : error;
}

int folder_make_inside(struct bytes *folder)
{
    size_t outer = folder->count;
    int error = -EEXIST;
    for (int attempt = 0; attempt < NAME_ATTEMPTS && error == -EEXIST; attempt++) {
        const uint64_t seed[] = {sys_now(), sys_pid(), (uintptr_t)folder, attempt};
        folder->count = outer;
        error = bytes_printf(folder, "/jitspy.%06x", (unsigned)hash_bytes(seed, sizeof seed) & 0xffffff);
        if (!error)
            error = sys(SYS_mkdirat, AT_FDCWD, folder->items, 0700);
    }
    if (error)
        folder->items[folder->count = outer] = '\0';
    return error;
}

static int make_below(const struct settings *chosen, struct bytes *folder, const char *base,
                      const char *below)
{
    folder->count = 0;
    if (folder_resolve(chosen, folder, text_of(base)) || bytes_printf(folder, "%s", below))
        return -ENOMEM;
    return make_path((char *)folder->items);
}

/* A home that is read-only or missing is common in CI, and /tmp/.debug may be another user's. */
static int make_default(const struct settings *chosen, struct bytes *folder)
{
    const char *const usual = "/.debug/jit";
    const char *const places[][2] = {
        {chosen->jitdumpdir, usual}, {chosen->home, usual}, {"/tmp", usual}, {"/tmp", ""}};
    int error = 0;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!places[i][0][0])
            continue;
        if (!(error = make_below(chosen, folder, places[i][0], places[i][1])))
            error = folder_make_inside(folder);
        if (!error || places[i][0] == chosen->jitdumpdir)
            break;
    }
    return error;
}

int folder_make(struct file_owner *owner, struct bytes *folder)
{
    const struct settings *chosen = owner->settings;
    /* A recording that was deleted stays so. */
    if (chosen->recorder[0]) {
        folder->count = 0;
        return folder_resolve(chosen, folder, text_of(chosen->dir));
    }
    if (!chosen->dir[0] && folder->count && !sys(SYS_faccessat, AT_FDCWD, folder->items, W_OK | X_OK))
        return 0;
    int error = chosen->dir[0] ? make_below(chosen, folder, chosen->dir, "") : make_default(chosen, folder);
    if (error) {
        owner_warn(owner, folder->count ? (char *)folder->items : "the dump's folder", error);
        folder->count = 0;
    }
    return error;
}

static bool stat_folder(const char *path, const char *name, struct stat *status)
{
    char *folder = mem_copy(path, name - path + 1);
    bool found = folder && !sys(SYS_newfstatat, AT_FDCWD, folder, status, 0);
    mem_free(folder);
    return found;
}

bool folder_same_path(const char *first, const char *second)
{
    const char *name = strrchr(first, '/'), *other_name = strrchr(second, '/');
    if (!name || !other_name || strcmp(name, other_name) != 0)
        return false;
    struct stat a, b;
    return !strcmp(first, second) || (stat_folder(first, name, &a) && stat_folder(second, other_name, &b) &&
                                      a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}
