#include "report/checks.h"

#include "base/suggest.h"
#include "query/matcher.h"
#include "query/profile.h"
#include "report/known_events.h"

/* Counters have dots in their names, and which there are depends on the host. */
static bool needs_no_store(const char *name) {
    for (const KnownEvent *event = known_events; event->type.name; event++)
        if (strcasecmp(name, event->type.name) == 0)
            return true;
    return strchr(name, '.') || pattern_is_glob(name) || strcasecmp(name, "mark") == 0;
}

static int check_stored_event(const Query *query, const char *name, Error *error) {
    Query everything = {query->stores, query->store_count, &SELECTION_ALL, query->hooks};
    CLEANUP(coverage_clear) Coverage whole = {0};
    int r = query_coverage(&everything, &whole, error);
    if (r < 0)
        return r;
    Suggestion suggestion = {.typed = name};
    ARRAY_FOREACH(event, &whole.events) {
        if (strcasecmp(name, event->type.name) == 0)
            return 0;
        suggestion_consider(&suggestion, event->type.name);
    }
    for (const KnownEvent *event = known_events; event->type.name; event++)
        suggestion_consider(&suggestion, event->type.name);
    if (suggestion.best)
        return error_set(error, -EDOM, "unknown event '%.100s'; did you mean '%s'?", name,
                         suggestion.best);
    return error_set(error, -EDOM, "unknown event '%.100s'; 'retroprof events' lists them", name);
}

int check_event_names(const Query *query, Error *error) {
    int r = 0;
    ARRAY_FOREACH(name, &query->selection->keys[KEY_EVENT])
        if (r >= 0 && !needs_no_store(*name))
            r = check_stored_event(query, *name, error);
    return r;
}

static bool may_select_several(const Patterns *events) {
    return events->count > 1 || (events->count == 1 && pattern_is_glob(events->items[0]));
}

int check_event_units(const Query *query, Error *error) {
    if (!may_select_several(&query->selection->keys[KEY_EVENT]))
        return 0;
    CLEANUP(matcher_clear) Matcher matcher;
    if (matcher_init(&matcher, query->selection) < 0)
        return error_out_of_memory(error);
    CLEANUP(coverage_clear) Coverage coverage = {0};
    int r = query_coverage(query, &coverage, error);
    if (r < 0)
        return r;

    const EventType *first = NULL;
    ARRAY_FOREACH(event, &coverage.events) {
        const EventType *other = &event->type;
        if (!matcher_takes_event(&matcher, other->name))
            continue;
        first = first ?: other;
        if (!streq(other->unit, first->unit))
            return error_set(error, -EDOM,
                             "--event selects '%.100s' (%.30s) and '%.100s' (%.30s), which "
                             "cannot be added up; choose one",
                             first->name, first->unit, other->name, other->unit);
        if ((other->shape == SHAPE_GAUGE) != (first->shape == SHAPE_GAUGE))
            return error_set(
                error, -EDOM,
                "--event selects '%.100s' and '%.100s', of which one is a level and one "
                "an amount, so they cannot be added up; choose one",
                first->name, other->name);
    }
    return 0;
}

static int check_label(const Query *query, const Key *key, Error *error) {
    CLEANUP(profile_clear) Profile profile = {0};
    int r =
        query_profile(query, &(ProfileOptions){key, 1, .without_stacks = true}, &profile, error);
    if (r < 0 || profile.groups.count != 1 || *profile.groups.items[0].values[0])
        return r;
    CLEANUP(buffer_clear) Buffer names = {0};
    for (KeyKind kind = 0; kind < KEY_LABEL; kind++)
        buffer_printf(&names, "%s, ", key_name((Key){kind}));
    return error_set(error, -EDOM,
                     "invalid --by '%s': expected %sfunction, module, or a label that the "
                     "selected samples have",
                     key->label, buffer_text(&names) ?: "");
}

bool check_has_label(const Query *query, const char *label) {
    CLEANUP(profile_clear) Profile profile = {0};
    ProfileOptions options = {&(Key){KEY_LABEL, label}, 1, .without_stacks = true};
    return query_profile(query, &options, &profile, NULL) >= 0 && profile.groups.count > 0 &&
           (profile.groups.count > 1 || *profile.groups.items[0].values[0]);
}

int check_grouping(const Query *query, const Grouping *grouping, Error *error) {
    int r = 0;
    for (const Key *key = grouping->keys; key < grouping->keys + grouping->key_count; key++)
        if (r >= 0 && key->kind == KEY_LABEL && !known_event_with_label(key->label))
            r = check_label(query, key, error);
    return r;
}
