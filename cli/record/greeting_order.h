/* Each greeting is read by a thread of its own, so that a silent peer holds up no one. But a fork child does
 * not wait for an answer, so its own next program, or its child, may greet before it has been admitted. */
#pragma once

#include "vec.h"

struct pending_greeting {
    int socket;
    uint32_t pid;
};

/* The connections that have not been admitted yet, oldest first. A zeroed one is empty. */
struct greeting_order VEC(struct pending_greeting);

void greeting_order_add(struct greeting_order *order, int socket, uint32_t pid);
/* Whether no older connection of the same process, or of `parent`, is pending. */
bool greeting_order_is_due(const struct greeting_order *order, int socket, uint32_t pid, uint32_t parent);
void greeting_order_remove(struct greeting_order *order, int socket);
