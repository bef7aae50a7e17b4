/* Recognises Perl in a host. */
#include "runtimes/host.h"
#include "runtimes/perl/perl.h"

static bool attach(const struct walk_image *image, struct walk_runtime *runtime)
{
    struct perl_runtime *perl = image->state;
    perl->code = image->code;
    perl->op_names = image->find(image, "PL_op_name").start;
    perl->block_types = image->find(image, "PL_block_type").start;
    perl->first_interpreter = image->find(image, "PL_curinterp").start;
    perl->plain = (struct perl_variables){.op = image->find(image, "PL_op").start,
                                          .statement = image->find(image, "PL_curcop").start,
                                          .stack = image->find(image, "PL_curstackinfo").start};
    perl->plain_jump = image->find(image, "PL_top_env").start;
    *runtime = (struct walk_runtime){
        .language = "Perl", .loop = image->find(image, "Perl_runops_standard"), .folds_image = true};
    return perl->op_names && perl->block_types;
}

static enum walk_result walk_perl(struct walk *walk)
{
    return perl_walk(walk->state, walk);
}

RUNTIME_HOST(perl);
RUNTIME_WALKER(perl, .symbol = "perl_run", .state_size = sizeof(struct perl_runtime), .attach = attach,
               .walk = walk_perl);
