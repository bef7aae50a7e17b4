/* A JIT in a plug-in. It unmaps its code right after running it, so only a hook can save that. */
#include "tests/support/toy.h"

__attribute__((visibility("default"))) void plugin_run(void)
{
    for (unsigned id = 1; id <= 4; id++)
        MUST(munmap(toy_once(id).code, toy_page()) == 0);
}
