/* What views need to know of PHP. */
#include "runtimes/naming.h"

RUNTIME_NAMING(
    php, .language = "PHP", .files = "php php[0-9]* php-fpm* php-cgi* libphp*",
    .plumbing = "execute_ex zend_execute* zend_call_function zend_call_known_* ZEND_*_HANDLER",
    .advice = "PHP's own functions show when `jitspy record` starts the program, from PHP 7.4 on.");
