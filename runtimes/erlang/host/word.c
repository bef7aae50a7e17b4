/* Erlang needs nothing of the host: it registers its code with GDB unasked. */
#include "os/settings.h"

NAMES_WORD(erlang);
