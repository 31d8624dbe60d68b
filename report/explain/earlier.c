#include "report/explain/earlier.h"

#include <math.h>

#include "report/explain/observed.h"
#include "report/explain/rates.h"

/* A job need not start on time. */
#define SLACK (5 * NSEC_PER_MINUTE)
#define LONGEST_COMPARED NSEC_PER_HOUR
/* A longer window has the edges of all but very long changes within it. */
#define LONGEST_WINDOW_FOR_LEVELS (3 * NSEC_PER_HOUR)
/* Earlier days that differ by more say nothing of what is usual. */
#define AGREEMENT 1.5
#define LEAST_RATIO_OF_LEVELS 2.5
#define MAX_CHANGES_COMPARED 32

enum {
    HOURLY_OFFSETS = 2
};
static const nsec_t offsets[] = {NSEC_PER_HOUR, 2 * NSEC_PER_HOUR, NSEC_PER_DAY, 2 * NSEC_PER_DAY,
                                 7 * NSEC_PER_DAY};

typedef struct Level {
    double mean, variance, least;
    double seconds; /* that were recorded */
} Level;

static Span moved(Span span, nsec_t offset) {
    return (Span){span.since - offset, span.until - offset};
}

static Span compared_span(const Change *change) {
    return span_widened(
        (Span){change->span.since, MIN(change->span.until, change->span.since + LONGEST_COMPARED)},
        SLACK);
}

/* A job may get a new scope or a numbered unit each time. */
static bool is_same_job(const Who *a, const Who *b) {
    size_t stem = strcspn(a->unit, "0123456789@");
    return (!*a->app || streq(a->app, b->app)) && streq(a->cgroup, b->cgroup) &&
           (!*a->pod || (*a->app ? streq(a->container, b->container) : streq(a->pod, b->pod))) &&
           (a->unit[stem] && *a->app ? strncmp(a->unit, b->unit, stem) == 0
                                     : streq(a->unit, b->unit));
}

static Signal signal_of(Observed *observed, const CurveKey *key, bool exactly) {
    ARRAY_FOREACH(curve, &observed->history->curves)
        if (streq(curve->key.event, key->event) && streq(curve->key.facet, key->facet) &&
            is_same_job(&key->who, &curve->key.who) &&
            (!exactly || who_is_together(&curve->key.who, &key->who)))
            curve_add_to(curve, observed->sums, observed->variances);
    return observed_take_signal(observed);
}

/* It has no seconds unless most of the span was recorded. */
static Level level_in(const Observed *observed, const Signal *signal, Span span) {
    Level level = {.least = INFINITY};
    double steps = 0;
    for (size_t i = COUNT_LEADING(at, signal->count,
                                  observed_span(observed, at, at + 1).until <= span.since);
         i < signal->count && observed_span(observed, i, i + 1).since < span.until; i++) {
        steps++;
        level.mean += signal->values[i];
        level.variance += signal->variances[i];
        level.least = fmin(level.least, signal->values[i]);
    }
    double seconds = steps * seconds_of(observed->history->step);
    if (seconds < 0.8 * seconds_of(span_length(span)))
        return (Level){0};
    return (Level){level.mean / steps, level.variance / (steps * steps), level.least, seconds};
}

/* Whether the steps at one time stood out from those around them by half as much as the change. */
static bool had_the_like(const Observed *observed, const Signal *signal, const Change *change,
                         Span span) {
    double step = seconds_of(observed->history->step), rise = change->value - change->base;
    double length = seconds_of(MIN(span_length(change->span), LONGEST_COMPARED)), best = 0;
    for (nsec_t since = span.since; since < span.since + 2 * SLACK;
         since += observed->history->step) {
        Span then =
            span_in_steps((Span){since, since + (nsec_t)((length + step) * NSEC_PER_SEC) - 1},
                          observed->history->step);
        Level during = level_in(observed, signal, then),
              before = level_in(observed, signal, (Span){span.since - SLACK, span.since});
        if (before.seconds > 0)
            best = fmax(best, (during.mean - before.mean) * during.seconds / (rise * length));
    }
    return best >= 0.5;
}

static void mark_if_routine(Observed *observed, Change *change) {
    Signal signal = signal_of(observed, &change->key, false);
    size_t recorded[2] = {0}, alike[2] = {0};
    for (size_t i = 0; i < ELEMENTSOF(offsets); i++) {
        Span then = moved(compared_span(change), offsets[i]);
        if (level_in(observed, &signal, then).seconds == 0 || then.until > change->span.since)
            continue;
        recorded[i >= HOURLY_OFFSETS]++;
        alike[i >= HOURLY_OFFSETS] += had_the_like(observed, &signal, change, then);
    }
    bool is_hourly = alike[0] == HOURLY_OFFSETS,
         is_daily = alike[1] > 0 && 2 * alike[1] >= recorded[1];
    change->is_routine = is_hourly || is_daily;
    if (change->is_routine) {
        change->occurrences = 1 + alike[!is_hourly];
        change->interval = is_hourly ? NSEC_PER_HOUR : NSEC_PER_DAY;
    }
}

