#include "report/explain/deploy.h"

#include <math.h>

#include "query/functions.h"
#include "report/explain/observed.h"
#include "report/noise.h"

#define STEP (5 * NSEC_PER_SEC)
#define LONGEST_SIDE (5 * NSEC_PER_MINUTE)
#define MIN_SIDE_STEPS 6
/* A new process first loads and compiles its code. A quarter of its time is left out, up to this.
 */
#define MAX_WARM_UP NSEC_PER_MINUTE
#define LEAST_SHARE 0.03
#define LEAST_SLOWDOWN 1.1
/* A slower function ranks like this many times its added CPU time, as it is there to stay. */
#define RANK_OF_SLOWDOWN 10

typedef struct Share {
    double own, all; /* mean rates of the function and of the program */
    double variance; /* of the logarithm of their odds */
} Share;

/* By sampling, or by how the share differs from step to step if that is more. */
static Share share_in(const Observed *observed, const Signal *own, const double *all, Span side) {
    size_t first =
        COUNT_LEADING(i, own->count, observed_span(observed, i, i + 1).since < side.since);
    size_t end =
        COUNT_LEADING(i, own->count, observed_span(observed, i, i + 1).until <= side.until);
    if (end < first + MIN_SIDE_STEPS)
        return (Share){0};
    double steps = (double)(end - first), sampling = 0, scatter = 0;
    Share share = {0};
    for (size_t i = first; i < end; i++) {
        share.own += own->values[i] / steps;
        share.all += all[i] / steps;
        sampling += own->variances[i] / (steps * steps);
    }
    if (share.own <= 0 || share.own >= share.all)
        return (Share){0};
    double part = share.own / share.all;
    for (size_t i = first; i < end; i++)
        scatter += pow(own->values[i] - part * all[i], 2) / (steps * (steps - 1));
    share.variance = fmax(sampling * (1 - part), scatter) / pow(share.own * (1 - part), 2);
    return share;
}

static double odds_of(Share share) {
    return share.own / (share.all - share.own);
}

/* Whatever its app is called on either side. */
static Signal signal_of(Observed *observed, const char *function) {
    ARRAY_FOREACH(curve, &observed->history->curves)
        if (!function || curve->key.function == function)
            curve_add_to(curve, observed->sums, observed->variances);
    return observed_take_signal(observed);
}

static int find_slower(Finding *finding, const History *history, const Span sides[2]) {
    CLEANUP(observed_clear) Observed observed = {0};
    CLEANUP(freep) double *all = calloc(history->step_count + 1, sizeof(*all));
    if (!all || observed_find(&observed, history, "cpu") < 0)
        return -ENOMEM;
    Signal whole = signal_of(&observed, NULL);
    memcpy(all, whole.values, whole.count * sizeof(*all));
    double total = 0, compared = 0, most_added = 0;
    ARRAY_FOREACH(curve, &history->curves)
        total += curve->total;
    ARRAY_FOREACH(curve, &history->curves)
        compared += curve->total >= LEAST_SHARE * total;

    ARRAY_FOREACH(curve, &history->curves) {
        if (curve->total < LEAST_SHARE * total || !*curve->key.function ||
            curve->key.function[0] == '[')
            continue;
        Signal own = signal_of(&observed, curve->key.function);
        Share before = share_in(&observed, &own, all, sides[0]),
              after = share_in(&observed, &own, all, sides[1]);
        if (before.own == 0 || after.own == 0)
            continue;
        double slowdown = odds_of(after) / odds_of(before), added = after.own * (1 - 1 / slowdown);
        /* Otherwise it is the rest that has become faster. */
        bool takes_more = after.own > before.own * sqrt(fmin(slowdown, LEAST_SLOWDOWN));
        if (slowdown < LEAST_SLOWDOWN || !takes_more || added <= most_added ||
            log(slowdown) < noise_factor(compared) * sqrt(before.variance + after.variance))
            continue;
        most_added = added;
        finding->culprit.event = "cpu";
        finding->culprit.function = inquiry_keep(finding->inquiry, curve->key.function);
        finding->culprit.slowdown = slowdown;
        finding->cause.base = before.own;
        finding->cause.value = after.own;
    }
    finding->impact +=
        RANK_OF_SLOWDOWN * most_added / NSEC_PER_SEC * seconds_of(span_length(sides[1]));
    return 0;
}

