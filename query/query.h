/* A question to one or more stores. Each query_*() call opens the stores afresh, so it sees what a
 * running daemon has flushed, and shares nothing: any number may run on different threads.
 *
 * Results own their memory. Each has a *_clear() that fits CLEANUP and accepts a zeroed one. An
 * empty selection and damaged data are no failures: the result's Coverage tells of them. */
#pragma once

#include "query/coverage.h"
#include "query/selection.h"

typedef struct QueryHooks {
    /* Called every few milliseconds of work, with the bytes done and in all. A negative errno ends
     * the query, which fails with it. */
    int (*progress)(void *context, uint64_t done, uint64_t total);
    void *progress_context;
    /* The name for a frame that has a build ID and an address but no name, or NULL. It is asked
     * once a query for each such frame, and the name is copied at once. */
    const char *(*name_frame)(void *context, const Frame *frame);
    void *name_context;
} QueryHooks;

/* Everything is borrowed. */
typedef struct Query {
    const char *const *stores; /* folders or snapshots */
    size_t store_count;
    const Selection *selection;
    QueryHooks hooks;
    /* From the coverage of an earlier query of the same window, which spares opening every file
     * again. The new coverage then knows of no others. */
    FileRange files;
    bool is_exact;          /* a profile of a long window reads every sample too */
    size_t estimate_stacks; /* else how many it keeps; 0 for the default */
    nsec_t time_limit;      /* of each scan that adds samples up, or 0 */
} Query;

/* Sums over samples. An interval adds the part of its value and duration that is in the window. */
typedef struct Amount {
    uint64_t value;
    uint64_t samples;
    uint64_t count;    /* objects or requests */
    uint64_t duration; /* nanoseconds of waiting, or the latencies of all requests */
} Amount;

/* The most that a report gives, as JSON's integers are signed. */
#define AMOUNT_MAX ((uint64_t)INT64_MAX)

static inline uint64_t add_saturating(uint64_t a, uint64_t b) {
    return a + b < a ? UINT64_MAX : a + b;
}

static inline void amount_add(Amount *sum, const Amount *amount) {
    sum->value = add_saturating(sum->value, amount->value);
    sum->samples = add_saturating(sum->samples, amount->samples);
    sum->count = add_saturating(sum->count, amount->count);
    sum->duration = add_saturating(sum->duration, amount->duration);
}

/* The name of a member that is over AMOUNT_MAX, in the plural, or NULL. */
static inline const char *amount_find_overflow(const Amount *sum) {
    return sum->value > AMOUNT_MAX      ? "values"
           : sum->samples > AMOUNT_MAX  ? "numbers of samples"
           : sum->count > AMOUNT_MAX    ? "counts"
           : sum->duration > AMOUNT_MAX ? "durations"
                                        : NULL;
}

/* What the stores hold in the window, from their indexes alone: for `status`, `events`, and a check
 * that they open. No selector applies, so `samples` and `value` stay 0. */
int query_coverage(const Query *query, Coverage *ret, Error *error);

/* Reads and checks every byte, whatever the selection. `damage` lists what is wrong, and `samples`
 * counts what is readable. */
int query_verify(const Query *query, Coverage *ret, Error *error);
