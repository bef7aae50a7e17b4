/* Recognises PHP in a host. */
#include "runtimes/host.h"
#include "runtimes/php/php.h"

static struct php_runtime php;

static bool attach(const struct walk_image *image, struct walk_runtime *runtime)
{
    php.globals = image->find(image, "executor_globals").start;
    php.globals_offset = image->find(image, "executor_globals_offset").start;
    *runtime = (struct walk_runtime){.language = "PHP",
                                     .tier = "JIT",
                                     .loop = image->find(image, "execute_ex"),
                                     .collector = image->find(image, "zend_gc_collect_cycles"),
                                     .folds_image = true};
    return php.globals || php.globals_offset;
}

static enum walk_result walk_php(struct walk *walk)
{
    return php_walk(&php, walk);
}

RUNTIME_HOST(php);
RUNTIME_WALKER(php, .symbol = "zend_execute", .attach = attach, .walk = walk_php);
