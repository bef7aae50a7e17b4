/* mem.h on malloc, for all that runs outside a host. */
#include "mem.h"

#include <stdlib.h>

void *mem_resize(void *block, size_t size)
{
    return realloc(block, size);
}

void mem_free(void *block)
{
    free(block);
}
