/* CRuby's files, and what to advise where its methods do not show. */
#include "runtimes/naming.h"

RUNTIME_NAMING(ruby, .language = "Ruby", .files = "ruby ruby[0-9]* libruby*",
               .advice = "The methods of CRuby 2.7 and later show when 'jitspy record' starts it, unless "
                         "JITSPY_NAMES leaves out 'ruby'.");
