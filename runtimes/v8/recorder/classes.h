/* V8 names a method without its class. This finds the class in the source text, by indentation. Pure. */
#pragma once

#include "name.h"

struct js_member {
    uint64_t line;
    uint64_t name; /* a hash */
    size_t class;  /* where its name starts in `names` */
};

struct js_classes {
    struct js_members VEC(struct js_member) members; /* by line */
    struct bytes names;
};

void js_classes_scan(struct js_classes *classes, struct text source);
void js_classes_free(struct js_classes *classes);

/* The class that declares `function`, as V8 names it, on `line`. NULL if there is none, or the text is not
 * what V8 ran. */
const char *js_classes_find(const struct js_classes *classes, uint32_t line, struct text function);
