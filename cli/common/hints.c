#include "cli/common/hints.h"

#include "base/log.h"
#include "base/suggest.h"
#include "report/checks.h"
#include "report/time_format.h"

static void log_contents(const char *opening, const Coverage *whole) {
    if (whole->store.last == 0) {
        log_info("%s; the store is empty", opening);
        return;
    }
    CLEANUP(buffer_clear) Buffer events = {0};
    ARRAY_FOREACH(event, &whole->events)
        if (event->has_stacks)
            buffer_printf(&events, "%s%s",
                          events.bytes.count ? ", " : " and has the events: ", event->type.name);
    log_info("%s; the store covers %s%s", opening,
             time_format_range(whole->store.first, whole->store.last).text,
             buffer_text(&events) ?: "");
}

/* `names` has a group for each combination of `keys` in the window. People mix up app and process,
 * so a name that its own key lacks is sought among the others too. */
static void suggest_name(const Profile *names, const Key *keys, size_t key_count, size_t own,
                         const char *typed) {
    Suggestion suggestion = {.typed = typed};
    size_t best_key = own;
    for (size_t step = 0; step < key_count; step++) {
        size_t key = (own + step) % key_count;
        const char *before = suggestion.best;
        ARRAY_FOREACH(group, &names->groups) {
            const char *value = group->values[key], *rest = startswith(value, typed);
            if (key == own && rest &&
                (!*rest || (keys[key].kind == KEY_UNIT && streq(rest, ".service"))))
                return;
            if (*value)
                suggestion_consider(&suggestion, value);
        }
        best_key = suggestion.best == before ? best_key : key;
    }
    if (suggestion.best)
        log_info("no %s is called '%.100s'; did you mean --%s '%s'?", key_name(keys[own]), typed,
                 key_name(keys[best_key]), suggestion.best);
}

static void suggest_names(const Query *query) {
    static const Key keys[] = {{KEY_PROCESS}, {KEY_APP},  {KEY_UNIT},  {KEY_POD},
                               {KEY_USER},    {KEY_HOST}, {KEY_THREAD}};
    const Selection *selection = query->selection;
    /* Thinned data knows no threads. */
    size_t key_count = ELEMENTSOF(keys) - (selection->keys[KEY_THREAD].count == 0), typed = 0;
    for (size_t i = 0; i < key_count; i++)
        typed += selection->keys[keys[i].kind].count;
    Selection window = {.since = selection->since, .until = selection->until};
    window.keys[KEY_EVENT] = selection->keys[KEY_EVENT];
    Query wide = {query->stores, query->store_count, &window};
    ProfileOptions options = {keys, key_count, .without_stacks = true};
    CLEANUP(profile_clear) Profile names = {0};
    if (typed == 0 || query_profile(&wide, &options, &names, NULL) < 0)
        return;
    for (size_t i = 0; i < key_count; i++)
        ARRAY_FOREACH(pattern, &selection->keys[keys[i].kind])
            if (!pattern_is_glob(*pattern))
                suggest_name(&names, keys, key_count, i, *pattern);
}

int hint_empty_selection(Reading *reading, const Query *query, const char *opening) {
    Query everything = {query->stores, query->store_count, &SELECTION_ALL};
    CLEANUP(coverage_clear) Coverage whole = {0};
    Error error;
    int r = check_event_names(query, &error) ?: query_coverage(&everything, &whole, &error);
    if (r < 0)
        return reading_exit_status(reading, r, &error);
    log_contents(opening, &whole);
    suggest_names(query);
    return EXIT_SUCCESS;
}

int hint_check_events(Reading *reading) {
    Error error;
    int r =
        check_event_names(&reading->query, &error) ?: check_event_units(&reading->query, &error);
    return reading_exit_status(reading, r, &error);
}

int hint_check_grouping(Reading *reading, const Grouping *grouping) {
    Error error;
    return reading_exit_status(reading, check_grouping(&reading->query, grouping, &error), &error);
}

void hint_no_such_function(const Profile *profile, const char *function) {
    Suggestion suggestion = {.typed = function};
    for (size_t i = 1; i < profile->frames.count; i++)
        suggestion_consider(&suggestion, profile->frames.items[i].name);
    if (suggestion.best)
        log_info("no selected sample has the function '%s'; did you mean '%s'?", function,
                 suggestion.best);
    else
        log_info("no selected sample has the function '%s'; 'retroprof top' lists them", function);
}
