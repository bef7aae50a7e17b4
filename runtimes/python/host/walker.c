/* CPython's part in the host: it recognises the interpreter by its exports. */
#include "runtimes/python/walker.h"
#include "runtimes/host.h"

static bool attach(const struct walk_image *image, struct walk_runtime *runtime)
{
    struct python *python = image->state;
    python->exports = (struct python_exports){.runtime = image->find(image, "_PyRuntime"),
                                              .code_type = image->find(image, "PyCode_Type").start,
                                              .frame_type = image->find(image, "PyFrame_Type").start,
                                              .string_type = image->find(image, "PyUnicode_Type").start,
                                              .bytes_type = image->find(image, "PyBytes_Type").start,
                                              .list_type = image->find(image, "PyList_Type").start,
                                              .loop = image->find(image, "_PyEval_EvalFrameDefault")};
    *runtime = (struct walk_runtime){.language = "Python", .loop = python->exports.loop};
    return true;
}

static enum walk_result walk_python(struct walk *walk)
{
    return python_walk(walk->state, walk);
}

RUNTIME_HOST(python);
RUNTIME_WALKER(python, .symbol = "PyEval_EvalCode", .state_size = sizeof(struct python), .attach = attach,
               .walk = walk_python);
