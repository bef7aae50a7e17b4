/* What the recorder learns of a program's own frames, from whichever runtime, and hands to the recording. */
#pragma once

#include "basics.h"

enum execution { EXECUTION_NATIVE, EXECUTION_INTERPRETED, EXECUTION_COMPILED, EXECUTION_INLINED };

/* Views fold a runtime's plumbing (its eval loop, call trampolines, start-up) into the caller. */
enum function_role { ROLE_PROGRAM, ROLE_PLUMBING };

enum certainty { CERTAINTY_STATED, CERTAINTY_HINTED, CERTAINTY_INFERRED, CERTAINTY_FINGERPRINT };

/* Texts may be any bytes. One source function is one of these, however it ran. */
struct source_function {
    const char *name;     /* qualified and clean, as "Orders.parse": no tier, file or line */
    const char *file;     /* or NULL */
    const char *language; /* as people write it: "Python", "JavaScript" */
    uint32_t first_line;  /* or 0 */
    enum function_role role;
    enum certainty certainty;
};

enum sample_state { SAMPLE_RUNNING, SAMPLE_WAITING };

/* In place of a function's number: the frame is named by its address. */
enum { FUNCTION_BY_ADDRESS = 0 };

struct source_frame {
    /* The program counter in a stack's innermost machine frame, and a return address in the others. Frames
     * that are inlined share their caller's. It is 0 for a frame that lies in a runtime's heap. */
    uint64_t address;
    uint32_t function; /* the number that the recording gave a source_function, or FUNCTION_BY_ADDRESS */
    uint32_t line;     /* or 0 */
    const char *tier;  /* of compiled code, as its runtime calls it: "C2", "Maglev", "YJIT"; or NULL */
    enum execution execution;
    bool is_plumbing; /* for a frame that is named by its address: it has ROLE_PLUMBING here */
    bool has_guessed_caller;
};
