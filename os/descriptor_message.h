/* A message on a Unix socket, with descriptors. Safe in a hook. */
#pragma once

#include "basics.h"

#include <sys/uio.h>

enum { MESSAGE_MOST_DESCRIPTORS = 8 };

struct descriptors {
    int items[MESSAGE_MOST_DESCRIPTORS];
    size_t count;
};

/* Both return the size of the message, or a negative errno value. Sending neither waits nor raises a signal.
 */
long message_send(int socket, struct iovec *pieces, size_t count, const struct descriptors *descriptors);
/* Waits for at most `timeout`. The descriptors are the caller's to close. */
long message_receive(int socket, struct iovec buffer, struct descriptors *descriptors, uint64_t timeout);

void descriptors_close(struct descriptors *descriptors);
