/* Tells the user why a profile says little, and what to do about it. */
#pragma once

#include "cli/profile/profile.h"

/* Says nothing about a profile that is fine. */
void profile_advise(const struct profile *profile);

/* The same without dropped samples, for the recorder: its sampler knows their cause, and tells it. */
void profile_advise_on_samples(const struct profile *profile);
