/* Follows a store and delivers it, round by round, until SIGTERM or SIGINT. */
#pragma once

#include "cli/push/client.h"

/* Strings are borrowed. */
typedef struct PusherConfig {
    const char *store, *state;
    ClientConfig server;
    const char *labels; /* for every series, as "KEY=VALUE\n" lines */
    bool with_host;
    nsec_t max_age;
    /* Ends when nothing is left, and fails where it would otherwise wait for the server. */
    bool once;
} PusherConfig;

int pusher_run(const PusherConfig *config, Error *error);
