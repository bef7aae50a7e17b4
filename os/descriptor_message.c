/* sendmsg and recvmsg with SCM_RIGHTS. */
#include "os/descriptor_message.h"

#include "os/sys.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(MESSAGE_MOST_DESCRIPTORS * sizeof(int))];
};

long message_send(int socket, struct iovec *pieces, size_t count, const struct descriptors *descriptors)
{
    size_t size = descriptors->count * sizeof(int);
    union rights rights = {{.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(rights.room + CMSG_LEN(0), descriptors->items, size);
    struct msghdr message = {.msg_iov = pieces,
                             .msg_iovlen = count,
                             .msg_control = &rights,
                             .msg_controllen = size ? CMSG_SPACE(size) : 0};
    return sys(SYS_sendmsg, socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

long message_receive(int socket, struct iovec buffer, struct descriptors *descriptors, uint64_t timeout)
{
    /* The kernel leaves the time that remains. */
    struct timespec left = {(time_t)(timeout / SECOND), (long)(timeout % SECOND)};
    struct pollfd ready = {.fd = socket, .events = POLLIN};
    while (sys(SYS_ppoll, &ready, 1, &left, NULL, 0) == -EINTR)
        continue;
    union rights rights = {0};
    struct msghdr message = {
        .msg_iov = &buffer, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    long size = sys(SYS_recvmsg, socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    bool has_rights =
        size >= 0 && rights.header.cmsg_level == SOL_SOCKET && rights.header.cmsg_type == SCM_RIGHTS;
    descriptors->count = has_rights ? (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    memcpy(descriptors->items, rights.room + CMSG_LEN(0), descriptors->count * sizeof(int));
    return size;
}

void descriptors_close(struct descriptors *descriptors)
{
    while (descriptors->count)
        sys(SYS_close, descriptors->items[--descriptors->count]);
}
