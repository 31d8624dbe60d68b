#include "cli/web/api.h"

#include "cli/web/calls_route.h"
#include "cli/web/download.h"
#include "cli/web/flame_json.h"
#include "cli/web/rows.h"
#include "cli/web/search_route.h"
#include "cli/web/source_route.h"
#include "cli/web/threads_route.h"
#include "cli/web/window.h"
#include "formats/jsonl.h"
#include "query/stream.h"
#include "query/timeline.h"
#include "report/checks.h"
#include "report/conditions.h"
#include "report/diff_noise.h"
#include "report/explain/explain.h"
#include "report/summary.h"
#include "report/time_format.h"

#define DEFAULT_GROUPS 300
#define DEFAULT_FUNCTIONS 20000
#define DEFAULT_MARKS 200

static const Grouping by_function = {.code = CODE_KEY_FUNCTION};

static json_t *texts_json(const char *const *texts, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        rows_push(&array, json_text(texts[i]));
    return array;
}

static json_t *profile_summary(const Question *question, const Profile *profile) {
    return conditions_summary_json(&question->query, &profile->coverage, profile->pruned_value);
}

static int answer_store(const Question *question, Reply *reply, Error *error) {
    CLEANUP(coverage_clear) Coverage coverage = {0};
    int r = query_coverage(&question->query, &coverage, error);
    if (r < 0)
        return r;
    json_t *events = json_array();
    ARRAY_FOREACH(event, &coverage.events)
        rows_push(&events, json_pack("{so so ss sb so so}", "name", json_text(event->type.name),
                                     "unit", json_text(event->type.unit), "shape",
                                     jsonl_shape_names[event->type.shape], "stacks",
                                     event->has_stacks, "samples", json_amount(event->samples),
                                     "period", json_amount_or_null(event->longest_period)));
    json_t *hosts = texts_json(coverage.hosts.items, coverage.hosts.count);
    return reply_set_merged(reply, summary_json(&coverage),
                            json_pack("{so so}", "hosts", hosts, "events", events), error);
}

static json_t *series_json(const Series *series, size_t key_count, size_t step_count) {
    json_t *values = json_array();
    for (size_t i = 0; i < step_count; i++)
        rows_push(&values, series->present[i] ? json_amount(series->steps[i]) : json_null());
    return json_pack("{so sb so}", "keys", texts_json(series->values, key_count), "rest",
                     series->is_rest, "values", values);
}

static int answer_timeline(const Question *question, Reply *reply, Error *error) {
    TimelineOptions options = {
        .step = question->step,
        .max_steps = question->steps,
        .keys = question->grouping.keys,
        .key_count = question->grouping.key_count,
        .max_series = question->series,
    };
    CLEANUP(timeline_clear) Timeline timeline = {0};
    int r = query_timeline(&question->query, &options, &timeline, error);
    if (r == -E2BIG)
        return error_set(error, -EDOM, "invalid step '%s': the window would have over %d of them",
                         format_span(question->step).text, TIMELINE_MAX_STEPS);
    if (r < 0)
        return r;
    json_t *all = json_array();
    ARRAY_FOREACH(series, &timeline.series)
        rows_push(&all, series_json(series, options.key_count, timeline.step_count));
    return reply_set_merged(reply, summary_json(&timeline.coverage),
                            json_pack("{so so so so}", "start", json_time(timeline.start), "step",
                                      json_amount(timeline.step), "series", all, "unobserved",
                                      spans_json(&timeline.coverage.unobserved)),
                            error);
}

typedef struct Marks {
    json_t *rows;
    size_t limit, found;
} Marks;

static int add_mark(void *context, const Sample *sample) {
    Marks *marks = context;
    if (marks->found++ >= marks->limit)
        return 0;
    CLEANUP(buffer_clear) Buffer line = {0};
    jsonl_append_sample(&line, sample);
    rows_push(&marks->rows, buffer_text(&line) ? json_loads(buffer_text(&line), 0, NULL) : NULL);
    return 0;
}

