/* A runtime's part in the recorder: it recognises the runtime in a process, and turns machine frames into the
 * program's own. All calls are made on the recorder's main thread, in order of time, some tenths of a second
 * after the fact. The services declared here are defined in cli/record/unwind/. */
#pragma once

#include "os/target.h"
#include "sample_ring.h"
#include "source_frame.h"

/* One program in one process, from fork or exec to exec or exit. */
struct recorded_process;
struct native_file;

/* A file with executable mappings in a process. It stays valid until the runtime is detached. */
struct mapped_file {
    const char *path;
    struct range range; /* from its first executable byte to its last */
    uint64_t bias;      /* what the loader has added to an ELF file's addresses */
    struct native_file *contents;
};

/* A function in the process's dump, as it was at the time of the sample. */
struct generated_function {
    struct range range;
    const char *name; /* as the runtime spelled it, or "jit_" and a fingerprint */
    uint64_t stamp;   /* when it arrived at `range` */
    uint64_t memo;    /* 0 at first; the runtime's own, for a cache. A move keeps it, and a fork does not. */
};

struct thread_sample {
    uint64_t stamp, weight;
    uint32_t tid;
    enum sample_state state;
    bool has_stack_top; /* the copy is known to reach the top of the stack */
    uint64_t registers[REGISTER_COUNT];
    struct code stack;            /* the copy, from about the stack pointer up */
    struct code other_stack;      /* a copy of one that the thread has switched away from; mostly empty */
    uint64_t other_stack_pointer; /* as its runtime last stored it, or 0 */
    struct code walked;           /* what a walker in the host wrote for this sample; empty if none did */
};

/* The frame at hand. */
struct machine_frame {
    struct recorded_process *process;
    const struct thread_sample *sample;
    size_t depth; /* 0 in the innermost machine frame */
    /* It is innermost, or a signal interrupted it: it may stand anywhere, even in a prologue, and all its
     * registers are known. In others only the stack pointer is sure, and those that the steps restored. */
    bool is_interrupted;
    uint64_t registers[REGISTER_COUNT];
    uint64_t
        address; /* in the current instruction: the program counter, less 1 if that is a return address */
    struct generated_function *code; /* at `address`, or NULL */
    const struct mapped_file *file;  /* at `address`, or NULL */
    uint64_t file_offset;            /* of `address` */
    bool is_native;                  /* `address` is in the code of an ELF file */

    /* What a runtime may set. */
    bool is_plumbing;                /* if it emits nothing, so that the frame is named by its address */
    uint64_t caller[REGISTER_COUNT]; /* starts as a copy of `registers` */
};

enum frame_step {
    STEP_PASS,      /* not this runtime's frame: ask the next one */
    STEP_DEFAULT,   /* step by CFI, or else by the frame pointer */
    STEP_CALLER,    /* `caller` is set, and its program counter is a return address. It may be anywhere. */
    STEP_RESUMED,   /* the same, but the program counter is that of an interrupted instruction */
    STEP_OUTERMOST, /* there is no caller */
    STEP_TRUNCATED, /* there is one, but it cannot be found: the stack gets the root "[truncated]" */
};

enum { DEEPEST_STACK = 1024 };

/* Innermost first. */
struct unwound_stack {
    size_t count;
    bool is_truncated; /* views give it the root "[truncated]" */
    bool is_complete;  /* it reached a frame that has no caller */
    struct source_frame frames[DEEPEST_STACK];
    /* Of each one's machine frame, which reaches from there up to the next higher value. */
    uint64_t stack_pointers[DEEPEST_STACK];
};

/* Any function but `attach` may be NULL. */
struct runtime_frames {
    const char *name; /* its word in JITSPY_NAMES and in host_note, or NULL to be always on */
    /* It needs no dump, and reads memory that soon changes: its processes' samples are decoded as they come.
     */
    bool is_urgent;
    /* Returns the state that the others get, or NULL if the runtime is not there. Until it succeeds it is
     * tried before a process's first sample, after more files were mapped, and before each note for this
     * runtime. */
    void *(*attach)(struct recorded_process *process);
    /* Returns the child's state. Without it, the child is attached to like a new process. */
    void *(*fork)(void *state, struct recorded_process *child);
    void (*detach)(void *state);
    /* What the host's part gave to host_note. The bytes are not aligned, and valid during the call. */
    void (*note)(void *state, uint64_t stamp, const uint8_t *bytes, size_t size);
    /* For each machine frame, native ones too, innermost first. So it should pass quickly. */
    enum frame_step (*frame)(void *state, struct machine_frame *frame);
    /* After the last frame. It may rewrite the stack. */
    void (*finish)(void *state, const struct thread_sample *sample, struct unwound_stack *stack);
};

