/* Dart has nothing to do in the host: the recorder reads its objects. JITSPY_NAMES takes its word all the
 * same. */
#include "os/settings.h"

NAMES_WORD(dart);
