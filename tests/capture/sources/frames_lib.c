/* A plugin that is linked with libgcc, which its host is not. */
#include "tests/capture/sources/samples.h"

#include <stdbool.h>

void __register_frame(void *section);
void __deregister_frame(void *section);
const void *_Unwind_Find_FDE(void *address, void *bases);

/* Returns whether libgcc got the registration. */
__attribute__((visibility("default"))) bool plugin_registers(uint8_t *code, size_t size)
{
    struct sample_frames frames = sample_frames((uintptr_t)code, size);
    void *bases[3];
    __register_frame(&frames);
    bool found = _Unwind_Find_FDE(code + 1, bases) != NULL;
    __deregister_frame(&frames);
    return found;
}
