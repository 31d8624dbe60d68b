#include "cli/common/hints.h"

#include <ctype.h>

#include "base/log.h"
#include "base/suggest.h"
#include "cli/common/empty_selection.h"
#include "report/checks.h"
#include "report/command.h"
#include "report/known_events.h"

int hint_empty_selection(Reading *reading, const Request *request, const char *opening) {
    Query query = request_query(request);
    Query everything = {query.stores, query.store_count, &SELECTION_ALL};
    CLEANUP(coverage_clear) Coverage whole = {0};
    Error error;
    int r = check_event_names(&query, &error) ?: query_coverage(&everything, &whole, &error);
    if (r < 0)
        return reading_exit_status(reading, r, &error);
    empty_selection_log(request, &whole, opening);
    return EXIT_SUCCESS;
}

int hint_check_events(Reading *reading) {
    Error error;
    int r =
        check_event_names(&reading->query, &error) ?: check_event_units(&reading->query, &error);
    return reading_exit_status(reading, r, &error);
}

/* Asks the store only if no selected event is known to have the label. */
static void hint_absent_label(Reading *reading, const char *label) {
    const Patterns *selected = &reading->request.selection.keys[KEY_EVENT];
    const KnownEvent *owner = known_event_with_label(label);
    ARRAY_FOREACH(name, selected)
        if (known_event_has_label(known_event_find(*name), label))
            return;
    if (!owner || check_has_label(&reading->query, label))
        return;
    terminal_note(&reading->terminal, LOG_INFO,
                  "no selected sample has the label '%s', which comes with --event %s%s", label,
                  owner->type.name,
                  streq(label, "file") ? "; for source files, use top --by line" : "");
}

int hint_check_grouping(Reading *reading, const Grouping *grouping) {
    Error error;
    int r = check_grouping(&reading->query, grouping, &error);
    for (size_t i = 0; r >= 0 && i < grouping->key_count; i++)
        if (grouping->keys[i].kind == KEY_LABEL)
            hint_absent_label(reading, grouping->keys[i].label);
    return reading_exit_status(reading, r, &error);
}

void hint_no_frames(const Reading *reading, const Coverage *coverage) {
    const EventCoverage *event = coverage_find_event(coverage, coverage->event.name);
    if (coverage->samples == 0)
        return;
    if (event && !event->has_stacks) {
        CLEANUP(buffer_clear) Buffer timeline = {0};
        command_append_request(&timeline, "timeline", &reading->request);
        log_info("the event '%s' has no stacks; this shows it over time: %s", event->type.name,
                 buffer_text(&timeline) ?: "");
    } else if (reading->request.selection.frame_kinds) {
        log_info("no selected sample has a frame of the kinds that --frames names");
    } else {
        log_info("the selected samples have no frames");
    }
}

static bool is_of_word(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

/* As "price" is of "Orders.price" and of "price (shop/orders.py)". */
static bool has_word(const char *name, const char *word) {
    size_t length = strlen(word);
    for (const char *at = name; length > 0 && (at = strcasestr(at, word)); at++)
        if ((at == name || !is_of_word(at[-1])) && !is_of_word(at[length]))
            return true;
    return false;
}

void hint_no_such_function(const Reading *reading, const Profile *profile, const char *function) {
    NearNames with_word = {.typed = function}, near = {.typed = function};
    for (size_t i = 1; i < profile->frames.count; i++) {
        const char *name = profile->frames.items[i].name;
        (void)near_names_consider(has_word(name, function) ? &with_word : &near, name);
    }
    Advice advice = near_names_advice(with_word.best[0].name[0] ? &with_word : &near);
    CLEANUP(buffer_clear) Buffer top = {0};
    if (!advice.text[0]) {
        buffer_append_text(&top, "; this lists them: ");
        command_append_request(&top, "top", &reading->request);
    }
    log_info("no selected sample has the function '%s'%s%s", function, advice.text,
             buffer_text(&top) ?: "");
}