static int answer_marks(const Question *question, Reply *reply, Error *error) {
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    if (selection_copy(question->query.selection, &selection) < 0)
        return error_out_of_memory(error);
    selection_reset(&selection, "event");
    int r = selection_add(&selection, "event", "mark", error);
    if (r < 0)
        return r;
    Query query = question->query;
    query.selection = &selection;

    CLEANUP(coverage_clear) Coverage coverage = {0};
    Marks marks = {json_array(), question->limit ?: DEFAULT_MARKS};
    if ((r = query_samples(&query, add_mark, &marks, &coverage, error)) < 0) {
        json_decref(marks.rows);
        return r;
    }
    return reply_set_merged(reply, summary_json(&coverage), rows_json(marks.rows, marks.found),
                            error);
}

static int compare_groups(const void *a, const void *b) {
    const ProfileGroup *x = a, *y = b;
    return COMPARE(y->amount.value, x->amount.value) ?: strcmp(x->values[0], y->values[0]);
}

static int answer_groups(const Question *question, Reply *reply, Error *error) {
    const Grouping *by = &question->grouping;
    if (by->key_count == 0)
        return error_set(error, -EDOM, "the parameter 'by' is missing");
    ProfileOptions options = {by->keys, by->key_count, .without_stacks = true};
    CLEANUP(profile_clear) Profile profile = {0};
    int r = query_profile(&question->query, &options, &profile, error);
    if (r < 0)
        return r;
    ARRAY_SORT(&profile.groups, compare_groups);
    json_t *rows = json_array();
    size_t limit = question->limit ?: DEFAULT_GROUPS;
    for (size_t i = 0; i < MIN(profile.groups.count, limit); i++) {
        const ProfileGroup *group = &profile.groups.items[i];
        rows_push(&rows, json_pack("{so so so}", "keys", texts_json(group->values, by->key_count),
                                   "value", json_amount(group->amount.value), "samples",
                                   json_amount(group->amount.samples)));
    }
    return reply_set_merged(reply, summary_json(&profile.coverage),
                            rows_json(rows, profile.groups.count), error);
}

static int compare_totals(const void *a, const void *b) {
    const DiffRow *x = a, *y = b;
    return COMPARE(MAX(y->total, y->base_total), MAX(x->total, x->base_total))
               ?: strcmp(x->subject->code.name, y->subject->code.name);
}

/* By total, since a cut by self would lose main(). */
static json_t *functions_json(const Question *question, Diff *diff) {
    ARRAY_SORT(&diff->rows, compare_totals);
    json_t *rows = json_array();
    size_t limit = question->limit ?: DEFAULT_FUNCTIONS;
    for (size_t i = 0; i < MIN(diff->rows.count, limit); i++) {
        const DiffRow *row = &diff->rows.items[i];
        const Frame *code = &row->subject->code;
        rows_push(&rows,
                  json_pack("{so sb so so so so* so* so*}", "name", json_text(code->name), "kernel",
                            code->kind == FRAME_KERNEL, "module", json_text(code->module), "self",
                            json_amount(row->self), "total", json_amount(row->total), "base_self",
                            question->is_diff ? json_amount(row->base_self) : NULL, "base_total",
                            question->is_diff ? json_amount(row->base_total) : NULL, "noise",
                            question->is_diff ? json_amount(row->noise) : NULL));
    }
    return rows_json(rows, diff->rows.count);
}

static int compare_functions(const Question *question, Diff *ret, Error *error) {
    return diff_query(&question->request, &question->query, &by_function, question->normalization,
                      ret, error)
               ?: diff_find_noise(ret, &question->query, error);
}

/* Fills only the present side of `diff`, and a row for each of its functions. */
static int list_functions(const Question *question, Diff *diff, Error *error) {
    int r = ranking_query(&question->query, &by_function, &diff->present, error);
    ARRAY_FOREACH(row, &diff->present.rows)
        if (r >= 0 && ARRAY_PUSH(&diff->rows, (DiffRow){row, row->self.value, row->total}) < 0)
            r = error_out_of_memory(error);
    return r;
}

static int answer_functions(const Question *question, Reply *reply, Error *error) {
    CLEANUP(diff_clear) Diff diff = {0};
    int r = (question->is_diff ? compare_functions : list_functions)(question, &diff, error);
    if (r < 0)
        return r;
    json_t *summary = question->is_diff ? diff_summary_json(&diff, &question->query)
                                        : profile_summary(question, &diff.present.profile);
    return reply_set_merged(reply, summary, functions_json(question, &diff), error);
}

