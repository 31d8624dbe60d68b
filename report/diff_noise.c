#include "report/diff_noise.h"

#include "query/timeline.h"
#include "report/noise.h"
#include "report/numbers.h"

/* A window is compared with so many of its like on each side, or else cut into so many steps. */
#define NEIGHBOURS 8
#define STEPS 24
#define MIN_COMPARISONS 6
/* The neighbours of a longer window would take long to read. */
#define LONGEST_WITH_NEIGHBOURS NSEC_PER_HOUR

/* What a sample stands for. A gauge and a count of calls are exact. */
static double weight_of(const Coverage *coverage) {
    bool is_exact = coverage->event.shape == SHAPE_GAUGE || streq(coverage->event.name, "call");
    return is_exact ? 0 : share_of(coverage->value, coverage->samples);
}

/* How much neighbouring steps of a span differ, beyond sampling, as the variance of the logarithm
 * of one. Those that touch `apart` are left out. It is -1 if too few were recorded. */
static int compare_steps(Query query, Span span, nsec_t step, Span apart, double *ret,
                         Error *error) {
    Selection selection = *query.selection;
    selection.since = span.since;
    selection.until = span.until;
    /* These would take reading stacks, and what is left varies as the whole does. */
    selection.match.count = selection.exclude.count = selection.through.count = 0;
    selection.hides_idle = selection.ends_at_own = false;
    query.selection = &selection;
    CLEANUP(timeline_clear) Timeline timeline = {0};
    int r = query_timeline(&query, &(TimelineOptions){step, STEPS, .from_since = step > 0},
                           &timeline, error);
    double changes[STEPS], sampling = 0, weight = weight_of(&timeline.coverage);
    size_t count = 0;
    for (size_t i = 1;
         r == 0 && timeline.series.count > 0 && i < timeline.step_count && count < STEPS; i++) {
        Span both = {timeline_step_span(&timeline, i - 1).since,
                     timeline_step_span(&timeline, i).until};
        const uint64_t *steps = timeline.series.items[0].steps;
        double mean = ((double)steps[i] + (double)steps[i - 1]) / 2;
        if (mean == 0 || span_length(span_shared(both, apart)) > 0 ||
            coverage_observed_in(&timeline.coverage, both) < 2 * timeline.step - timeline.step / 50)
            continue;
        changes[count++] = ((double)steps[i] - (double)steps[i - 1]) / mean;
        sampling += weight / mean;
    }
    double spread = noise_spread(changes, count, step > 0 ? (double)count : INFINITY);
    *ret = count < MIN_COMPARISONS ? -1 : fmax(spread * spread / 2 - sampling / (double)count, 0);
    return r;
}

/* The variance of a side's total, beyond that of sampling, as a share of its square. Without
 * neighbours only its own steps tell, which do not show a slow drift. */
static int find_variation(Query query, const Coverage *coverage, double *ret, Error *error) {
    Span window = coverage_window(coverage);
    nsec_t length = span_length(window) - span_length(window) % NSEC_PER_MSEC;
    *ret = -1;
    int r = 0;
    if (coverage->samples >= STEPS && weight_of(coverage) > 0 && length > 0) {
        /* Whole minutes are answered from sealed totals. */
        nsec_t since =
            window.since - (length % NSEC_PER_MINUTE ? 0 : window.since % NSEC_PER_MINUTE);
        Span around = {since - NEIGHBOURS * length,
                       since + (NEIGHBOURS + 1 + (since != window.since)) * length};
        query.files = (FileRange){0};
        if (length <= LONGEST_WITH_NEIGHBOURS && around.since > 0)
            r = compare_steps(query, around, length, window, ret, error);
        if (r == 0 && *ret < 0 && (r = compare_steps(query, window, 0, (Span){0}, ret, error)) == 0)
            *ret /= STEPS / 2.0;
    }
    *ret = fmax(*ret, 0);
    return r;
}

int diff_find_noise(Diff *diff, const Query *query, Error *error) {
    const Coverage *present = &diff->present.profile.coverage, *base = &diff->base.profile.coverage;
    double variation = 0, base_variation = 0;
    int r = diff->normalization == NORMALIZE_SHARE ? 0 : find_variation(*query, present, &variation, error) ?: find_variation(diff_base_query(diff, query), base, &base_variation, error);
    double weight = weight_of(present), base_weight = weight_of(base) * diff->scale;
    /* A sample that stands for others of thinned data weighs as much as all of them. */
    double drawn = present->drawn_squares / fmax((double)present->value, 1) +
                   base->drawn_squares / fmax((double)base->value, 1) * diff->scale;
    double factor = noise_factor((double)diff->rows.count);
    ARRAY_FOREACH(row, &diff->rows) {
        /* Had nothing changed, both sides would have this much. */
        double own = fmax(weight, weight > 0 ? share_of(row->self, row->samples) : 0),
               other = fmax(base_weight,
                            base_weight > 0 ? share_of(row->base_self, row->base_samples) : 0);
        double usual = ((double)row->self + (double)row->base_self) / 2;
        row->noise = scale_by(1, factor * sqrt(usual * (own + other + drawn) +
                                               usual * usual * (variation + base_variation)));
    }
    return r;
}
