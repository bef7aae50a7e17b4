/* Some of oneDNN's kernels move the stack pointer into a buffer on the heap. perf then copies nothing of the
 * real stack, but a thread that samples itself does. Having a walker, even an idle one, makes the threads do
 * so. */
#include "os/settings.h"
#include "runtimes/walk.h"

static bool attach(const struct walk_image *image, struct walk_runtime *runtime)
{
    (void)image, (void)runtime;
    return true;
}

static enum walk_result walk_nothing(struct walk *walk)
{
    (void)walk;
    return WALK_NONE;
}

NAMES_WORD(onednn);
RUNTIME_WALKER(onednn, .symbol = "dnnl_sgemm", .attach = attach, .walk = walk_nothing);
