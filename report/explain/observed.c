#include "report/explain/observed.h"

#include "query/episodes.h"

/* A new recorder needs this long to see every thread's waits, and to read a counter twice. */
#define SETTLING_TIME (10 * NSEC_PER_SEC)
/* The last samples are still on their way to a store that is being written. */
#define LAST_MOMENTS (2 * NSEC_PER_SEC)
#define MAX_LOST_PER_SECOND 1
/* Levels are not compared across more missing steps than this. */
#define MAX_MISSING_STEPS 5

void observed_clear(Observed *observed) {
    array_clear(&observed->steps);
    array_clear(&observed->stretches);
    free(TAKE_PTR(observed->sums));
}

static bool is_recorders(const char *event) {
    for (const char *const *known = recorder_events; *known; known++)
        if (streq(*known, event))
            return true;
    return false;
}

/* A set of the times at which the event was on, by the recorder's word or else by any recording. */
static int find_recorded(const Coverage *coverage, const char *event, Spans *set) {
    ARRAY_FOREACH(episode, &coverage->episodes)
        if (episode->kind == EPISODE_RECORDING &&
            (episode->amount == EPISODE_INFERRED || !is_recorders(event) ||
             episode_has_event(episode, event)) &&
            ARRAY_PUSH(set, (Span){episode->since, episode->until}) < 0)
            return -ENOMEM;
    spans_merge(set);
    /* Segments can lie a moment apart. */
    size_t kept = 0;
    ARRAY_FOREACH(span, set)
        if (kept > 0 && span->since - set->items[kept - 1].until < NSEC_PER_SEC)
            set->items[kept - 1].until = span->until;
        else
            set->items[kept++] = *span;
    set->count = kept;
    const EventCoverage *known = coverage_find_event(coverage, event);
    bool is_timer = known && known->type.shape == SHAPE_POINT && known->has_stacks;
    ARRAY_FOREACH(span, set) {
        span->since += is_timer ? 0 : SETTLING_TIME;
        span->until = MAX(span->until - (is_timer ? 0 : LAST_MOMENTS), span->since);
    }
    return 0;
}

static int find_spoilt(const Coverage *coverage, const char *event, Spans *set) {
    const EventCoverage *known = coverage_find_event(coverage, event);
    ARRAY_FOREACH(loss, &coverage->losses)
        if (known && known->has_stacks &&
            (nsec_t)MIN(loss->samples, INT32_MAX) * NSEC_PER_SEC >
                MAX_LOST_PER_SECOND * span_length(loss->span) &&
            ARRAY_PUSH(set, loss->span) < 0)
            return -ENOMEM;
    /* Thinned data that the query had to leave out. */
    ARRAY_FOREACH(span, &coverage->unobserved)
        if (coverage->thinned_skipped && ARRAY_PUSH(set, *span) < 0)
            return -ENOMEM;
    spans_merge(set);
    return 0;
}

int observed_find(Observed *observed, const History *history, const char *event) {
    observed_clear(observed);
    size_t room = history->step_count + 1;
    *observed = (Observed){history, .sums = calloc(4 * room, sizeof(double))};
    CLEANUP(array_clear) Spans recorded = {0}, spoilt = {0};
    if (!observed->sums || find_recorded(&history->coverage, event, &recorded) < 0 ||
        find_spoilt(&history->coverage, event, &spoilt) < 0)
        return -ENOMEM;
    observed->variances = observed->sums + room;
    observed->rates = observed->variances + room;
    observed->rate_variances = observed->rates + room;

    uint32_t stretch = 0;
    nsec_t last = 0;
    size_t length = 0;
    for (uint32_t step = 0; step < history->step_count; step++) {
        Span span = history_step_span(history, step);
        if (spans_length_within(&recorded, span) < history->step - history->step / 50 ||
            spans_length_within(&spoilt, span) > 0)
            continue;
        bool follows_gap = span.since - last > MAX_MISSING_STEPS * history->step;
        stretch += follows_gap;
        length = follows_gap ? 1 : length + 1;
        observed->longest_stretch = MAX(observed->longest_stretch, length);
        last = span.until;
        if (ARRAY_PUSH(&observed->steps, step) < 0 || ARRAY_PUSH(&observed->stretches, stretch) < 0)
            return -ENOMEM;
    }
    return 0;
}

Signal observed_take_signal(Observed *observed) {
    double seconds = (double)observed->history->step / NSEC_PER_SEC;
    for (size_t i = 0; i < observed->steps.count; i++) {
        observed->rates[i] = observed->sums[observed->steps.items[i]] / seconds;
        observed->rate_variances[i] =
            observed->variances[observed->steps.items[i]] / (seconds * seconds);
    }
    memset(observed->sums, 0, 2 * (observed->history->step_count + 1) * sizeof(double));
    return (Signal){observed->steps.count, observed->rates, observed->rate_variances,
                    observed->stretches.items};
}

Span observed_span(const Observed *observed, size_t first, size_t end) {
    return (Span){history_step_span(observed->history, observed->steps.items[first]).since,
                  history_step_span(observed->history, observed->steps.items[end - 1]).until};
}
