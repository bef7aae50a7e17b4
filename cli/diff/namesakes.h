/* Tells apart the functions that have one name in one file, such as anonymous ones, though their lines move.
 */
#pragma once

#include "cli/profile/tree.h"

struct namesake {
    uint32_t name, line;
    double share[SIDES];     /* of the time, with its callees; 0 if the side lacks it */
    uint32_t goes_by[SIDES]; /* a line of AFTER's, NAME_ALONE, or LINE_UNKNOWN */
};

enum { NAME_ALONE = 0 };
#define LINE_UNKNOWN UINT32_MAX

/* A zeroed one is empty. */
struct namesakes {
    struct intern keys;
    struct namesake_list VEC(struct namesake) list;
};

void namesakes_add(struct namesakes *namesakes, uint32_t name, uint32_t line, enum side side, double share);

/* Call it once, after the last namesakes_add. */
void namesakes_pair(struct namesakes *namesakes);

/* The line by which an added function goes on both sides; NAME_ALONE if it has no namesake; or LINE_UNKNOWN
 * if it cannot be told from them. */
uint32_t namesakes_line(const struct namesakes *namesakes, uint32_t name, uint32_t line, enum side side);

void namesakes_free(struct namesakes *namesakes);