static int plain_tree(const Question *question, CallTree *tree, json_t **summary, Error *error) {
    const Grouping *grouping = &question->grouping;
    ProfileOptions options = {grouping->keys, grouping->key_count, .may_estimate = true};
    CLEANUP(profile_clear) Profile profile = {0};
    int r = query_profile(&question->query, &options, &profile, error);
    if (r < 0)
        return r;
    *summary = profile_summary(question, &profile);
    r = call_tree_add(tree, &profile,
                      &(CallTreeOptions){options.key_count, question->inverted,
                                         .min_share = CALL_TREE_FINEST_SHARE});
    return r < 0 ? error_out_of_memory(error) : 0;
}

static int diff_tree(const Question *question, CallTree *tree, json_t **summary, Error *error) {
    CLEANUP(diff_clear) Diff diff = {0};
    int r = diff_query_stacks(&question->request, &question->query, &question->grouping,
                              question->normalization, &diff, error);
    if (r < 0)
        return r;
    *summary = diff_summary_json(&diff, &question->query);
    r = diff_add_to_tree(&diff, &question->grouping, question->inverted, CALL_TREE_FINEST_SHARE,
                         tree);
    return r < 0 ? error_out_of_memory(error) : 0;
}

static int answer_flame(const Question *question, Reply *reply, Error *error) {
    CLEANUP(call_tree_clear) CallTree tree = {0};
    CLEANUP(json_decrefp) json_t *summary = NULL;
    int r = (question->is_diff ? diff_tree : plain_tree)(question, &tree, &summary, error);
    if (r < 0)
        return r;
    FlameGraph graph = {&tree, .is_diff = question->is_diff, .inverted = question->inverted};
    return flame_json_append(&reply->json, summary, &graph) < 0 ? error_out_of_memory(error) : 0;
}

static int answer_explain(const Question *question, Reply *reply, Error *error) {
    ExplainOptions options = {MIN(question->limit ?: EXPLAIN_DEFAULT_LIMIT, EXPLAIN_MAX_LIMIT)};
    CLEANUP(coverage_clear) Coverage coverage = {0};
    json_t *answer;
    int r = explain_query(&question->query, &options, &answer, &coverage, error);
    return r < 0 ? r : reply_set_merged(reply, answer, json_object(), error);
}

static const Route routes[] = {
    {"store", answer_store, 0, .keeps_events_apart = true},
    {"window", window_answer, TAKES_VIEW, .resolves_request = true},
    {"explain", answer_explain, TAKES_LIMIT, .keeps_events_apart = true},
    {"timeline", answer_timeline, TAKES_BY | TAKES_STEPS},
    {"marks", answer_marks, TAKES_LIMIT, .keeps_events_apart = true},
    {"groups", answer_groups, TAKES_BY | TAKES_LIMIT},
    {"functions", answer_functions, TAKES_BASE | TAKES_LIMIT},
    {"calls", calls_route_answer, TAKES_FUNCTION | TAKES_BASE | TAKES_LIMIT | TAKES_EXACT},
    {"source", source_route_answer, TAKES_FUNCTION},
    {"flame", answer_flame, TAKES_BY | TAKES_BASE | TAKES_INVERTED | TAKES_EXACT},
    {"search", search_route_answer, TAKES_BY | TAKES_SEARCH | TAKES_EXACT},
    {"threads", threads_route_answer, TAKES_LIMIT, .keeps_events_apart = true},
    {"snapshot", download_snapshot, 0, .keeps_events_apart = true},
    {"pprof", download_pprof, TAKES_EXACT},
};

const Route *api_find_route(const char *name) {
    for (const Route *route = routes; route < routes + ELEMENTSOF(routes); route++)
        if (streq(name, route->name))
            return route;
    return NULL;
}

int api_answer(const Route *route, const Question *question, Reply *reply, Error *error) {
    if (route->resolves_request)
        return route->answer(question, reply, error);
    const Query *query = &question->query;
    int r = check_event_names(query, error) ?: check_grouping(query, &question->grouping, error);
    if (r >= 0 && !route->keeps_events_apart)
        r = check_event_units(query, error);
    return r < 0 ? r : route->answer(question, reply, error);
}
