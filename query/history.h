/* All that befell one host in some spans of time, from one pass over the stores: each event's sums
 * by step and by who, the readings of gauges, the marks, and the processes that lasted or failed.
 */
#pragma once

#include "query/query.h"

#define HISTORY_MAX_CURVES 200000
/* A shorter life is kept only if it failed. */
#define HISTORY_MIN_LIFE (10 * NSEC_PER_SEC)
#define HISTORY_MAX_LIVES 200000

/* Texts are "" where there is none. A pod's container gets a new unit at each start, so it is given
 * none. `cgroup` is set only without either. */
typedef struct Who {
    const char *unit, *cgroup, *container, *pod, *app;
} Who;

typedef struct CurveKey {
    const char *event;
    const char *facet;    /* a wait's state or a request's operation, or "" */
    const char *function; /* or "" */
    Who who;
} CurveKey;

typedef struct CurvePoint {
    uint32_t step;
    float value, variance;
} CurvePoint;

/* A curve has a point for each row that it got, until one for each step takes less room. */
typedef struct Curve {
    CurveKey key;
    const char *unit; /* of its values */
    double total;
    ARRAY(CurvePoint) points;
    bool is_dense;
} Curve;

typedef struct GaugeReading {
    nsec_t time;
    double value;
} GaugeReading;

/* Of one process, cgroup or host. It has the last reading of each step, in order. */
typedef struct Gauge {
    const char *event, *unit;
    Who who;
    uint32_t pid;      /* or ID_UNKNOWN */
    nsec_t start_time; /* the process's, or 0 */
    ARRAY(GaugeReading) readings;
} Gauge;

typedef struct HistoryMark {
    const char *kind;
    Who who;
    uint32_t pid;
    nsec_t time;
} HistoryMark;

typedef struct HistoryLife {
    Who who;
    const char *name; /* the kernel's */
    uint32_t pid, status;
    Ending ending;
    nsec_t start, time, cpu_time; /* `time` is its end, or when it was last seen running */
} HistoryLife;

typedef struct HistoryOptions {
    /* A set whose ends are multiples of `step`. Steps are numbered through all of them. Whole
     * minutes are answered from sealed totals. */
    const Spans *spans;
    nsec_t step;
    /* Keeps the program's own innermost functions apart, which means reading stacks. */
    bool by_function;
    bool with_lives;
} HistoryOptions;

typedef struct History {
    Spans spans;
    nsec_t step;
    size_t step_count;
    ARRAY(Curve) curves; /* without the waits that were labelled idle */
    ARRAY(Gauge) gauges;
    ARRAY(HistoryMark) marks;
    ARRAY(HistoryLife) lives; /* in order of start */
    bool lacks_lives;         /* beyond the limit */
    Coverage coverage;        /* also owns the strings */
} History;

/* The selection's window is not heeded. Fails with -E2BIG beyond HISTORY_MAX_CURVES. */
int query_history(const Query *query, const HistoryOptions *options, History *ret, Error *error);
void history_clear(History *history);

Span history_step_span(const History *history, size_t step);
/* Adds the curve to arrays by step. A variance is that of sampling alone. */
void curve_add_to(const Curve *curve, double *values, double *variances);

bool life_has_failed(Ending ending, uint32_t status);
