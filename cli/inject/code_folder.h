/* OUTPUT.jit, where the pruned dumps go and perf writes the code. Each of these exits with a message on
 * failure. */
#pragma once

#include "vec.h"

#define CODE_FOLDER_SUFFIX ".jit"
/* The files that it holds for a moment. */
#define CODE_FOLDER_INPUT "input"
#define CODE_FOLDER_LIST "files"

/* Creates it, or clears an earlier one. Returns its absolute path, which the caller frees. */
char *code_folder_create(const char *output);

/* Removes what inject and perf wrote there, and the folder if that was all. */
void code_folder_clear(const char *folder);

/* Creates a file in it. */
void code_folder_save(const char *path, const struct bytes *contents);