static bool may_be_routine(const Inquiry *inquiry, const Change *change) {
    return change_is_of_rate(change) && !change->is_routine && !*change->key.function &&
           change->measure.role != ROLE_ECHO &&
           span_length(span_shared(change->span, inquiry->window)) > 0;
}

static bool has_change(const Inquiry *inquiry, const Who *who) {
    ARRAY_FOREACH(change, &inquiry->changes)
        if (!change->is_routine && who_is_together(&change->key.who, who))
            return true;
    return false;
}

/* `now` and `then` are for the curve's event. */
static int compare_level(Inquiry *inquiry, Observed *now, Observed *then, const Curve *curve) {
    Signal signal = signal_of(now, &curve->key, true);
    Level level = level_in(now, &signal, inquiry->window);
    signal = signal_of(then, &curve->key, false);
    double lowest = INFINITY, highest = 0, variance = 0, days = 0;
    Span latest = {0};
    for (size_t i = ELEMENTSOF(offsets); i-- > HOURLY_OFFSETS;) {
        Level day = level_in(then, &signal, moved(inquiry->window, offsets[i]));
        if (day.seconds == 0)
            continue;
        days++;
        lowest = fmin(lowest, day.mean);
        highest = fmax(highest, day.mean);
        variance = fmax(variance, day.variance);
        latest = moved(inquiry->window, offsets[i]);
    }
    Change change = rate_change(&curve->key, curve->unit, inquiry->window, highest, level.mean);
    if (days < 2 || level.seconds == 0 || change.impact == 0 ||
        highest > AGREEMENT * lowest + change.measure.least_rise ||
        level.least < AGREEMENT * highest || level.mean < LEAST_RATIO_OF_LEVELS * highest ||
        level.mean - highest < inquiry->noise_factor * sqrt(level.variance + variance))
        return 0;
    change.baseline = latest;
    change.began_earlier = change.lasts = true;
    return ARRAY_PUSH(&inquiry->changes, change);
}

static int compare_levels(Inquiry *inquiry, const History *earlier) {
    CLEANUP(observed_clear) Observed now = {0}, then = {0};
    int r = 0;
    ARRAY_FOREACH(curve, &inquiry->history.curves) {
        Measure measure = measure_of(curve->key.event, curve->key.facet, curve->unit);
        if (r == 0 && measure.role == ROLE_CAUSE &&
            curve->total >= measure.least_rise * seconds_of(span_length(inquiry->window)) &&
            !has_change(inquiry, &curve->key.who))
            r = observed_find(&now, &inquiry->history, curve->key.event) ?: observed_find(&then, earlier, curve->key.event) ?: compare_level(inquiry, &now, &then, curve);
    }
    return r;
}

static int add_earlier_spans(const Inquiry *inquiry, Span span, size_t first_offset, Spans *spans) {
    for (size_t i = first_offset; i < ELEMENTSOF(offsets); i++) {
        Span then = span_in_steps(moved(span_widened(span, SLACK), offsets[i]), NSEC_PER_MINUTE);
        if (then.until > inquiry->history.coverage.store.first && ARRAY_PUSH(spans, then) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int compare_impacts(const void *left, const void *right) {
    const Change *a = left, *b = right;
    return COMPARE(b->impact, a->impact) ?: COMPARE(a->span.since, b->span.since);
}

int earlier_compare(Inquiry *inquiry, Error *error) {
    bool compares_levels = span_length(inquiry->window) <= LONGEST_WINDOW_FOR_LEVELS;
    CLEANUP(array_clear) Spans spans = {0};
    int r =
        compares_levels ? add_earlier_spans(inquiry, inquiry->window, HOURLY_OFFSETS, &spans) : 0;
    ARRAY_SORT(&inquiry->changes, compare_impacts);
    size_t end = 0;
    for (size_t compared = 0;
         r == 0 && end < inquiry->changes.count && compared < MAX_CHANGES_COMPARED; end++)
        if (may_be_routine(inquiry, &inquiry->changes.items[end])) {
            r = add_earlier_spans(inquiry, compared_span(&inquiry->changes.items[end]), 0, &spans);
            compared++;
        }
    if (r < 0 || spans.count == 0)
        return r < 0 ? error_out_of_memory(error) : 0;
    spans_merge(&spans);
    CLEANUP(history_clear) History earlier = {0};
    if ((r = query_history(&inquiry->query, &(HistoryOptions){&spans, NSEC_PER_MINUTE}, &earlier,
                           error)) < 0)
        return r;

    CLEANUP(observed_clear) Observed observed = {0};
    for (Change *change = inquiry->changes.items; r == 0 && change < inquiry->changes.items + end;
         change++)
        if (may_be_routine(inquiry, change) &&
            (r = observed_find(&observed, &earlier, change->key.event)) == 0)
            mark_if_routine(&observed, change);
    r = r ?: compares_levels ? compare_levels(inquiry, &earlier) : 0;
    return r < 0 ? error_out_of_memory(error) : 0;
}
