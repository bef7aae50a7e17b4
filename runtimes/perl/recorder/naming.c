/* What views need to know of Perl. */
#include "runtimes/naming.h"

RUNTIME_NAMING(perl, .language = "Perl", .files = "perl perl5.* libperl.so*",
               .plumbing = "Perl_runops_* Perl_pp_* Perl_call_sv Perl_eval_sv perl_run",
               .advice = "Perl's own subs show when `jitspy record` starts the program, from Perl 5.20 on.");
