/* One byte of each page is enough. */
#include "cli/record/stack_holes.h"

#include <unistd.h>

/* The kernel maps 128 KiB for the main thread from the start, so reading these does not make its stack grow.
 */
enum { COPIED_BYTES = 64 << 10 };

void stack_holes_fill(struct target *target, uint64_t start)
{
    uint8_t byte;
    for (uint64_t at = start; at - start < COPIED_BYTES && target_read(target, at, &byte, 1);)
        at += getpagesize();
}

void stack_holes_fill_main(struct target *target)
{
    if (target->main_stack)
        stack_holes_fill(target, target->main_stack - COPIED_BYTES);
}
