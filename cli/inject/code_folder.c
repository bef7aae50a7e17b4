/* Tells the files of an earlier inject from a user's. */
#include "cli/inject/code_folder.h"

#include "cli/recording/reader.h"
#include "cli/terminal.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

/* Marks a folder as made by inject, for as long as the folder stays. */
#define FOLDER_TAG "jitspy-inject"

void code_folder_save(const char *path, const struct bytes *contents)
{
    int error = contents_save(path, contents->items, contents->count);
    if (error)
        fail("cannot write %s: %s", path, strerror(-error));
}

static bool is_injected_file(const char *name)
{
    uint32_t pid;
    return strcmp(name, CODE_FOLDER_INPUT) == 0 || strcmp(name, CODE_FOLDER_LIST) == 0 ||
           path_to_pid(name, "jit-", ".dump", &pid) || fnmatch("jitted-[0-9]*-[0-9]*.so", name, 0) == 0;
}

void code_folder_clear(const char *folder)
{
    char *tag = format_text("%s/" FOLDER_TAG, folder);
    if (access(tag, F_OK) == 0) {
        folder_move(folder, NULL, is_injected_file);
        unlink(tag);
        if (rmdir(folder) != 0)
            code_folder_save(tag, &(struct bytes){0});
    }
    free(tag);
}

char *code_folder_create(const char *output)
{
    char *folder = format_text("%s" CODE_FOLDER_SUFFIX, output), *tag = format_text("%s/" FOLDER_TAG, folder);
    code_folder_clear(folder);
    char *path = unlink(tag) == 0 || mkdir(folder, 0700) == 0 ? realpath(folder, NULL) : NULL;
    if (!path)
        fail("cannot create %s: %s", folder, strerror(errno));
    code_folder_save(tag, &(struct bytes){0});
    free(tag);
    free(folder);
    return path;
}
