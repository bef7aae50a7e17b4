/* The last step of recording: makes the folder independent of this machine. */
#pragma once

#include "basics.h"

/* Call after recording_finish. Copies in the symbols of the native code that was sampled, and the processes'
 * own dumps and perf maps, so that the folder opens anywhere. Unless `quiet`, it then says how many samples
 * there are, with advice if they have few names. Returns 0, or a negative errno after saying why. */
int recording_seal(const char *path, bool with_source, bool quiet);
