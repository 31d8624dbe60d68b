#include "cli/push/burst.h"

#include "base/units.h"

/* Half of what a tenant may send at once by default. A single profile may be larger. */
#define BURST_MAX_SIZE MIB

void burst_clear(Burst *burst) {
    for (size_t i = 0; i < burst->count; i++)
        buffer_clear(&burst->bodies[i]);
}

static int add_request(Burst *burst, const Round *round, size_t index, const char *labels) {
    Buffer *body = &burst->bodies[burst->count];
    burst->profiles[burst->count++] = index;
    size_t size = 0;
    int r = round->protocol->encode(&round->profiles.items[index], labels, body, &size);
    burst->size += size;
    return r;
}

static bool has_series(const Burst *burst, const Round *round, const char *series) {
    for (size_t i = 0; i < burst->count; i++)
        if (round->profiles.items[burst->profiles[i]].series == series)
            return true;
    return false;
}

int burst_fill(Burst *burst, const Round *round, const PushState *state, size_t limit,
               const char *labels) {
    size_t end = MIN(state->done + PUSH_STATE_WINDOW, round->profiles.count);
    for (size_t i = state->done; i < end && burst->count < limit; i++) {
        const PushProfile *profile = &round->profiles.items[i];
        if (push_state_is_done(state, i) || has_series(burst, round, profile->series))
            continue;
        if (burst->count > 0 && burst->size + round->protocol->size(profile).bytes > BURST_MAX_SIZE)
            break;
        int r = add_request(burst, round, i, labels);
        if (r < 0)
            return r;
    }
    return 0;
}
