#include "report/explain/rates.h"

#include <math.h>

#include "report/explain/recurrence.h"
#include "report/noise.h"

/* A change must add up to this many seconds of the least rise. */
#define MIN_SECONDS 30
/* Longer than this, it ranks only slowly higher. */
#define LONG_SECONDS 300
/* A unit as a whole leads only if no app of it has most of the change. */
#define RANK_OF_WHOLE_UNIT 0.6
#define RANK_OF_FALL 0.5
/* A function can take over from others while its program's total stays. */
#define FUNCTION_LEAST_RISE (0.2 * NSEC_PER_SEC)
#define FUNCTION_LEAST_WAITING (0.5 * NSEC_PER_SEC)
#define FUNCTION_LEAST_RATIO 3
#define RANK_OF_FUNCTION 0.5

typedef ARRAY(const Curve *) Curves;

typedef struct RateSearch {
    Inquiry *inquiry;
    Observed observed;
    RateEpisodes episodes;
} RateSearch;

static Measure measure_of_curve(const CurveKey *key, const char *unit) {
    Measure measure = measure_of(key->event, key->facet, unit);
    if (*key->function) {
        measure.least_rise =
            streq(key->event, "cpu") ? FUNCTION_LEAST_RISE : FUNCTION_LEAST_WAITING;
        measure.least_ratio = FUNCTION_LEAST_RATIO;
    }
    return measure;
}

Change rate_change(const CurveKey *key, const char *unit, Span span, double base, double value) {
    Change change = {value < base ? CHANGE_FALL : CHANGE_RISE,
                     *key,
                     unit,
                     measure_of_curve(key, unit),
                     span,
                     .base = base,
                     .value = value,
                     .occurrences = 1};
    const Measure *measure = &change.measure;
    double seconds = seconds_of(span_length(span)), rise = fabs(value - base);
    /* Less work is news; less waiting is not. */
    bool is_stopped_work = streq(key->event, "cpu") && !*key->function && value <= base / 2;
    if (rise < measure->least_rise || rise * seconds < MIN_SECONDS * measure->least_rise ||
        (value < base ? !is_stopped_work : value < measure->least_ratio * base))
        return change;
    change.impact = rise / measure->heavy_rate * fmin(seconds, sqrt(seconds * LONG_SECONDS));
    change.impact *= (value < base ? RANK_OF_FALL : 1) * (*key->function ? RANK_OF_FUNCTION : 1);
    return change;
}

/* A daemon that was idle has not begun to run. */
static bool is_new(const History *history, const Signal *signal, size_t first,
                   const Change *change) {
    for (size_t step = 0; step + 1 < first; step++)
        if (signal->values[step] > 0)
            return false;
    nsec_t before = change->span.since - MAX(NSEC_PER_MINUTE, 2 * history->step);
    const Who *who = &change->key.who;
    ARRAY_FOREACH(life, &history->lives)
        if (life->start < before && who_includes(who, &life->who) &&
            (life->ending == ENDING_RUNNING || life->time > change->span.since))
            return false;
    ARRAY_FOREACH(gauge, &history->gauges)
        if (gauge->pid != ID_UNKNOWN && gauge->readings.items[0].time < before &&
            who_includes(who, &gauge->who))
            return false;
    return first > 0;
}

/* The curves have been added to the observed sums. */
static int search_signal(RateSearch *search, const CurveKey *key, const char *unit, double rank) {
    Inquiry *inquiry = search->inquiry;
    Signal signal = observed_take_signal(&search->observed);
    Measure measure = measure_of_curve(key, unit);
    if (episodes_find(
            &signal,
            &(EpisodeLimits){measure.least_rise, measure.least_ratio, inquiry->noise_factor},
            &search->episodes) < 0)
        return -ENOMEM;
    ARRAY_FOREACH(episode, &search->episodes) {
        Change change =
            rate_change(key, unit, observed_span(&search->observed, episode->first, episode->end),
                        episode->base, episode->value);
        if (!episode->is_significant || change.impact == 0)
            continue;
        if (streq(key->event, "cpu") && !*key->function &&
            is_new(&inquiry->history, &signal, episode->first, &change))
            change.kind = CHANGE_NEW;
        change.baseline = observed_span(&search->observed, episode->base_first, episode->base_end);
        change.lasts = episode->end == signal.count;
        change.impact *= rank;
        if (recurrence_judge(&search->observed, &search->episodes, episode, &change) < 0 ||
            ARRAY_PUSH(&inquiry->changes, change) < 0)
            return -ENOMEM;
    }
    return 0;
}

