/* A list is enough: a connection is in it for microseconds. */
#include "cli/record/greeting_order.h"

#include "cli/terminal.h"

void greeting_order_add(struct greeting_order *order, int socket, uint32_t pid)
{
    must(vec_push(order, ((struct pending_greeting){socket, pid})));
}

bool greeting_order_is_due(const struct greeting_order *order, int socket, uint32_t pid, uint32_t parent)
{
    for (size_t i = 0; i < order->count && order->items[i].socket != socket; i++)
        if (order->items[i].pid == pid || (parent && order->items[i].pid == parent))
            return false;
    return true;
}

void greeting_order_remove(struct greeting_order *order, int socket)
{
    size_t kept = 0;
    vec_each (pending, order)
        if (pending->socket != socket)
            order->items[kept++] = *pending;
    order->count = kept;
}
