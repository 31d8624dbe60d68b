#include "cli/common/empty_selection.h"

#include "base/log.h"
#include "base/suggest.h"
#include "query/profile.h"
#include "report/command.h"
#include "report/time_format.h"

/* The answer itself has been given, so its reason must not take long. */
#define TIME_LIMIT (5 * NSEC_PER_SEC)
#define UNIT_SUFFIX ".service"

static bool narrows_samples(const char *selector) {
    return !streq(selector, "event") && !streq(selector, "frames") && !streq(selector, "leaf") &&
           !streq(selector, "idle");
}

/* Sums the request's window and events by `keys`, with the one selector `kept` unless it is NULL.
 */
static int query_wider(const Request *request, const char *kept, const Key *keys, size_t key_count,
                       Profile *ret) {
    CLEANUP(selection_clear) Selection wider = SELECTION_ALL;
    int r = selection_copy(&request->selection, &wider);
    if (r < 0)
        return r;
    for (const char *const *name = selector_names; *name; name++)
        if (!streq(*name, "event") && !(kept && streq(*name, kept)))
            selection_reset(&wider, *name);
    Query query = request_query(request);
    query.selection = &wider;
    query.time_limit = TIME_LIMIT;
    return query_profile(&query, &(ProfileOptions){keys, key_count, .without_stacks = true}, ret,
                         NULL);
}

static void append_values(Buffer *text, const Request *request, const char *selector) {
    ARRAY_FOREACH(setting, &request->settings)
        if (streq(setting->name, selector))
            command_append_option(text, selector, setting->value);
}

/* The window has samples of the event. Returns the selector that alone leaves none, or NULL. */
static const char *blame_selectors(const Request *request, Buffer *reason) {
    size_t given = 0;
    for (const char *const *name = selector_names; *name; name++) {
        if (!narrows_samples(*name) || !request_get(request, *name))
            continue;
        CLEANUP(profile_clear) Profile alone = {0};
        if (query_wider(request, *name, NULL, 0, &alone) < 0)
            return NULL;
        if (alone.coverage.samples == 0) {
            buffer_printf(reason, "no %s sample in the window passes", alone.coverage.event.name);
            append_values(reason, request, *name);
            return *name;
        }
        given++;
    }
    if (given > 1)
        buffer_append_text(reason, "each selector matches some samples, but none matches them all");
    return NULL;
}

/* The window has no samples of the event, whatever the selectors. */
static void blame_window(const Request *request, const Coverage *window, const Coverage *whole,
                         Buffer *reason) {
    const char *event = window->event.name;
    if (request->selection.until <= whole->store.first)
        buffer_append_text(reason, "the window ends before the recording begins");
    else if (request->selection.since >= whole->store.last)
        buffer_append_text(reason, "the window begins after the recording ends");
    else if (window->recorded == 0)
        buffer_append_text(reason, "nothing was being recorded in the window");
    else if (coverage_observed_in(window, coverage_window(window)) == 0)
        buffer_printf(reason, "the event '%s' was not recorded", event);
    else if (coverage_find_event(whole, event))
        buffer_printf(reason, "the window was quiet, and has no '%s' samples", event);
    else
        buffer_printf(reason, "the store has no '%s' samples", event);
}

static void log_contents(const Coverage *whole) {
    CLEANUP(buffer_clear) Buffer events = {0};
    ARRAY_FOREACH(event, &whole->events)
        if (event->has_stacks)
            buffer_printf(&events, "%s%s",
                          events.bytes.count ? ", " : " and has the events: ", event->type.name);
    log_info("the store covers %s%s", time_format_range(whole->store.first, whole->store.last).text,
             buffer_text(&events) ?: "");
}

/* A unit is typed with or without its suffix. */
static void consider_name(Suggestion *suggestion, const char *name) {
    suggestion_consider(suggestion, name);
    CLEANUP(freep)
    char *stem =
        endswith(name, UNIT_SUFFIX) ? strndup(name, strlen(name) - strlen(UNIT_SUFFIX)) : NULL;
    if (stem)
        suggestion_consider(suggestion, stem);
    if (stem && suggestion->best == stem)
        suggestion->best = name;
}

/* `names` has a group for each combination of `keys` in the window. People mix up app and process,
 * so a name that its own key lacks is sought among the others too. Returns whether one was near. */
static bool suggest_name(const Profile *names, const Key *keys, size_t key_count, size_t own,
                         const char *typed) {
    Suggestion suggestion = {.typed = typed};
    size_t best_key = own;
    for (size_t step = 0; step < key_count; step++) {
        size_t key = (own + step) % key_count;
        const char *before = suggestion.best;
        ARRAY_FOREACH(group, &names->groups) {
            const char *value = group->values[key], *rest = startswith(value, typed);
            if (key == own && rest &&
                (!*rest || (keys[key].kind == KEY_UNIT && streq(rest, UNIT_SUFFIX))))
                return false;
            if (*value)
                consider_name(&suggestion, value);
        }
        best_key = suggestion.best == before ? best_key : key;
    }
    if (suggestion.best)
        log_info("no %s is called '%.100s'; did you mean --%s '%s'?", key_name(keys[own]), typed,
                 key_name(keys[best_key]), suggestion.best);
    return suggestion.best != NULL;
}

static bool suggest_names(const Request *request) {
    static const Key keys[] = {{KEY_PROCESS}, {KEY_APP},  {KEY_UNIT},  {KEY_POD},
                               {KEY_USER},    {KEY_HOST}, {KEY_THREAD}};
    const Selection *selection = &request->selection;
    /* Thinned data knows no threads. */
    size_t key_count = ELEMENTSOF(keys) - (selection->keys[KEY_THREAD].count == 0), typed = 0;
    for (size_t i = 0; i < key_count; i++)
        typed += selection->keys[keys[i].kind].count;
    CLEANUP(profile_clear) Profile names = {0};
    if (typed == 0 || query_wider(request, NULL, keys, key_count, &names) < 0)
        return false;
    bool suggested = false;
    for (size_t i = 0; i < key_count; i++)
        ARRAY_FOREACH(pattern, &selection->keys[keys[i].kind])
            if (!pattern_is_glob(*pattern))
                suggested |= suggest_name(&names, keys, key_count, i, *pattern);
    return suggested;
}

static void suggest_listing(const Request *request, const char *selector) {
    if (key_from_name(selector).kind == KEY_LABEL)
        return;
    CLEANUP(buffer_clear) Buffer top = {0};
    command_append_scope(&top, "top", request);
    command_append_option(&top, "by", selector);
    log_info("this lists what there is: %s", buffer_text(&top) ?: "");
}

void empty_selection_log(const Request *request, const Coverage *whole, const char *opening) {
    if (whole->store.last == 0) {
        log_info("%s: the store is empty", opening);
        return;
    }
    CLEANUP(profile_clear) Profile window = {0};
    CLEANUP(buffer_clear) Buffer reason = {0};
    const char *selector = NULL;
    bool is_known = query_wider(request, NULL, NULL, 0, &window) >= 0;
    if (is_known && window.coverage.samples > 0)
        selector = blame_selectors(request, &reason);
    else if (is_known)
        blame_window(request, &window.coverage, whole, &reason);
    log_info("%s%s%s", opening, reason.bytes.count ? ": " : "", buffer_text(&reason) ?: "");
    log_contents(whole);
    if (window.coverage.samples > 0 && !suggest_names(request) && selector)
        suggest_listing(request, selector);
}
