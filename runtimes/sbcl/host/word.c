/* SBCL needs nothing of the host: the recorder reads its heap. */
#include "os/settings.h"

NAMES_WORD(sbcl);
