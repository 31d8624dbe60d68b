/* The requests of a round that are sent side by side. */
#pragma once

#include "cli/push/client.h"
#include "cli/push/round.h"
#include "cli/push/state.h"

/* A zeroed one is empty. */
typedef struct Burst {
    size_t count;
    size_t profiles[CLIENT_MAX_REQUESTS]; /* each request's index in the round */
    Buffer bodies[CLIENT_MAX_REQUESTS];
    size_t size; /* as the server's rate limit counts it: labels, and profiles before compression */
} Burst;

void burst_clear(Burst *burst);

/* Encodes the earliest profiles that are not done: at most `limit`, no more than the server takes
 * at once, and only one of each series, so that a series arrives in order of time. `labels` is
 * added to each, as "KEY=VALUE\n" lines. */
int burst_fill(Burst *burst, const Round *round, const PushState *state, size_t limit,
               const char *labels);
