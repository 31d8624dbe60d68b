/* Hosts as a URL, a Host header and --listen write them. */
#pragma once

#include "base/macro.h"

/* "name", "name:80", "[::1]" or "[::1]:80" */
typedef struct HostAndPort {
    char host[256];
    const char *port; /* into the text, or NULL */
} HostAndPort;

int host_and_port_parse(const char *text, HostAndPort *ret);

/* Both are false for a name: they take only addresses written in numbers. */
bool host_is_address(const char *host);
bool host_is_loopback(const char *host);
