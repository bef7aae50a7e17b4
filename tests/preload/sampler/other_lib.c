/* Like plugin_lib.c in all but the name of the function that spends the time. */
#include "tests/preload/sampler/burn.h"

__attribute__((visibility("default"))) void other(void)
{
    spin(100);
}
