/* A JIT in a plug-in. */
#include "tests/support/toy.h"

/* It unmaps its code right after running it, so only a hook can save that. */
__attribute__((visibility("default"))) void run_and_unmap(void)
{
    for (unsigned id = 1; id <= 4; id++)
        MUST(munmap(toy_once(id).code, toy_page()) == 0);
}

__attribute__((visibility("default"))) void run_and_keep(void)
{
    toy_once(1);
    toy_once(2);
}
