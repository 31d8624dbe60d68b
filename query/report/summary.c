#include "query/report/summary.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "query/report/time_format.h"
#include "store/tree.h"

#define GAPS_LISTED 3
#define DAMAGE_LISTED 5
/* Tallies cover whole segments, so a smaller loss says little about the window. */
#define LOSS_WORTH_A_WARNING 0.01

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
    buffer_printf(text, "%s: %s sample%s", event->name, format_count(coverage->samples).text,
                  coverage->samples == 1 ? "" : "s");
    if (coverage->samples == 0)
        return;
    buffer_printf(text, ", %s", format_amount(event->unit, coverage->value).text);
    if (streq(event->unit, "faults"))
        buffer_append_text(text, " faults");
    if (event->shape == SHAPE_GAUGE || coverage->recorded < NSEC_PER_SEC)
        return;
    double rate = share_of(coverage->value, coverage->recorded);
    if (streq(event->unit, "nanoseconds"))
        buffer_printf(text, " (%.2f %s)", rate, streq(event->name, "cpu") ? "CPUs" : "threads");
    else if (streq(event->unit, "bytes"))
        buffer_printf(text, " (%s/s)", format_size((uint64_t)(rate * NSEC_PER_SEC)).text);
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

void summary_warn(json_t *warnings, const char *format, ...) {
    char sentence[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(sentence, sizeof(sentence), format, arguments);
    va_end(arguments);
    json_array_append_new(warnings, json_text(sentence));
}

void summary_warn_of_pruning(json_t *warnings, uint64_t pruned, uint64_t whole) {
    if (pruned > 0)
        summary_warn(warnings,
                     "the stacks are too many to keep: the lightest, %.1f%% in all, end in %s",
                     100 * share_of(pruned, whole), FRAME_NAME_PRUNED);
}

static void warn_of_origin(const Coverage *coverage, json_t *warnings) {
    ARRAY_FOREACH(note, &coverage->notes)
        if (streq(note->key, NOTE_SNAPSHOT_DAMAGE))
            summary_warn(warnings,
                         "the snapshot was made from a damaged store, so samples may be missing");
        else if (streq(note->key, NOTE_SNAPSHOT_THINNED))
            summary_warn(warnings, "the snapshot was made from thinned data, so its oldest samples "
                                   "have no threads and are dated at their segment's start");
}

static json_t *warnings_json(const Coverage *coverage) {
    json_t *warnings = json_array();
    for (size_t i = 0; i < MIN(coverage->damage.count, DAMAGE_LISTED); i++) {
        const Damage *damage = &coverage->damage.items[i];
        summary_warn(warnings, "%s is damaged at byte %" PRIu64 " (%s), so samples may be missing",
                     damage->path, damage->offset, damage->reason);
    }
    if (coverage->damage.count > DAMAGE_LISTED)
        summary_warn(warnings, "%zu more places are damaged; 'retroprof verify' lists them",
                     coverage->damage.count - DAMAGE_LISTED);
    if (coverage->resolution > 0)
        summary_warn(warnings, "the window reaches thinned data, whose resolution is %s",
                     format_span(coverage->resolution).text);
    if (coverage->thinned_skipped)
        summary_warn(warnings,
                     "thinned data up to %s is left out, as it lacks the detail that this asks for",
                     time_format(coverage->store.thinned_until).text);
    warn_of_origin(coverage, warnings);
    uint64_t lost = coverage_tally_sum(coverage, "lost.");
    double loss = share_of(lost, lost + coverage_tally(coverage, "samples.stored"));
    if (loss >= LOSS_WORTH_A_WARNING)
        summary_warn(warnings,
                     "%s samples (%.1f%%) were lost in or near this window; 'retroprof status' "
                     "says why",
                     format_count(lost).text, 100 * loss);
    return warnings;
}

static json_t *span_json(nsec_t since, nsec_t until) {
    return json_pack("{ss ss}", "since", time_format_utc(since).text, "until",
                     time_format_utc(until).text);
}

json_t *summary_json(const Coverage *coverage) {
    json_t *gaps = json_array();
    ARRAY_FOREACH(gap, &coverage->gaps)
        json_array_append_new(gaps, span_json(gap->since, gap->until));
    bool known = has_window(coverage);
    json_t *window = known ? span_json(coverage->since, coverage->until)
                           : json_pack("{sn sn}", "since", "until");
    json_object_set_new(window, "time_zone",
                        json_text(time_format_as(known ? coverage->until : 0, "%Z", false).text));
    json_object_set_new(window, "recorded", json_amount(coverage->recorded));
    json_object_set_new(window, "resolution",
                        json_amount(MAX(coverage->resolution, NSEC_PER_MSEC)));
    return json_pack("{si so so so so so so so}", "version", REPORT_JSON_VERSION, "window", window,
                     "gaps", gaps, "event", json_text(coverage->event.name), "unit",
                     json_text(coverage->event.unit), "samples", json_amount(coverage->samples),
                     "total", json_amount(coverage->value), "warnings", warnings_json(coverage));
}
