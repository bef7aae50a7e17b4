/* CPython's part in the host. */
#include "runtimes/host.h"

RUNTIME_HOST(python);
