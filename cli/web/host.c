#include "cli/web/host.h"

#include <arpa/inet.h>

int host_and_port_parse(const char *text, HostAndPort *ret) {
    bool bracketed = *text == '[';
    const char *host = text + bracketed;
    size_t length = strcspn(host, bracketed ? "]" : ":");
    if (length == 0 || length >= sizeof(ret->host) || (bracketed && !host[length]))
        return -EINVAL;
    const char *rest = host + length + bracketed;
    if (*rest && (*rest != ':' || !rest[1] || rest[1 + strspn(rest + 1, "0123456789")]))
        return -EINVAL;
    *ret = (HostAndPort){.port = *rest ? rest + 1 : NULL};
    memcpy(ret->host, host, length);
    return 0;
}

bool host_is_loopback(const char *host) {
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, host, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

bool host_is_address(const char *host) {
    struct in6_addr either;
    return inet_pton(AF_INET, host, &either) == 1 || inet_pton(AF_INET6, host, &either) == 1;
}
