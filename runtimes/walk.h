/* A walker reads an interpreter's frames from its heap, in the sample handler of the thread that runs them.
 * It calls nothing in the host that does more than test a flag, allocates nothing, takes no lock, and reads
 * only through `struct walk`. It has 16 KiB of stack. Several threads may be in one walker at once.
 * The recorder runs the one in a runtime's host/walker.c from outside too, on a thread that stands still. */
#pragma once

#include "os/target.h"
#include "sample_ring.h"

enum {
    WALK_MAX_DEPTH = 1024,
    WALK_TEXT_SIZE = 512, /* of a name or a path, with its NUL */
    WALK_MEMO_WORDS = 4,
};

enum walk_result {
    WALK_NONE,     /* the thread runs no code of this runtime, or its stack failed a check: drop the frames */
    WALK_WHOLE,    /* the frames reach the entry of the thread, coroutine or fiber */
    WALK_CUT,      /* the frames are right, but their callers are missing */
    WALK_LEARNING, /* the runtime runs, but its layout is not verified. If that lasts, the user is told. */
};

enum walk_flag {
    WALK_ENTRY = 1,    /* native code entered the interpreter to run this frame; see `anchor` */
    WALK_BUILTIN = 2,  /* a function that is written in C, such as Array#sort */
    WALK_COMPILED = 4, /* it runs as generated code */
};

struct walk_frame {
    uint64_t function; /* its id: see walk_knows */
    /* With WALK_ENTRY, if the runtime has one: an address on the C stack, in the native frame that runs this
     * frame and those before it. Without any, entries are paired with the native frames in `loop`; without
     * that, with the stretches of native frames in `image`, so mark only entries from outside the image. */
    uint64_t anchor;
    uint32_t line, flags;
};

/* What the recorder needs to know of a runtime to splice its frames in. */
struct walk_runtime {
    char language[16];
    char tier[16];      /* of its generated code; empty if it has none */
    struct range image; /* the code of the program or library that holds the runtime */
    struct range loop;  /* the function that each entry into the interpreter calls once; may be empty */
    struct range
        collector; /* the function that starts a collection, if the walker cannot tell; may be empty */
    /* The walker shows builtins as frames, so all native frames in `image` are plumbing. Otherwise only the
     * loop and the start-up are. */
    uint64_t folds_image;
};

struct walk {
    struct target *target;
    void *state; /* the walker's own for this process, as `attach` left it */
    /* By DWARF number: see sample_ring.h. Of a waiting thread, most are 0. */
    const uint64_t *registers;
    struct range stack; /* from the stack pointer up; it may end too late on a stack of the runtime's */
    uint64_t thread;    /* pthread_self() */
    struct range tls;   /* this thread's block of the image's thread-local variables, or empty */
    uint64_t *memo;     /* WALK_MEMO_WORDS of the walker's own for this thread, zero at first */
    bool is_collecting; /* for the walker to set: the innermost frame waits for the garbage collector */

    /* For the walker to set while it reads what another thread may free. Each read is then a system call. */
    bool is_racing;

    /* For the walker to set: a stack to copy into the sample, for its part in the recorder. */
    struct other_stack other;

    /* The rest belongs to runtimes/walk.c. */
    struct target *racing_target; /* NULL if `target` is as good */
    struct walk_names *names;
    uint32_t generation;
    uint8_t *out;
    size_t room, used, depth;
    long reads_left;
};

/* ---- Reading. Each call counts against a budget for the walk, after which all fail. ---- */

static inline bool walk_read(struct walk *walk, uint64_t address, void *out, size_t size)
{
    enum { RACING_READ_COST = 32 };
    bool is_racing = walk->is_racing && walk->racing_target;
    walk->reads_left -= is_racing ? RACING_READ_COST : 1;
    return walk->reads_left >= 0 &&
           target_read_all(is_racing ? walk->racing_target : walk->target, address, out, size);
}

/* The value at `address`, or 0 if it cannot be read. */
#define walk_get(walk, type, address)                                                                        \
    ({                                                                                                       \
        type walked_;                                                                                        \
        walk_read(walk, address, &walked_, sizeof walked_) ? walked_ : (type)0;                              \
    })

static inline uint64_t walk_word(struct walk *walk, uint64_t address)
{
    return walk_get(walk, uint64_t, address);
}

/* Appends to the string in `out` up to `length` bytes from `address`, or up to a NUL, as far as they fit into
 * WALK_TEXT_SIZE. Returns false if they cannot be read. */
bool walk_append(struct walk *walk, char *out, uint64_t address, size_t length);
/* The same for a text of our own. */
void walk_append_text(char *out, const char *text);

/* ---- Functions. An id is a hash of all that tells one function from another. An address is not enough,
 * since it may be reused: mix in the text of the name and of the file, or a serial number. ---- */

/* Small numbers, such as a kind and a line, never cancel: 0 stands for a failure. */
static inline uint64_t walk_mix(uint64_t id, uint64_t value)
{
    id = (~(id << 32 | id >> 32) ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return id ^ id >> 29;
}

/* Mixes in `length` bytes at `address`; of a long text only the end. Returns 0 if they cannot be read. */
uint64_t walk_mix_text(struct walk *walk, uint64_t id, uint64_t address, size_t length);

/* Whether the recorder has this function's names. If not, call walk_describe before walk_push. */
bool walk_knows(struct walk *walk, uint64_t function);

/* `file` may be NULL. Returns false if there is no room: end with WALK_CUT. */
bool walk_describe(struct walk *walk, uint64_t function, const char *name, const char *file,
                   uint32_t first_line);

/* ---- Frames, from the innermost outwards. ---- */

/* Returns false if the stack is too deep: end with WALK_CUT. */
bool walk_push(struct walk *walk, struct walk_frame frame);

/* The frame that was pushed as number `index`, from 0, or NULL. */
struct walk_frame *walk_pushed(struct walk *walk, size_t index);

/* Makes the frame that was pushed last, if any, an entry. `anchor` may be 0. */
void walk_mark_entry(struct walk *walk, uint64_t anchor);

/* ---- Recognising a runtime. ---- */

/* A loaded program or library. */
struct walk_image {
    struct range code, data; /* data: its writable segments */
    /* The symbol that the image exports under `name`; empty at address 0 if there is none. */
    struct range (*find)(const struct walk_image *image, const char *name);
    struct code (*read_code)(const struct walk_image *image); /* valid during `attach` */
    void *state;                                              /* `state_size` zeroed bytes */
    bool is_foreign;                                          /* it is in another process than the walker */
};

struct walker {
    const char *name;   /* the word of JITSPY_NAMES, which the runtime's RUNTIME_HOST declares */
    const char *symbol; /* the first image that exports this function holds the runtime */
    size_t state_size;
    /* Called again only if that image is unloaded and another comes. It runs on a host's thread, maybe inside
     * malloc and before the runtime has started: only look up symbols. Fills in all of `runtime` but `image`.
     * Returns false if this is not its runtime after all. */
    bool (*attach)(const struct walk_image *image, struct walk_runtime *runtime);
    enum walk_result (*walk)(struct walk *walk);
};

/* RUNTIME_WALKER(lua, .symbol = "lua_resume", .attach = attach, .walk = walk_lua); */
#define RUNTIME_WALKER(word, ...)                                                                            \
    static const struct walker word##_walker = {.name = #word, __VA_ARGS__};                                 \
    __attribute__((used, section("jitspy_walkers"))) static const struct walker *word##_walker_entry =       \
        &word##_walker
