/* Recognises PHP in a host. */
#include "runtimes/php/php.h"

static bool attach(const struct walk_image *image, struct walk_runtime *runtime)
{
    struct php_runtime *php = image->state;
    php->globals = image->find(image, "executor_globals").start;
    php->globals_offset = image->find(image, "executor_globals_offset").start;
    *runtime = (struct walk_runtime){.language = "PHP",
                                     .tier = "JIT",
                                     .loop = image->find(image, "execute_ex"),
                                     .collector = image->find(image, "zend_gc_collect_cycles"),
                                     .folds_image = true};
    return php->globals || php->globals_offset;
}

static enum walk_result walk_php(struct walk *walk)
{
    return php_walk(walk->state, walk);
}

RUNTIME_WALKER(php, .symbol = "zend_execute", .state_size = sizeof(struct php_runtime), .attach = attach,
               .walk = walk_php);
