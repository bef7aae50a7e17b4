/* The last step of recording: makes the folder independent of this machine. */
#pragma once

/* Does for the recording at `path` what recording_finish promises, once its events are written. */
int recording_seal(const char *path);
