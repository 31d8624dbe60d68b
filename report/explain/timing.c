#include "report/explain/timing.h"

#include <math.h>

#include "report/explain/observed.h"

/* The second at which the rate best divides into one level and the other. */
static nsec_t find_edge(const Observed *observed, const Signal *signal, Span around, double from,
                        double to) {
    nsec_t best = 0;
    double sum = 0, least = 0;
    for (size_t i = 0; i < signal->count; i++) {
        Span step = observed_span(observed, i, i + 1);
        if (step.since < around.since || step.until > around.until)
            continue;
        best = best ?: step.since;
        if ((sum += (signal->values[i] - from) / (to - from) - 0.5) < least) {
            least = sum;
            best = step.until;
        }
    }
    return best;
}

/* The run of seconds that leans furthest towards `to`. */
static Span find_burst(const Observed *observed, const Signal *signal, double from, double to) {
    Span best = {0};
    double sum = 0, most = 0;
    for (size_t i = 0, first = 0; i < signal->count; i++) {
        first = sum > 0 ? first : i;
        sum = fmax(sum, 0) + (signal->values[i] - from) / (to - from) - 0.5;
        if (sum > most) {
            most = sum;
            best = observed_span(observed, first, i + 1);
        }
    }
    return best;
}

int timing_sharpen(Finding *finding, Error *error) {
    Change *change = &finding->cause;
    const History *history = &finding->inquiry->history;
    const EventCoverage *event = coverage_find_event(&history->coverage, change->key.event);
    bool is_fine = event && (event->type.shape == SHAPE_POINT || history->step >= NSEC_PER_MINUTE);
    if (!change_is_of_rate(change) || !is_fine || change->began_earlier || *change->key.function ||
        change->span.since - history->step < history->coverage.store.only_totals_until)
        return 0;
    Span edges[] = {span_widened((Span){change->span.since, change->span.since}, history->step),
                    span_widened((Span){change->span.until, change->span.until}, history->step)};
    bool is_short = span_length(change->span) <= 2 * history->step;
    if (is_short)
        edges[0] = edges[1] = span_widened(change->span, history->step);
    Spans spans = {edges, is_short || change->lasts ? 1 : 2};

    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    CLEANUP(history_clear) History fine = {0};
    CLEANUP(observed_clear) Observed observed = {0};
    Query query;
    int r = inquiry_select(finding->inquiry, change->key.event, &change->key.who, &selection,
                           &query, error)
                ?: query_history(&query, &(HistoryOptions){&spans, NSEC_PER_SEC}, &fine, error);
    if (r < 0 || observed_find(&observed, &fine, change->key.event) < 0)
        return r ?: error_out_of_memory(error);
    ARRAY_FOREACH(curve, &fine.curves)
        if (streq(curve->key.facet, change->key.facet) &&
            who_is_together(&curve->key.who, &change->key.who))
            curve_add_to(curve, observed.sums, observed.variances);
    Signal signal = observed_take_signal(&observed);

    Span found = is_short
                     ? find_burst(&observed, &signal, change->base, change->value)
                     : (Span){find_edge(&observed, &signal, edges[0], change->base, change->value),
                              find_edge(&observed, &signal, edges[1], change->value, change->base)};
    found.until = change->lasts ? change->span.until : found.until;
    if (!found.since || span_length(found) == 0)
        return 0;
    double sum = 0, seconds = 0;
    for (size_t i = 0; is_short && i < signal.count; i++)
        if (span_length(span_shared(observed_span(&observed, i, i + 1), found)) > 0) {
            sum += signal.values[i];
            seconds++;
        }
    change->value = seconds > 0 ? sum / seconds : change->value;
    change->span = found;
    return 0;
}
