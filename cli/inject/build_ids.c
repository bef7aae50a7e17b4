/* Mixes the hash of a whole file, its symbol included, into its build id. */
#include "cli/inject/build_ids.h"

#include "cli/files.h"
#include "cli/intern.h"
#include "cli/terminal.h"
#include "hash.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

/* Each kind of perf's records that has a file's id has it within ID_REACH bytes before the path. */
enum { ID_SIZE = 20, ID_REACH = 32 };

struct renewed_id {
    bool is_found;
    uint8_t old[ID_SIZE];
    uint64_t start; /* of the new one */
};

static int write_start(int descriptor, const struct renewed_id *id, size_t offset)
{
    return pwrite(descriptor, &id->start, sizeof id->start, (off_t)offset) == sizeof id->start ? 0 : -errno;
}

static int renew_file(const char *path, struct renewed_id *id)
{
    static const struct {
        Elf64_Nhdr header;
        char owner[sizeof ELF_NOTE_GNU];
    } note = {{sizeof ELF_NOTE_GNU, ID_SIZE, NT_GNU_BUILD_ID}, ELF_NOTE_GNU};
    struct contents file;
    int error = contents_map(path, &file);
    const uint8_t *found =
        file.size > ID_SIZE ? memmem(file.bytes, file.size - ID_SIZE, &note, sizeof note) : NULL;
    *id = (struct renewed_id){.is_found = found != NULL};
    if (found) {
        memcpy(id->old, found + sizeof note, ID_SIZE);
        id->start = hash_bytes(file.bytes, file.size);
        int descriptor = open(path, O_WRONLY | O_CLOEXEC);
        error = descriptor < 0 ? -errno : write_start(descriptor, id, found + sizeof note - file.bytes);
        if (descriptor >= 0)
            close(descriptor);
    }
    contents_free(&file);
    return error;
}

int build_ids_renew(const char *output, const char *folder, struct bytes *paths)
{
    struct contents data;
    int error = contents_map(output, &data);
    int descriptor = error ? -1 : open(output, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0) {
        error = error ?: -errno;
        contents_free(&data);
        return error == -ENODEV ? 0 : error;
    }
    char *prefix = format_text("%s/", folder);
    struct intern known = {0};
    struct renewed_ids VEC(struct renewed_id) ids = {0};
    for (size_t at = ID_REACH; !error && at < data.size; at++) {
        const char *path = memmem(data.bytes + at, data.size - at, prefix, strlen(prefix));
        at = path ? (size_t)((const uint8_t *)path - data.bytes) : data.size;
        if (!path || !memchr(path, '\0', data.size - at) || !strstr(path + strlen(folder), "/jitted-"))
            continue;
        uint32_t number = intern_text(&known, path);
        if (number >= ids.count) {
            must(vec_push(&ids, (struct renewed_id){0}));
            error = renew_file(path, &ids.items[number]);
            must(bytes_printf(paths, "%s\n", path));
        }
        const struct renewed_id *id = &ids.items[number];
        const uint8_t *old = id->is_found ? memmem(path - ID_REACH, ID_REACH, id->old, ID_SIZE) : NULL;
        if (old && !error)
            error = write_start(descriptor, id, old - data.bytes);
    }
    vec_free(&ids);
    intern_free(&known);
    free(prefix);
    close(descriptor);
    contents_free(&data);
    return error;
}
