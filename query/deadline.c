#include "query/deadline.h"

#include <math.h>

#include "base/units.h"

/* The pace is trusted after this long, and only to within this factor. */
#define TRIAL (2 * NSEC_PER_SEC)
#define DOUBT 2

#define REMEDY "select less with --since, --until or --unit, or raise --timeout"

int deadline_check(Deadline *deadline, nsec_t limit, ScanProgress progress, Error *error) {
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    if (deadline->started == 0)
        *deadline = (Deadline){now, progress.done, progress.left.since};
    nsec_t taken = now - deadline->started;
    if (taken > limit)
        return error_set(error, -ETIMEDOUT, "the query took over %s; " REMEDY,
                         format_span(limit).text);
    if (taken < TRIAL || progress.done <= deadline->first_at)
        return 0;

    /* What is left ends with the stores or with the window, whichever is sooner. */
    double to_come =
        (double)(progress.total - progress.done) / (double)(progress.done - deadline->first_at);
    if (progress.left.since > deadline->first_time)
        to_come = fmin(to_come, ((double)progress.left.until - (double)progress.left.since) /
                                    (double)(progress.left.since - deadline->first_time));
    double expected = (double)taken * (1 + to_come);
    if (expected <= DOUBT * (double)limit)
        return 0;
    nsec_t seconds = (nsec_t)fmin(expected / NSEC_PER_SEC, INT32_MAX);
    return error_set(error, -ETIMEDOUT, "the query would take about %s, and may take %s; " REMEDY,
                     format_span(seconds * NSEC_PER_SEC).text, format_span(limit).text);
}
