/* A library that `work late_library` loads. */
#include "tests/preload/sampler/burn.h"

__attribute__((visibility("default"))) void plugin(void)
{
    spin(100);
}
