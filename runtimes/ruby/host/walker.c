/* CRuby's part in the host: it recognises the interpreter by its exports. */
#include "runtimes/ruby/walker.h"
#include "runtimes/host.h"

static bool attach(const struct walk_image *image, struct walk_runtime *runtime)
{
    struct ruby *ruby = image->state;
    uint64_t during_gc = image->is_foreign ? 0 : image->find(image, "rb_during_gc").start;
    ruby->exports = (struct ruby_exports){.code = image->code,
                                          .data = image->data,
                                          .classes = {{image->find(image, "rb_cArray").start, "Array"},
                                                      {image->find(image, "rb_cString").start, "String"},
                                                      {image->find(image, "rb_cRange").start, "Range"},
                                                      {image->find(image, "rb_mKernel").start, "Kernel"}},
                                          .context_variable =
                                              image->find(image, "ruby_current_execution_context_ptr").start,
                                          .during_gc = (int (*)(void))during_gc};
    if (during_gc)
        memcpy(&ruby->exports.during_gc_code, (const void *)during_gc, sizeof ruby->exports.during_gc_code);
    *runtime = (struct walk_runtime){.language = "Ruby", .tier = "JIT", .folds_image = true};
    return true;
}

static enum walk_result walk_ruby(struct walk *walk)
{
    return ruby_walk(walk->state, walk);
}

RUNTIME_HOST(ruby);
RUNTIME_WALKER(ruby, .symbol = "rb_profile_frames", .state_size = sizeof(struct ruby), .attach = attach,
               .walk = walk_ruby);
