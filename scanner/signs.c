/* Chooses the signs of code that go with a decoder. */
#include "signs.h"

#include "state.h"

const struct signs *signs_of(const struct decoder *decoder)
{
    static const struct signs *const all[] = {&signs_x86_64, &signs_aarch64};
    for (size_t i = 0; decoder && i < COUNT_OF(all); i++)
        if (all[i]->machine == decoder->isa->machine)
            return all[i];
    return NULL;
}
