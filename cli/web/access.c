#include "cli/web/access.h"

#include <stdio.h>
#include <strings.h>
#include <sys/random.h>

#include "cli/web/host.h"

int access_make_token(Access *access, Error *error) {
    uint8_t secret[TOKEN_BYTES];
    if (getrandom(secret, sizeof(secret), 0) != sizeof(secret))
        return error_set(error, negative_errno(), "cannot make a random token: %m");
    for (size_t i = 0; i < sizeof(secret); i++)
        (void)snprintf(access->token + 2 * i, 3, "%02x", secret[i]);
    return 0;
}

bool access_allows_token(const Access *access, const char *token) {
    size_t length = strlen(access->token);
    if (!token || strlen(token) != length)
        return false;
    /* Takes as long wherever they differ. */
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= token[i] ^ access->token[i];
    return difference == 0;
}

bool access_allows_host(const Access *access, const char *header) {
    HostAndPort named;
    if (!header || host_and_port_parse(header, &named) < 0)
        return false;
    for (size_t i = 0; i < access->host_name_count; i++)
        if (strcasecmp(named.host, access->host_names[i]) == 0)
            return true;
    return strcasecmp(named.host, "localhost") == 0 ||
           (access->loopback_only ? host_is_loopback(named.host) : host_is_address(named.host));
}
