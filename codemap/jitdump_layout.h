/* The fixed parts of a jitdump as they lie in the file. None has padding. */
#pragma once

#include "jitdump.h"

enum {
    JITDUMP_MAGIC = 0x4A695444,
    JITDUMP_VERSION = 1,
    JITDUMP_FLAG_TSC = 1,
    JITDUMP_OUR_MARK = 0x3179706a, /* "jpy1", in the header's unused word; the digit versions the roles */
};

struct file_header {
    uint32_t magic, version, size, machine, mark, pid;
    uint64_t stamp, flags;
};

struct record_prefix {
    uint32_t kind, size;
    uint64_t stamp;
};

struct load_body {
    uint32_t pid, tid;
    uint64_t vma, address, size, index;
};

struct move_body {
    uint32_t pid, tid;
    uint64_t vma, from, to, size, index;
};

struct debug_body {
    uint64_t address, count;
};

struct debug_entry {
    uint64_t address;
    uint32_t line, discriminator;
};

struct unwind_body {
    uint64_t size, header_size, mapped_size;
};

_Static_assert(sizeof(struct file_header) == JITDUMP_HEADER_SIZE, "the header has no padding");
_Static_assert(sizeof(struct record_prefix) == JITDUMP_PREFIX_SIZE, "the prefix has no padding");
