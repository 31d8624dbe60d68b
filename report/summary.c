#include "report/summary.h"

#include <stdarg.h>
#include <stdio.h>

#include "query/selection.h"
#include "report/time_format.h"
#include "store/tree.h"

#define GAPS_LISTED 3

static bool has_window(const Coverage *coverage) {
    return coverage->since >= 0 && coverage->until > 0 && coverage->since <= coverage->until &&
           coverage->until != INT64_MAX;
}

void summary_append_window(const Coverage *coverage, Buffer *text) {
    if (has_window(coverage))
        buffer_printf(text, "%s (%s)", time_format_range(coverage->since, coverage->until).text,
                      format_span(coverage->until - coverage->since).text);
    else
        buffer_append_text(text, "nothing recorded");
}

void summary_append_totals(const Coverage *coverage, Buffer *text) {
    const EventType *event = &coverage->event;
    bool is_mixed = coverage->has_several_events && !streq(event->name, EVENT_WALL);
    buffer_printf(text, "%s%s: %s sample%s", event->name, is_mixed ? " and other events" : "",
                  format_count(coverage->samples).text, coverage->samples == 1 ? "" : "s");
    /* Other profilers' files may have nothing but that count. */
    if (coverage->samples == 0 ||
        (endswith(event->name, "samples") && coverage->value == coverage->samples))
        return;
    buffer_printf(text, ", %s", format_amount(event->unit, coverage->value).text);
    if (streq(event->unit, "faults"))
        buffer_append_text(text, " faults");
    /* Such a file's first moment has the samples of all its length. */
    bool is_cut = coverage_lacks_times(coverage) && coverage->until < coverage->store.last;
    if (event->shape == SHAPE_GAUGE || coverage->rate_time < NSEC_PER_SEC || is_cut)
        return;
    double rate = share_of(coverage->value, coverage->rate_time);
    if (streq(event->unit, "nanoseconds"))
        buffer_printf(text, " (%.2f %s)", rate,
                      (streq(event->name, "cpu") || streq(event->name, "run")) && !is_mixed
                          ? "CPUs"
                          : "threads");
    else if (streq(event->unit, "bytes"))
        buffer_printf(text, " (%s/s)", format_size((uint64_t)(rate * NSEC_PER_SEC)).text);
}

void summary_append_idle(const Coverage *coverage, Buffer *text) {
    if (coverage->idle_value > 0)
        buffer_printf(text, "Set apart: %s of threads that only waited for work (--idle show)",
                      format_amount("nanoseconds", coverage->idle_value).text);
}

void summary_append_gaps(const Coverage *coverage, Buffer *text) {
    size_t count = coverage->gaps.count;
    if (count == 0)
        return;
    nsec_t length = 0;
    ARRAY_FOREACH(gap, &coverage->gaps)
        length += gap->until - gap->since;
    buffer_printf(text, "%zu gap%s in the recording, %s%s", count, count == 1 ? "" : "s",
                  format_span(length).text, count == 1 ? "" : " in all");
    for (size_t i = 0; i < MIN(count, GAPS_LISTED); i++) {
        Span gap = coverage->gaps.items[i];
        buffer_printf(text, "%s %s", i == 0 ? ":" : ";",
                      time_format_range(gap.since - gap.since % NSEC_PER_SEC,
                                        gap.until - gap.until % NSEC_PER_SEC)
                          .text);
    }
    if (count > GAPS_LISTED)
        buffer_printf(text, "; and %zu more", count - GAPS_LISTED);
}

static json_t *span_json(nsec_t since, nsec_t until) {
    return json_pack("{ss ss}", "since", time_format_utc(since).text, "until",
                     time_format_utc(until).text);
}

json_t *spans_json(const Spans *spans) {
    json_t *array = json_array();
    ARRAY_FOREACH(span, spans)
        json_array_append_new(array, span_json(span->since, span->until));
    return array;
}

static void append_span(json_t *array, Span span, const char *key, json_t *value) {
    json_t *object = span_json(span.since, span.until);
    json_object_set_new(object, key, value);
    json_array_append_new(array, object);
}

static json_t *losses_json(const Coverage *coverage) {
    json_t *losses = json_array();
    ARRAY_FOREACH(loss, &coverage->losses)
        append_span(losses, loss->span, "samples", json_amount(loss->samples));
    return losses;
}

static json_t *absences_json(const Coverage *coverage) {
    json_t *absences = json_array();
    ARRAY_FOREACH(absence, &coverage->absences)
        ARRAY_FOREACH(span, &absence->spans)
            append_span(absences, *span, "event", json_text(absence->event));
    return absences;
}

json_t *summary_json(const Coverage *coverage) {
    bool known = has_window(coverage);
    json_t *window = known ? span_json(coverage->since, coverage->until)
                           : json_pack("{sn sn}", "since", "until");
    json_object_set_new(window, "time_zone",
                        json_text(time_format_as(known ? coverage->until : 0, "%Z", false).text));
    json_object_set_new(window, "recorded", json_amount(coverage->recorded));
    json_object_set_new(window, "rate_time", json_amount(coverage->rate_time));
    json_object_set_new(window, "resolution",
                        json_amount(MAX(coverage->resolution, NSEC_PER_MSEC)));
    return json_pack(
        "{si so so so so so so so so so* so* so* so}", "version", REPORT_JSON_VERSION, "window",
        window, "gaps", spans_json(&coverage->gaps), "losses", losses_json(coverage), "events_off",
        absences_json(coverage), "event", json_text(coverage->event.name), "unit",
        json_text(coverage->event.unit), "samples", json_amount(coverage->samples), "total",
        json_amount(coverage->value), "margin",
        coverage->drawn_squares > 0 ? json_real(coverage_margin(coverage)) : NULL, "idle",
        coverage->idle_value ? json_amount(coverage->idle_value) : NULL, "untimed",
        coverage_lacks_times(coverage) ? json_true() : NULL, "warnings", warnings_json(coverage));
}
