/* The connections to the server, through libcurl. Credentials are read for each burst of requests,
 * so that they can be replaced. */
#pragma once

#include "cli/push/reply.h"

/* Pyroscope holds each request for up to 500 ms, so this allows 256 profiles a second. */
#define CLIENT_MAX_REQUESTS 128

/* Strings are borrowed. Of those, all but `url` may be NULL. */
typedef struct ClientConfig {
    const Protocol *protocol;
    const char *url;
    const char *tenant;
    const char *basic_auth_file, *bearer_token_file;
    const char *ca_file, *cert_file, *key_file;
    /* Asked about once a second during a request: true abandons it. client_new() needs it. */
    bool (*abandon)(void);
} ClientConfig;

/* Checks what is set, as far as that needs no file or server. */
int client_check_config(const ClientConfig *config, Error *error);

typedef struct Client Client;

int client_new(const ClientConfig *config, Client **ret, Error *error);
void client_free(Client *client);
DEFINE_CLEANUP(Client *, client_free)

typedef void (*ReplyHandler)(void *context, size_t request, const Reply *reply);

/* Sends up to CLIENT_MAX_REQUESTS bodies from the protocol's encode() side by side, and returns
 * once `handle` has had the reply to each. Replies come in any order. */
void client_push(Client *client, const Buffer *bodies, size_t count, ReplyHandler handle,
                 void *context);
