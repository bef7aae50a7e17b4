/* The files that recorded processes have mapped. Each is known by its device and inode, never by its path
 * alone, and is held from a moment at which it could still be reached. */
#pragma once

#include "cli/record/hosts.h"

struct held_file;

/* The file behind `mapping`, which process `pid` had at `stamp`: the same pointer for the same contents, for
 * as long as we run. Returns NULL for memory that no file backs. */
struct held_file *held_file_get(struct hosts *hosts, uint32_t pid, const struct mapping *mapping,
                                uint64_t stamp);

/* The file is about to be unmapped, after which it may be overwritten in place. */
void held_file_preserve(struct held_file *file);

/* Numbers start at 1. */
uint32_t held_file_number(const struct held_file *file);

/* As it was when mapped, for names and for finding debug files: never open it. */
const char *held_file_path(const struct held_file *file);

/* A new descriptor with the contents that were mapped, or -1. */
int held_file_open(uint32_t number);
