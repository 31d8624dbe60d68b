/* Refuses a query that is bound to outrun its limit of time, as soon as its pace shows that. */
#pragma once

#include "base/error.h"
#include "store/record.h"

/* A zeroed one has not started. */
typedef struct Deadline {
    nsec_t started;    /* by CLOCK_MONOTONIC */
    uint64_t first_at; /* the place in the stores' bytes where the window began */
    nsec_t first_time; /* and the time there */
} Deadline;

typedef struct ScanProgress {
    uint64_t done, total; /* bytes of the stores, in the window or not */
    Span left;            /* of the window */
} ScanProgress;

/* Fails with -ETIMEDOUT. */
int deadline_check(Deadline *deadline, nsec_t limit, ScanProgress progress, Error *error);
