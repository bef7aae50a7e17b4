/* perf's jitdump format, in this machine's byte order. The reader takes one record at a time from the
 * front of a buffer, so it serves a mapped file and a growing one alike. */
#pragma once

#include "vec.h"

enum { JITDUMP_HEADER_SIZE = 40, JITDUMP_PREFIX_SIZE = 16 };

struct jitdump_header {
    uint32_t machine; /* an ELF e_machine */
    uint32_t pid;
    uint64_t stamp;
    bool tsc;  /* stamps count cycles, not CLOCK_MONOTONIC */
    bool ours; /* jitspy wrote it, so jitdump_role applies */
};

enum jitdump_kind { JITDUMP_LOAD, JITDUMP_MOVE, JITDUMP_DEBUG, JITDUMP_CLOSE, JITDUMP_UNWIND };

/* Only in recordings: what a runtime's part in the host tells its part in the recorder. */
enum { JITDUMP_NOTE = 0x6a7079 };

/* Only in a rolling recording: where records were that are needed no more. */
enum { JITDUMP_GAP = 0x6a7067 };

struct jitdump_note {
    const char *runtime;
    const uint8_t *bytes; /* not aligned */
    size_t size;
};

struct jitdump_load {
    uint32_t pid, tid;
    uint64_t index;
    const char *name; /* ends with a NUL; when read, it may be any bytes: see name_clean */
    struct code code; /* when written, NULL bytes stand for zeros */
};

/* The code of the load with this `index` is now at `to`, also. We move code onto itself to stamp it anew. */
struct jitdump_move {
    uint32_t pid, tid;
    uint64_t index, from, to, size;
};

/* Source lines of the next load. jitdump_next_line takes them off the front. */
struct jitdump_debug {
    uint64_t address, count;
    const uint8_t *entries;
    size_t size;
};

/* From `address` on, until the next entry. */
struct jitdump_line {
    uint64_t address;
    uint32_t line;
    const char *file;
};

/* Unwind tables of the next load: .eh_frame, then `header_size` bytes of .eh_frame_hdr. */
struct jitdump_unwind {
    const uint8_t *tables;
    size_t size, header_size, mapped_size;
};

/* Its pointers lead into the buffer that it was read from. */
struct jitdump_record {
    uint32_t kind; /* an enum jitdump_kind, or another number: skip those */
    uint64_t stamp;
    union {
        struct jitdump_load load;
        struct jitdump_move move;
        struct jitdump_debug debug;
        struct jitdump_unwind unwind;
        struct jitdump_note note;
    };
};

/* In our dumps, the low bits of a load's index say what it is to its function. */
enum jitdump_role {
    JITDUMP_ENTRY,    /* the function, or its first part */
    JITDUMP_PART,     /* the next part of the last JITDUMP_ENTRY: the fingerprint covers them together */
    JITDUMP_ADDITION, /* a later block, a copy or a remnant: it has its function's name, not its shape */
    JITDUMP_ROLES = 4,
};

static inline enum jitdump_role jitdump_role(const struct jitdump_header *header, uint64_t index)
{
    return header->ours ? (enum jitdump_role)(index % JITDUMP_ROLES) : JITDUMP_ENTRY;
}

/* Returns where the first record starts, 0 if `size` bytes do not hold the header yet, -EBADMSG if this is
 * no jitdump, or -ENOTSUP for another byte order or a later version. */
long jitdump_read_header(const uint8_t *bytes, size_t size, struct jitdump_header *header);

/* Returns the record's size, 0 if `size` bytes do not hold all of it (or start with the zeros that some
 * writers leave at the end), or -EBADMSG if its sizes contradict each other. */
long jitdump_read_record(const uint8_t *bytes, size_t size, struct jitdump_record *record);

/* Returns false after the last entry, or at a malformed one, when `debug->count` stays above 0. */
bool jitdump_next_line(struct jitdump_debug *debug, struct jitdump_line *line);

/* Each appends a whole record to `out`, or nothing. They return 0, -ENOMEM, or -E2BIG above 4 GiB. */
int jitdump_put_header(struct bytes *out, const struct jitdump_header *header);
int jitdump_put_load(struct bytes *out, uint64_t stamp, const struct jitdump_load *load);
int jitdump_put_move(struct bytes *out, uint64_t stamp, const struct jitdump_move *move);
int jitdump_put_unwind(struct bytes *out, uint64_t stamp, const struct jitdump_unwind *unwind);
int jitdump_put_note(struct bytes *out, uint64_t stamp, const struct jitdump_note *note);
int jitdump_put_close(struct bytes *out, uint64_t stamp);

/* Only the prefix of a gap, which takes `size` bytes with it. */
int jitdump_put_gap(struct bytes *out, uint32_t size);

/* `address` is the next load's. perf needs a last entry at the code's end. */
int jitdump_put_debug(struct bytes *out, uint64_t stamp, uint64_t address, const struct jitdump_line *lines,
                      size_t count);
