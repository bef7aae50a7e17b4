/* A calibration program: functions with random names, each with constants that show which machine code is
 * its own. It is made from a template, which docs/closed-jits.md describes. */
#pragma once

#include "hashmap.h"
#include "name.h"

enum {
    CALIBRATION_FUNCTIONS = 160,
    /* All have the top one of these bits. With a runtime's tag bits they still fit an instruction. */
    CONSTANT_BITS = 26,
};

/* Every name of ours starts so, which lets one search find them all. */
#define NAME_PREFIX "zq"
#define CLASS_PREFIX "Zq"

struct calibration_function {
    char name[40], class[40];
    unsigned heat, repeats, callee;
    bool has_class, has_callee; /* the template has used them */
};

struct calibration {
    struct calibration_function functions[CALIBRATION_FUNCTIONS];
    char main[40];
    struct hashmap constants; /* to the number of their function */
    struct bytes text;
    char *file, *build, *run; /* the last two may be NULL */
};

/* `seed` fixes all that is random. Returns NULL, or what is wrong with the template, and then sets `line`,
 * which is 0 for all of it. Either way the caller frees `calibration`. */
const char *calibration_make(struct calibration *calibration, struct text template, uint64_t seed,
                             unsigned *line);
void calibration_free(struct calibration *calibration);

/* The function whose name, or whose class's, is in `text`; or -1. */
int calibration_find(const struct calibration *calibration, const char *text, bool of_class);

/* The template that we ship for a language, or NULL. */
const char *template_of(const char *language);
/* Their names, with commas. The caller frees it. */
char *template_languages(void);
