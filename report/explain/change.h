/* One thing that changed on a host, and what all steps of an inquiry share. */
#pragma once

#include "query/history.h"
#include "report/explain/measures.h"

typedef enum ChangeKind {
    CHANGE_RISE,
    CHANGE_NEW, /* a rise from nothing */
    CHANGE_FALL,
    CHANGE_GROWTH, /* of a gauge */
    CHANGE_RESTART,
    CHANGE_DEPLOY,
    CHANGE_CRASH,
    CHANGE_CRASH_LOOP,
    CHANGE_OOM_KILL,
    CHANGE_BOOT,
} ChangeKind;

/* Its texts are those of the inquiry's histories. */
typedef struct Change {
    ChangeKind kind;
    CurveKey key; /* without an app, it is of all that the unit or cgroup holds */
    const char *unit;
    Measure measure;
    Span span, baseline;
    bool lasts;         /* to the end of what was read */
    bool began_earlier; /* than that, so its baseline is of earlier days */
    double base, value; /* rates a second, or a gauge's levels */
    double impact;      /* how it ranks, in seconds of one more busy CPU */

    size_t occurrences; /* of the like, itself included */
    nsec_t interval;    /* between those, or 0 */
    bool is_routine;
    HistoryLife life; /* the process that ended; of one that grew or was killed, only the pid */
} Change;

typedef ARRAY(Change) Changes;

static inline bool change_is_of_rate(const Change *change) {
    return change->kind <= CHANGE_FALL;
}

static inline bool change_is(const Change *change, const char *event) {
    return change->kind <= CHANGE_NEW && streq(change->key.event, event);
}

static inline bool who_is_host(const Who *who) {
    return !*who->unit && !*who->cgroup && !*who->pod && !*who->app;
}

/* In one unit, pod or cgroup. The root cgroup holds anything, so there the apps must be alike too.
 */
static inline bool who_is_together(const Who *a, const Who *b) {
    bool is_placed = *a->unit || *a->pod || strlen(a->cgroup) > 1;
    return streq(a->unit, b->unit) && streq(a->cgroup, b->cgroup) && streq(a->pod, b->pod) &&
           (is_placed || streq(a->app, b->app));
}

/* Without an app, `whole` is all of its place. */
static inline bool who_includes(const Who *whole, const Who *part) {
    return who_is_together(whole, part) && (!*whole->app || streq(whole->app, part->app));
}

static inline int who_compare_places(const Who *a, const Who *b) {
    return strcmp(a->unit, b->unit) ?: strcmp(a->cgroup, b->cgroup) ?: strcmp(a->pod, b->pod) ?: strcmp(a->container, b->container);
}

/* The inquiry into one host. */
typedef struct Inquiry {
    Query query;         /* of all events on that host */
    Selection selection; /* the query's */
    const char *host;
    Span window;       /* that findings must touch */
    History history;   /* of that and the time around */
    History functions; /* of the window alone; empty if that has too many samples */
    Changes changes;
    double noise_factor;
    size_t curves_compared;
    nsec_t baseline_time; /* the longest part of the history without a gap */
    Table texts;
} Inquiry;

typedef struct Selector {
    const char *name, *value;
} Selector;

/* Those that select someone. Returns how many. */
#define WHO_SELECTORS 5
size_t who_selectors(const Who *who, Selector ret[WHO_SELECTORS]);

/* The inquiry's query for one event of someone. `event` and `who` may be NULL. Clear `selection`
 * in any case. */
int inquiry_select(const Inquiry *inquiry, const char *event, const Who *who, Selection *selection,
                   Query *ret, Error *error);
/* Keeps a copy for as long as the inquiry. NULL stays NULL. */
const char *inquiry_keep(Inquiry *inquiry, const char *text);
/* Adds a selector for exactly that name. */
int selection_add_name(Selection *selection, const char *selector, const char *name, Error *error);
/* Adds nothing for ID_UNKNOWN. */
int selection_add_pid(Selection *selection, uint32_t pid, Error *error);
/* The name as a selector must be given it. */
void append_selector_value(Buffer *text, const char *name);

/* To whole steps, outwards. */
static inline Span span_in_steps(Span span, nsec_t step) {
    span.since = MAX(span.since, 0);
    return (Span){span.since - span.since % step, span.until + (step - span.until % step) % step};
}

static inline Span span_widened(Span span, nsec_t margin) {
    return (Span){span.since - margin, span.until + margin};
}

static inline double seconds_of(nsec_t span) {
    return (double)span / NSEC_PER_SEC;
}
