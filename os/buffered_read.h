/* Many small reads of the host's memory, for the price of a few. */
#pragma once

#include "os/target.h"

/* Copying a line takes a fifth as long as the system call around it. */
enum { READ_LINE_SIZE = 2048, READ_LINE_COUNT = 16 };

/* A zeroed one is empty. */
struct read_buffer {
    struct read_line {
        uint64_t address, expires;
        bool is_readable;
        uint8_t bytes[READ_LINE_SIZE];
    } lines[READ_LINE_COUNT];
};

/* As target_read, but the bytes may be a millisecond old. */
size_t buffered_read(struct read_buffer *buffer, struct target *target, uint64_t address, void *out,
                     size_t size);
