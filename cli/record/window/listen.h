/* The socket of --serve. */
#pragma once

/* Listens on "PORT", ":PORT", "HOST:PORT" or "[IPV6]:PORT". With no host, that is loopback. Returns the
 * socket, or -1 after saying why. */
int listen_on(const char *address);

/* As "127.0.0.1:6060". The caller frees it. */
char *listen_address(int socket);