/* Defines a part and lists it:  RUNTIME_FRAMES(v8, .name = "v8", .attach = attach, .frame = decode); */
#define RUNTIME_FRAMES(id, ...)                                                                              \
    static const struct runtime_frames id##_frames = {__VA_ARGS__};                                          \
    __attribute__((used, section("jitspy_frames"))) static const struct runtime_frames *id##_frames_entry =  \
        &id##_frames

/* Adds a source frame for the machine frame: inlined callees first, then the function that holds them. Its
 * address is filled in. A machine frame with none is named by its address. */
void frame_emit(struct machine_frame *frame, struct source_frame source);

/* Reads the copy of either stack. A read above its end makes the stack truncated, should the walk stop here.
 */
bool frame_read(struct machine_frame *frame, uint64_t address, uint64_t *word);

/* Each sets `caller` and returns STEP_CALLER or STEP_RESUMED, or else leaves it and returns STEP_OUTERMOST or
 * STEP_TRUNCATED. The first goes by the file's CFI, or by rules that the JIT registered or its bytes imply.
 */
enum frame_step frame_step_by_rules(struct machine_frame *frame);
enum frame_step frame_step_by_pointer(struct machine_frame *frame);

/* What frame_step_by_rules would give if the frame had been interrupted with `registers`. It leaves the
 * frame. */
enum frame_step frame_try_rules(const struct machine_frame *frame, const uint64_t *registers,
                                uint64_t *caller);

/* The line, or 0, that the dump gives for `address` in `code`. `file` is set with it, until the next call. */
uint32_t process_code_line(struct recorded_process *process, const struct generated_function *code,
                           uint64_t address, const char **file);
/* The bytes of `code` as the dump has them. Empty if it has none. Valid until the next call. */
struct code process_code_bytes(struct recorded_process *process, const struct generated_function *code);

/* What is at `address` at the time of the sample or note at hand, or NULL. */
struct generated_function *process_code_at(struct recorded_process *process, uint64_t address);
const struct mapped_file *process_file_at(struct recorded_process *process, uint64_t address);

/* The files in the order in which they were mapped; NULL after the last. */
const struct mapped_file *process_file(struct recorded_process *process, size_t index);

/* The address of what some file exports as `name`, or 0. It sets `file` unless that is NULL. It is cheap. */
uint64_t process_export(struct recorded_process *process, const char *name, const struct mapped_file **file);

/* The process as it is now, not as it was sampled. Never NULL: where it cannot be read, each read fails. */
struct target *process_target(struct recorded_process *process);
uint32_t process_pid(const struct recorded_process *process);

/* The recording's number for a function: equal ones get the same. It copies the texts. */
uint32_t process_function(struct recorded_process *process, const struct source_function *function);

/* Undoes one process_function, so that `record --keep-last` can forget the name before the process ends. */
void process_release_function(struct recorded_process *process, uint32_t number);
/* As one more process_function that gave this number. */
void process_hold_function(struct recorded_process *process, uint32_t number);

/* Tells the user one line. The same text is said once in a recording, however many processes cause it. */
void process_warn(struct recorded_process *process, const char *format, ...) PRINTF_LIKE(2, 3);

/* A function or a variable in .dynsym or .symtab. Its name is as the linker has it. */
struct file_symbol {
    const char *name;   /* valid for as long as we run */
    struct range range; /* in the process */
};

bool mapped_file_symbol(const struct mapped_file *file, const char *name, struct file_symbol *symbol);
bool mapped_file_symbol_at(const struct mapped_file *file, uint64_t address, struct file_symbol *symbol);
void mapped_file_each_symbol(const struct mapped_file *file, const char *prefix,
                             void (*take)(void *context, const struct file_symbol *symbol), void *context);

/* Both are empty if there is none, and valid for as long as we run. */
struct code mapped_file_build_id(const struct mapped_file *file);
struct code mapped_file_bytes(const struct mapped_file *file); /* the whole file, ELF or not */

/* Copies what an ELF file puts at `address` in the process, before relocation. It outlives the process. */
bool mapped_file_read(const struct mapped_file *file, uint64_t address, void *out, size_t size);