static bool is_new_build(const Frame *module, const Functions *earlier) {
    bool had_other = false;
    ARRAY_FOREACH(old, &earlier->rows)
        if (module->build_id && old->frame.build_id && streq(module->name, old->frame.name)) {
            if (streq(module->build_id, old->frame.build_id))
                return false;
            had_other = true;
        }
    return had_other && module->kind != FRAME_KERNEL;
}

/* Until it was replaced or failed again. */
static nsec_t time_left_after(const Inquiry *inquiry, const Change *restart) {
    nsec_t end = MIN(inquiry->history.coverage.store.last, inquiry->history.coverage.until);
    ARRAY_FOREACH(change, &inquiry->changes)
        if (change->kind >= CHANGE_RESTART && change->span.since > restart->span.until &&
            who_is_together(&change->key.who, &restart->key.who))
            end = MIN(end, change->span.since);
    return end - restart->span.until;
}

/* The busiest module that has a build which it did not have before. */
static int find_new_build(Finding *finding, Query *query, Selection *selection, const Span sides[2],
                          Error *error) {
    Functions modules[2] = {0};
    int r = 0;
    for (size_t i = 0; r == 0 && i < 2; i++) {
        selection->since = sides[i].since;
        selection->until = MIN(sides[i].until, sides[i].since + NSEC_PER_MINUTE);
        r = query_functions(query, BY_MODULE, &modules[i], error);
    }
    ARRAY_FOREACH(module, &modules[1].rows)
        if (!finding->culprit.new_build && is_new_build(&module->frame, &modules[0]))
            finding->culprit.new_build = inquiry_keep(finding->inquiry, module->frame.name);
    functions_clear(&modules[0]);
    functions_clear(&modules[1]);
    return r;
}

int deploy_compare(Finding *finding, Error *error) {
    Change *change = &finding->cause;
    const Coverage *coverage = &finding->inquiry->history.coverage;
    nsec_t left = time_left_after(finding->inquiry, change);
    nsec_t warm = change->span.until + MIN(left / 4, MAX_WARM_UP);
    nsec_t old_warm =
        change->life.start + MIN((change->life.time - change->life.start) / 4, MAX_WARM_UP);
    Span sides[] = {
        span_in_steps(
            (Span){MAX(change->span.since - LONGEST_SIDE, old_warm), change->span.since - STEP},
            STEP),
        span_in_steps((Span){warm + STEP, MIN(warm + LONGEST_SIDE, change->span.until + left)},
                      STEP)};
    if (!streq(change->life.who.app, change->key.who.app))
        finding->culprit.new_build = change->key.who.app;
    int r = 0;
    if (span_length(sides[0]) > 0 && span_length(sides[1]) > 0 &&
        sides[0].since >= coverage->store.only_totals_until) {
        Who unit = change->key.who;
        unit.app = "";
        CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
        CLEANUP(history_clear) History history = {0};
        Query query;
        r = inquiry_select(finding->inquiry, "cpu", &unit, &selection, &query, error) ?: query_history(&query, &(HistoryOptions){&(Spans){sides, 2}, STEP, .by_function = true}, &history, error) ?: find_new_build(finding, &query, &selection, sides, error);
        if (r == 0 && find_slower(finding, &history, sides) < 0)
            r = error_out_of_memory(error);
        change->baseline = sides[0];
        finding->compared = sides[1];
    }
    change->kind = finding->culprit.new_build ? CHANGE_DEPLOY : change->kind;
    change->is_routine &= finding->culprit.slowdown == 0 && !finding->culprit.new_build;
    return r;
}
