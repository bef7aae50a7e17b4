/* The one profile model: a recording's samples, each with its thread and its stack of frames. */
#pragma once

#include "cli/symbols/symbolizer.h"

/* The root of a stack whose outer frames are missing. */
#define TRUNCATED_NAME "[truncated]"
/* Stands between a frame and a caller that was found by searching the stack. */
#define GUESSED_NAME "[guessed]"
enum { PROFILE_MAX_DEPTH = 2 * RECORDING_MAX_DEPTH + 1 };

struct profile_process {
    uint32_t pid;
    uint32_t name;       /* in `names` */
    struct space *space; /* while the profile is built */
};

struct profile_thread {
    uint32_t tid, process;
    uint32_t name; /* in `names`, or NO_ID for its process's */
};

struct profile_sample {
    uint64_t time; /* since the recording's start */
    uint64_t weight;
    struct code_position leaf; /* of the innermost machine frame, if the request is `with_code` */
    uint32_t thread, stack;
    enum sample_state state;
};

struct amount {
    uint64_t samples, weight;
};

struct call_stack {
    const uint32_t *frames; /* innermost first */
    size_t depth;           /* at least 1 */
};

enum frame_choice { FRAMES_PROGRAM, FRAMES_ALL };
enum time_choice { TIME_BOTH, TIME_RUNNING, TIME_WAITING };

/* A zeroed one asks for all samples, with no hints, and with plumbing folded. */
struct profile_request {
    struct texts hints;
    uint64_t from, to;            /* since the recording's start; a `to` of 0 is its end */
    const char *process, *thread; /* a name or a number, or NULL */
    int frames;                   /* enum frame_choice */
    int time;                     /* enum time_choice */
    bool folds_recursion;
    bool with_code; /* find each sample's routine, and that routine's callees */
    /* For several profiles of one unfinished recording: where its files' symbols are kept between them. */
    struct native_objects *objects;
};

struct profile {
    struct recording recording;
    struct symbolizer symbolizer;
    struct native_objects *lender; /* of the symbolizer's, or NULL */
    struct intern names, stacks;
    struct processes VEC(struct profile_process) processes;
    struct threads VEC(struct profile_thread) threads;
    struct samples VEC(struct profile_sample) samples;
    struct amount *stack_amounts;
    uint64_t weight;   /* of all samples */
    uint64_t waiting;  /* the part of that in which their threads did not run */
    uint64_t duration; /* from the start to the last event */
};

/* Fills in a zeroed profile whose recording is open. Returns 0, or a negative errno after saying why. */
int profile_build(struct profile *profile, const struct profile_request *request);

/* Accepts a zeroed or half-built profile. */
void profile_close(struct profile *profile);

static inline const struct profile_function *profile_function(const struct profile *profile, uint32_t id)
{
    return &profile->symbolizer.functions.list.items[id];
}

static inline uint32_t profile_function_count(const struct profile *profile)
{
    return profile->symbolizer.functions.list.count;
}

static inline const struct profile_frame *profile_frame(const struct profile *profile, uint32_t id)
{
    return &profile->symbolizer.functions.frames.items[id];
}

static inline uint32_t profile_frame_count(const struct profile *profile)
{
    return profile->symbolizer.functions.frames.count;
}

/* The function of the frame that is `index` steps from the innermost. */
static inline uint32_t stack_function(const struct profile *profile, struct call_stack stack, size_t index)
{
    return profile_frame(profile, stack.frames[index])->function;
}

/* As functions_match, and `text` may also be in a runtime's spelling. Exits with a message if there is none.
 */
bool *profile_match(const struct profile *profile, const char *text);

/* What its weights are: "CPU time", "waiting time" or "wall-clock time". */
const char *profile_time_name(const struct profile *profile);

struct call_stack profile_stack(const struct profile *profile, uint32_t id);
const char *profile_process_name(const struct profile *profile, uint32_t process);
const char *profile_thread_name(const struct profile *profile, uint32_t thread);

struct time_spent {
    struct amount self, total; /* a recursive function counts once in its total */
};

/* Sums the samples by function, or by `group_of[function]` unless that is NULL. Returns `count` tallies,
 * which the caller frees. */
struct time_spent *profile_tally(const struct profile *profile, const uint32_t *group_of, size_t count);

/* Whose self time a sample is: its innermost frame's, or that of the innermost with a file if there is one.
 */
enum self_rule { SELF_INNERMOST, SELF_INNERMOST_SOURCE };

/* The same by `group_of[frame]`. */
struct time_spent *profile_tally_frames(const struct profile *profile, const uint32_t *group_of, size_t count,
                                        enum self_rule rule);

static inline void amount_add(struct amount *sum, struct amount more)
{
    sum->samples += more.samples;
    sum->weight += more.weight;
}

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static inline double seconds_of(uint64_t duration)
{
    return (double)duration / SECOND;
}
