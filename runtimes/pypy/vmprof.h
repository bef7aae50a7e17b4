/* PyPy keeps a list of its running frames for its own profiler, vmprof, whether that is on or not. The walker
 * copies the list as it is, since naming a frame takes a search of the heap, which is the recorder's job. */
#pragma once

#include "basics.h"

/* As rpython/rlib/rvmprof/src/vmprof_stack.h has it. */
enum { VMPROF_CODE_TAG = 1, VMPROF_JITTED_TAG = 3 };

struct vmprof_node {
    uint64_t next;
    uint64_t value; /* a code object's id, or the stack pointer of a frame of generated code */
    uint64_t kind;
};

/* A frame of generated code has its node this far above its stack pointer, on x86-64. */
enum { VMPROF_NODE_OFFSET = 19 * sizeof(uint64_t) };

/* Tells PyPy's reports from other walkers'. In each walk_frame, `anchor` is the node's address. `function` is
 * the code object's id, or with WALK_COMPILED an address in the generated code. None is ever described. */
#define PYPY_TIER "PyPy JIT"