static bool may_matter(const CurveKey *key, const char *unit, double total) {
    /* Where a thread waits for a CPU or the disk says nothing of why. */
    if (*key->function && *key->facet && !streq(key->facet, "sleeping"))
        return false;
    return total >= MIN_SECONDS * measure_of_curve(key, unit).least_rise && key->function[0] != '[';
}

static int compare_curves(const void *left, const void *right) {
    const CurveKey *a = &(*(const Curve *const *)left)->key,
                   *b = &(*(const Curve *const *)right)->key;
    int order = strcmp(a->event, b->event) ?: strcmp(a->facet, b->facet);
    order = order ?: who_compare_places(&a->who, &b->who);
    return order ?: strcmp(a->who.app, b->who.app) ?: strcmp(a->function, b->function);
}

/* Its curves lie in a row. A storm of small programs shows only in their sum. */
static int search_unit(RateSearch *search, const Curve *const *curves, size_t count) {
    Observed *observed = &search->observed;
    double total = 0;
    int r = 0;
    for (size_t i = 0; r == 0 && i < count; i++) {
        total += curves[i]->total;
        if (!may_matter(&curves[i]->key, curves[i]->unit, curves[i]->total))
            continue;
        curve_add_to(curves[i], observed->sums, observed->variances);
        r = search_signal(search, &curves[i]->key, curves[i]->unit, 1);
    }
    CurveKey whole = curves[0]->key;
    whole.who.app = "";
    whole.who.container = *whole.who.pod ? "" : whole.who.container;
    if (r < 0 || count == 1 || observed->history != &search->inquiry->history ||
        !may_matter(&whole, curves[0]->unit, total))
        return r;
    for (size_t i = 0; i < count; i++)
        curve_add_to(curves[i], observed->sums, observed->variances);
    return search_signal(search, &whole, curves[0]->unit, RANK_OF_WHOLE_UNIT);
}

static bool is_of_same_unit(const CurveKey *a, const CurveKey *b) {
    return a->event == b->event && a->facet == b->facet && who_is_together(&a->who, &b->who);
}

static int search_history(RateSearch *search, const History *history) {
    CLEANUP(array_clear) Curves curves = {0};
    ARRAY_FOREACH(curve, &history->curves)
        if (ARRAY_PUSH(&curves, curve) < 0)
            return -ENOMEM;
    ARRAY_SORT(&curves, compare_curves);
    int r = 0;
    for (size_t first = 0, end = 0; r == 0 && first < curves.count; first = end) {
        const CurveKey *key = &curves.items[first]->key;
        while (end < curves.count && is_of_same_unit(key, &curves.items[end]->key))
            end++;
        if (first == 0 || key->event != curves.items[first - 1]->key.event)
            r = observed_find(&search->observed, history, key->event);
        Inquiry *inquiry = search->inquiry;
        inquiry->baseline_time =
            MAX(inquiry->baseline_time, (nsec_t)search->observed.longest_stretch * history->step);
        r = r ?: search_unit(search, curves.items + first, end - first);
    }
    return r;
}

static double count_comparisons(Inquiry *inquiry, const History *history) {
    size_t curves = 0;
    ARRAY_FOREACH(curve, &history->curves)
        curves += may_matter(&curve->key, curve->unit, curve->total);
    inquiry->curves_compared += history->curves.count;
    return (double)curves * episodes_comparisons(history->step_count);
}

int rates_find_changes(Inquiry *inquiry) {
    inquiry->noise_factor = noise_factor(count_comparisons(inquiry, &inquiry->history) +
                                         count_comparisons(inquiry, &inquiry->functions));
    RateSearch search = {inquiry};
    int r =
        search_history(&search, &inquiry->history) ?: search_history(&search, &inquiry->functions);
    observed_clear(&search.observed);
    array_clear(&search.episodes);
    return r;
}
