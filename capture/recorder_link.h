/* How a host reaches `jitspy record`. After each exec and each fork it connects to a socket, sends a greeting
 * with descriptors of its ring and its files in /proc, and closes them all. Private to one release's command
 * and library. */
#pragma once

#include "capture/ring.h"
#include "os/settings.h"
#include "os/target.h"

/* Four numbers in hex, with colons between them, as struct recorder_address has them. */
#define RECORDER_VARIABLE "JITSPY_RECORDER"

struct recorder_address {
    uint64_t name;        /* of the abstract socket, which any user can see */
    uint64_t cookie;      /* which only those who have the variable know */
    uint64_t filters;     /* filter_count in the recorder, which has tried the greeting's calls under those */
    uint64_t folder_hash; /* of JITSPY_DIR: a process that was given another one is not the recorder's */
};

#define RECORDER_SOCKET_PREFIX "jitspy."
/* A second socket, in JITSPY_DIR, for other network namespaces. It is there for as long as the recording goes
 * on. */
#define RECORDER_SOCKET_FILE "/.recorder"

/* Descriptors come in this order, those that could be opened: the target's files, then the ring. */
enum { GREETING_RING = TARGET_FILES, GREETING_FILES };

/* It is followed by three texts of the settings, each with its NUL: names, hints and cwd. */
struct greeting {
    uint64_t cookie;
    uint64_t layout; /* GREETING_LAYOUT */
    uint64_t stamp;
    uint64_t token, parent_token; /* tell programs apart; the second is 0 after an exec */
    uint64_t first_object, main_stack;
    uint32_t own_pid;
    uint32_t parent_pid; /* in the recorder's namespace, or 0 after an exec */
    uint32_t files;      /* a bit for each descriptor that comes */
    uint8_t inherits_code, awaits_answer;
    struct settings settings; /* its pointers mean nothing */
};

#define GREETING_LAYOUT ((uint64_t)sizeof(struct ring) << 32 | sizeof(struct greeting))

/* With it may come a descriptor of the built-in sampler's ring. */
struct greeting_answer {
    int64_t clock_shift;
    uint32_t pid; /* in the recorder's namespace */
    uint32_t accepted;
};
