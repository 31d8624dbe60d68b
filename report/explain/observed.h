/* The steps of a history in which an event was recorded well enough to compare. Gaps, lost samples
 * and a recorder's first seconds are left out here, so that none of them can look like a change. */
#pragma once

#include "query/history.h"
#include "report/explain/episodes.h"

/* A zeroed one is empty. */
typedef struct Observed {
    const History *history;
    ARRAY(uint32_t) steps, stretches;
    size_t longest_stretch;   /* in steps */
    double *sums, *variances; /* by the history's steps: the caller adds curves to these */
    double *rates, *rate_variances;
} Observed;

/* Replaces what it has. Returns 0 or -ENOMEM. */
int observed_find(Observed *observed, const History *history, const char *event);
void observed_clear(Observed *observed);

/* Makes rates a second of the sums, and zeroes those for the next curves. */
Signal observed_take_signal(Observed *observed);

/* From one of a signal's steps up to another. */
Span observed_span(const Observed *observed, size_t first, size_t end);
