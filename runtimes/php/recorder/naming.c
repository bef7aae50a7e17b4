/* What views need to know of PHP. */
#include "runtimes/naming.h"

RUNTIME_NAMING(php, .language = "PHP", .files = "php php[0-9]* php-fpm* php-cgi* libphp*",
               .plumbing = "execute_ex zend_execute* zend_call_function zend_call_known_* ZEND_*_HANDLER",
               .advice = "The functions of PHP 7.3 and later show when 'jitspy record' starts it, unless "
                         "JITSPY_NAMES leaves out 'php'.");
