/* Takes an address apart, and binds the first that its host stands for. */
#include "cli/record/window/listen.h"

#include "cli/options.h"
#include "cli/terminal.h"

#include <netdb.h>
#include <unistd.h>

enum { BACKLOG = 16 };

static int bind_to(const struct addrinfo *place)
{
    int listener = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return -errno;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, place->ai_addr, place->ai_addrlen) == 0 && listen(listener, BACKLOG) == 0)
        return listener;
    int error = -errno;
    close(listener);
    return error;
}

int listen_on(const char *address)
{
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX)
        misuse("--listen takes a port from 0 to 65535, as in 6060 or 10.0.0.5:6060, not '%s'", address);
    size_t length = colon ? colon - address : 0, brackets = length > 2 && *address == '[' && colon[-1] == ']';
    char *host = must_have(strndup(address + brackets, length - 2 * brackets));
    struct addrinfo wanted = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *places;
    int failure = getaddrinfo(*host ? host : "127.0.0.1", port, &wanted, &places), listener = -ENOENT;
    free(host);
    if (!failure) {
        for (const struct addrinfo *place = places; place && listener < 0; place = place->ai_next)
            listener = bind_to(place);
        freeaddrinfo(places);
    }
    if (listener < 0)
        say("cannot listen on %s: %s. Choose another address with --listen", address,
            failure ? gai_strerror(failure) : strerror(-listener));
    return MAX(listener, -1);
}

char *listen_address(int socket)
{
    struct sockaddr_storage place = {0};
    socklen_t size = sizeof place;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(socket, (struct sockaddr *)&place, &size);
    getnameinfo((struct sockaddr *)&place, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return format_text(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}
