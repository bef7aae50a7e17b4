/* CPython's part in the host: it recognises the interpreter by its exports. */
#include "runtimes/host.h"
#include "runtimes/python/walker.h"

static struct python python;

static bool attach(const struct walk_image *image, struct walk_runtime *runtime)
{
    memset(&python, 0, sizeof python);
    python.exports = (struct python_exports){.runtime = image->find(image, "_PyRuntime"),
                                             .code_type = image->find(image, "PyCode_Type").start,
                                             .frame_type = image->find(image, "PyFrame_Type").start,
                                             .string_type = image->find(image, "PyUnicode_Type").start,
                                             .bytes_type = image->find(image, "PyBytes_Type").start,
                                             .list_type = image->find(image, "PyList_Type").start,
                                             .loop = image->find(image, "_PyEval_EvalFrameDefault")};
    *runtime = (struct walk_runtime){.language = "Python", .loop = python.exports.loop};
    return true;
}

static enum walk_result walk_python(struct walk *walk)
{
    return python_walk(&python, walk);
}

RUNTIME_HOST(python);
RUNTIME_WALKER(python, .symbol = "PyEval_EvalCode", .attach = attach, .walk = walk_python);
