/* Any template gives a program or a complaint about one of its lines. */
#include "cli/learn/calibration.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct calibration calibration;
    unsigned line;
    const char *cause = calibration_make(&calibration, (struct text){(const char *)data, size}, 1, &line);
    if (cause ? line > size : !calibration.text.count || strchr(calibration.file, '/'))
        abort();
    calibration_free(&calibration);
    return 0;
}
