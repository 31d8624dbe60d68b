#include "report/explain/evidence.h"

#include <inttypes.h>

#include "report/command.h"
#include "report/time_format.h"

#define MARGIN NSEC_PER_MINUTE

Evidence evidence_of(const Finding *finding) {
    const Change *cause = &finding->cause;
    const char *traced = finding->culprit.event;
    Evidence evidence = {"timeline", cause->key.event, cause->key.facet, cause->key.who,
                         cause->span};
    if (cause->kind == CHANGE_RESTART || cause->kind == CHANGE_DEPLOY) {
        evidence.who.app = "";
        if (span_length(finding->compared) > 0)
            return (Evidence){"diff", "cpu", "", evidence.who, finding->compared, cause->baseline};
    }
    if (traced && streq(traced, "growth") && !change_is_of_rate(cause)) {
        evidence.span.since -= cause->kind == CHANGE_OOM_KILL ? 5 * MARGIN : 0;
        return (Evidence){"top", traced, "", evidence.who,
                          span_in_steps(evidence.span, NSEC_PER_SEC)};
    }
    const EventCoverage *event =
        coverage_find_event(&finding->inquiry->history.coverage, traced ?: cause->key.event);
    if (change_is_of_rate(cause) && event && event->has_stacks)
        return (Evidence){"diff",       event->type.name, cause->key.facet,
                          evidence.who, cause->span,      cause->baseline};
    if (cause->kind >= CHANGE_RESTART) {
        evidence.verb = cause->kind == CHANGE_BOOT ? "timeline" : "ps";
        evidence.event = NULL;
    }
    evidence.span = span_in_steps(span_widened(evidence.span, MARGIN), NSEC_PER_SEC);
    return evidence;
}

typedef void SelectorVisitor(void *context, const char *selector, const char *value);

static void visit_selectors(const Evidence *evidence, const char *host, SelectorVisitor *visit,
                            void *context) {
    Selector selectors[WHO_SELECTORS + 2] = {{"host", host}};
    size_t count = 1 + who_selectors(&evidence->who, selectors + 1);
    selectors[count++] = (Selector){"label", evidence->facet};
    CLEANUP(buffer_clear) Buffer value = {0};
    for (size_t i = 0; i < count; i++) {
        if (isempty(selectors[i].value))
            continue;
        value.bytes.count = 0;
        if (i + 1 == count)
            buffer_append_text(&value, streq(evidence->event, "disk") ? "operation=" : "state=");
        append_selector_value(&value, selectors[i].value);
        visit(context, selectors[i].name, buffer_text(&value) ?: "");
    }
}

static void append_option(void *command, const char *name, const char *value) {
    command_append_option(command, name, value);
}

/* With its date and offset, so that it means the same on any day and in any zone. */
static void append_span(Buffer *command, const char *prefix, Span span) {
    long offset = (long)time_local_offset(span.since / NSEC_PER_SEC) / 60;
    buffer_printf(command, " --%ssince %s", prefix,
                  time_format_as(span.since, "%FT%T", false).text);
    if (offset == 0)
        buffer_u8(command, 'Z');
    else
        buffer_printf(command, "%c%02ld:%02ld", offset < 0 ? '-' : '+', labs(offset) / 60,
                      labs(offset) % 60);
    buffer_printf(command, " --%suntil +%" PRId64 "s", prefix,
                  (span_length(span) + NSEC_PER_SEC - 1) / NSEC_PER_SEC);
}

/* The base that diff takes unasked will do if it is as quiet as the baseline. */
static bool is_just_before(const Evidence *evidence) {
    Span span = evidence->span, baseline = evidence->baseline;
    return span.since - span_length(span) >= baseline.since && span.since >= baseline.until &&
           span.since - baseline.until <= MIN(span_length(span) / 2, 10 * NSEC_PER_SEC);
}

void evidence_append_command(const Evidence *evidence, const char *host, const Query *stores,
                             Buffer *command) {
    buffer_printf(command, "retroprof %s", evidence->verb);
    for (size_t i = 0; stores && i < stores->store_count; i++)
        append_option(command, "store", stores->stores[i]);
    if (evidence->event && !streq(evidence->event, EVENT_DEFAULT))
        append_option(command, "event", evidence->event);
    visit_selectors(evidence, host, append_option, command);
    /* Other events are charged to the program's own function unasked. */
    if (streq(evidence->verb, "diff") &&
        (streq(evidence->event, "cpu") || streq(evidence->event, "disk") ||
         streq(evidence->event, "fault")))
        append_option(command, "leaf", "own");
    append_span(command, "", evidence->span);
    if (span_length(evidence->baseline) > 0 && !is_just_before(evidence))
        append_span(command, "base-", evidence->baseline);
}

static void add_selector(void *selectors, const char *name, const char *value) {
    json_object_set_new(selectors, name, json_text(value));
}

json_t *evidence_json(const Evidence *evidence, const char *host) {
    json_t *selectors = json_object();
    visit_selectors(evidence, host, add_selector, selectors);
    Span baseline = span_length(evidence->baseline) > 0 ? evidence->baseline : (Span){0};
    return json_pack("{so so so so so so}", "event", json_text(evidence->event), "selectors",
                     selectors, "since", json_time(evidence->span.since), "until",
                     json_time(evidence->span.until), "base_since", json_time(baseline.since),
                     "base_until", json_time(baseline.until));
}
