/* Who may ask. Any local user can reach a loopback port, so a request must carry a secret token.
 * Any web site can point a name of its own at that port (DNS rebinding), so a request must also
 * name the server as only its user would. */
#pragma once

#include "base/error.h"

#define TOKEN_BYTES 16

typedef struct Access {
    char token[2 * TOKEN_BYTES + 1];
    bool loopback_only;
    const char *const *host_names; /* allowed besides "localhost"; borrowed */
    size_t host_name_count;
} Access;

int access_make_token(Access *access, Error *error);

/* Each takes NULL for what a request lacks. */
bool access_allows_token(const Access *access, const char *token);
/* Any port will do, as a tunnel changes it. */
bool access_allows_host(const Access *access, const char *header);
