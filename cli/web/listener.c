#include "cli/web/listener.h"

#include <netdb.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/units.h"
#include "cli/web/host.h"

#define LOOPBACK "127.0.0.1"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static int parse_address(const char *address, HostAndPort *ret) {
    const char *port = startswith(address, ":") ?: address;
    if (!port[strspn(port, "0123456789")])
        *ret = (HostAndPort){LOOPBACK, *address ? port : NULL};
    else if (host_and_port_parse(address, ret) < 0)
        return -EINVAL;
    uint64_t number;
    return ret->port && parse_unsigned(ret->port, UINT16_MAX, &number) < 0 ? -EINVAL : 0;
}

/* Returns the socket. */
static int listen_on(const char *host, const char *port, Error *error) {
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
    int failure = getaddrinfo(host, port, &hints, &found);
    if (failure)
        return error_set(error, -EHOSTUNREACH, "cannot find %s: %s", host, gai_strerror(failure));
    CLEANUP(closep) int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_set(error, negative_errno(), "cannot listen on %s port %s: %m", host, port);
    return TAKE_FD(fd);
}

static int describe(int fd, Listener *listener) {
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof(bound);
    char host[INET6_ADDRSTRLEN], port[8];
    if (getsockname(fd, (struct sockaddr *)&bound, &size) < 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return negative_errno();
    listener->is_loopback = host_is_loopback(host);
    const char *shown = streq(host, "0.0.0.0") || streq(host, "::") ? "localhost" : listener->host;
    (void)snprintf(listener->authority, sizeof(listener->authority),
                   strchr(shown, ':') ? "[%s]:%s" : "%s:%s", shown, port);
    return 0;
}

int listener_open(const char *address, Listener *ret, Error *error) {
    HostAndPort wanted;
    if (parse_address(address, &wanted) < 0)
        return error_set(error, -EINVAL, "expected ADDR:PORT, such as 127.0.0.1:8080 or [::1]:0");
    CLEANUP(closep) int fd = listen_on(wanted.host, wanted.port ?: LISTEN_DEFAULT_PORT, error);
    if (fd == -EADDRINUSE && !wanted.port)
        fd = listen_on(wanted.host, "0", error);
    if (fd < 0)
        return fd == -EINVAL ? -EADDRNOTAVAIL : fd;

    Listener listener = {0};
    memcpy(listener.host, wanted.host, sizeof(listener.host));
    int r = describe(fd, &listener);
    if (r < 0)
        return error_set(error, r, "cannot read the socket's address: %m");
    listener.fd = TAKE_FD(fd);
    *ret = listener;
    return 0;
}
