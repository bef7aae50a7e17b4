/* What views need to know of Perl. */
#include "runtimes/naming.h"

RUNTIME_NAMING(perl, .language = "Perl", .files = "perl perl5.* libperl.so*",
               .plumbing = "Perl_runops_* Perl_pp_* Perl_call_sv Perl_eval_sv perl_run",
               .advice = "The subs of Perl 5.20 and later show when 'jitspy record' starts it, unless "
                         "JITSPY_NAMES leaves out 'perl'.");
