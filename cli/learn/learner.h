/* From a trial to the few paths that together name the most of it. */
#pragma once

#include "cli/learn/judge.h"

/* It has no paths if none works. */
struct learned learner_learn(struct trial *trial);

struct accuracy learner_test(struct trial *trial, const struct learned *learned);
