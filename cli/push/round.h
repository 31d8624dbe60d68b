/* Cuts a stretch of the store into profiles that fit Pyroscope's default limits: one for each
 * series and 15 seconds, or more where that is too large. Each becomes one request. The result
 * depends only on the samples and their order. */
#pragma once

#include "base/table.h"
#include "cli/push/protocol.h"

#define ROUND_PROFILE_SPAN (15 * NSEC_PER_SEC)

typedef struct Round {
    const Protocol *protocol;
    nsec_t cutoff;
    bool with_host;

    ARRAY(PushProfile) profiles;
    uint64_t visited; /* samples, those left out too */
    uint64_t expired; /* samples from before the cutoff */
    nsec_t latest;    /* of all samples, those left out too */

    Table series, strings;
    Table series_by_event; /* how many each has */
    Table growing; /* a series and a span of time -> the index of its last profile, plus 1 */
    Buffer lines;
} Round;

Round round_of(const Protocol *protocol, nsec_t cutoff, bool with_host);
void round_clear(Round *round);

/* A SampleVisitor. Counters, marks and heap snapshots are left out. */
int round_add(void *context, const Sample *sample);
/* Puts the profiles in order of time. */
int round_finish(Round *round);
