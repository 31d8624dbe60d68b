#include "report/diff.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/task.h"
#include "query/rate.h"
#include "report/conditions.h"
#include "report/rebuilt_modules.h"
#include "report/summary.h"

/* Sides whose times differ by less than this share count as equally long. */
#define SAME_LENGTH 0.01

static const char *const normalization_names[] = {"rate", "share", "none"};

int normalization_parse(const char *text, Normalization *ret, Error *error) {
    for (size_t i = 0; i < ELEMENTSOF(normalization_names); i++)
        if (strcasecmp(text, normalization_names[i]) == 0) {
            *ret = (Normalization)i;
            return 0;
        }
    return error_set(error, -EINVAL, "expected rate, share or none");
}

void diff_clear(Diff *diff) {
    array_clear(&diff->rows);
    ranking_clear(&diff->present);
    ranking_clear(&diff->base);
    request_clear(&diff->base_request);
    table_clear(&diff->folded_modules);
}

typedef struct Comparison Comparison;

typedef struct Side {
    Comparison *comparison;
    Query query;
    Ranking *ranking;
    char folded_name[FRAME_NAME_MAX];
    Error error;
} Side;

typedef enum Progress {
    PRESENT_RUNNING,
    PRESENT_DONE,
    PRESENT_FAILED,
} Progress;

struct Comparison {
    Diff *diff;
    const Request *request;
    const Query *query;
    const Grouping *grouping;
    bool with_stacks; /* the sides get profiles in place of rows */
    DiffReader *reader;
    void *reader_context;
    _Atomic Progress progress;
};

static const char *fold_frame(void *context, const Frame *frame) {
    Side *side = context;
    const QueryHooks *hooks = &side->comparison->query->hooks;
    const char *name = hooks->name_frame ? hooks->name_frame(hooks->name_context, frame) : NULL;
    if (name || !frame->module ||
        table_find(&side->comparison->diff->folded_modules, frame->module) < 0)
        return name;
    (void)snprintf(side->folded_name, sizeof(side->folded_name), "[%s]", frame->module);
    return side->folded_name;
}

/* The caller's hook hears of the base only once the present is done, so never from two threads. */
static int report_base_progress(void *context, uint64_t done, uint64_t total) {
    Comparison *comparison = context;
    const QueryHooks *hooks = &comparison->query->hooks;
    Progress progress = atomic_load(&comparison->progress);
    if (progress == PRESENT_DONE && hooks->progress)
        return hooks->progress(hooks->progress_context, done, total);
    return progress == PRESENT_FAILED ? -ECANCELED : 0;
}

static int query_side(void *argument) {
    Side *side = argument;
    const Grouping *grouping = side->comparison->grouping;
    if (side->comparison->diff->folded_modules.count > 0) {
        side->query.hooks.name_frame = fold_frame;
        side->query.hooks.name_context = side;
    }
    ranking_clear(side->ranking);
    if (side->comparison->reader)
        return side->comparison->reader(side->comparison->reader_context, &side->query,
                                        side->ranking == &side->comparison->diff->base,
                                        &side->ranking->profile, &side->error);
    if (!side->comparison->with_stacks)
        return ranking_query(&side->query, grouping, side->ranking, &side->error);
    ProfileOptions options = {grouping->keys, grouping->key_count, .may_estimate = true};
    return query_profile(&side->query, &options, &side->ranking->profile, &side->error);
}

Query diff_base_query(const Diff *diff, const Query *present) {
    Query base = *present;
    base.selection = &diff->base_request.selection;
    if (diff->base_request.stores.count > 0) {
        base.stores = diff->base_request.stores.items;
        base.store_count = diff->base_request.stores.count;
    }
    return base;
}

/* Queries both at once, with the base that belongs to `window`. */
static int query_sides(Comparison *comparison, Span window, Error *error) {
    Diff *diff = comparison->diff;
    Request *request = &diff->base_request;
    request_clear(request);
    int r = request_resolve_base(comparison->request, window, request, error);
    if (r < 0)
        return r == -EINVAL ? -EDOM : r;

    Side present = {comparison, *comparison->query, &diff->present};
    Side base = {comparison, diff_base_query(diff, comparison->query), &diff->base};
    base.query.hooks.progress = report_base_progress;
    base.query.hooks.progress_context = comparison;
    Task task = {0};
    atomic_store(&comparison->progress, PRESENT_RUNNING);
    task_start(&task, query_side, &base);
    r = query_side(&present);
    atomic_store(&comparison->progress, r < 0 ? PRESENT_FAILED : PRESENT_DONE);
    int of_base = task_wait(&task);
    if (error && (r < 0 || of_base < 0))
        *error = r < 0 ? present.error : base.error;
    return r ?: of_base;
}

static bool is_gauge(const Diff *diff) {
    return diff->present.profile.coverage.event.shape == SHAPE_GAUGE ||
           diff->base.profile.coverage.event.shape == SHAPE_GAUGE;
}

static int compare_lifetimes(Diff *diff, const Query *query, Error *error) {
    Coverage *present = &diff->present.profile.coverage, *base = &diff->base.profile.coverage;
    Query of_base = diff_base_query(diff, query);
    if (present->samples == 0 || base->samples == 0 ||
        !selections_differ_by_who(query->selection, of_base.selection))
        return 0;
    nsec_t whole = present->rate_time;
    int r = rate_over_lifetime(query, present, error);
    if (r > 0 && (r = rate_over_lifetime(&of_base, base, error)) == 0)
        present->rate_time = whole;
    diff->is_over_lifetimes = r > 0;
    diff->lacks_lifetimes = r == 0;
    return MIN(r, 0);
}

/* Why only the sides' shares can be compared, or NULL. */
static const char *find_need_for_shares(const Diff *diff) {
    const Coverage *present = &diff->present.profile.coverage, *base = &diff->base.profile.coverage;
    if (diff->normalization == NORMALIZE_SHARE || present->samples == 0 || base->samples == 0)
        return NULL;
    if (!streq(present->event.unit, base->event.unit))
        return "the sides have different units";
    bool is_undated = coverage_tally(present, TALLY_IMPORT_UNDATED) > 0 ||
                      coverage_tally(base, TALLY_IMPORT_UNDATED) > 0;
    return is_undated && diff->normalization == NORMALIZE_RATE && !is_gauge(diff)
               ? "a side does not say for how long it was recorded"
               : NULL;
}

static int choose_scale(Diff *diff, const Query *query, Error *error) {
    const Coverage *present = &diff->present.profile.coverage, *base = &diff->base.profile.coverage;
    if ((diff->need_for_shares = find_need_for_shares(diff)))
        diff->normalization = NORMALIZE_SHARE;
    if (diff->normalization == NORMALIZE_RATE && is_gauge(diff))
        diff->normalization = NORMALIZE_NONE;
    double scale = 0;
    if (diff->normalization == NORMALIZE_RATE) {
        int r = compare_lifetimes(diff, query, error);
        if (r < 0)
            return r;
        scale = share_of(present->rate_time, base->rate_time);
    } else if (diff->normalization == NORMALIZE_SHARE) {
        scale = share_of(present->value, base->value);
    }
    diff->scale = scale > 0 ? scale : 1;
    if (scale_by(base->value, diff->scale) > AMOUNT_MAX)
        return error_set(error, -EOVERFLOW,
                         "scaled by %.3g, the base adds up to more than 2^63 - 1 %s, the most that "
                         "a report can give; use --normalize share or none",
                         diff->scale, base->event.unit);
    return 0;
}

/* `key` is scratch. A file goes by its base name, as two builds are often made in two folders. */
static DiffRow *ensure_row(Diff *diff, CodeKey code, Table *index, Buffer *key,
                           const RankingRow *subject) {
    key->bytes.count = 0;
    if (code == CODE_KEY_LINE)
        buffer_printf(key, "%s/%" PRIu32, basename(subject->code.source_file ?: ""),
                      subject->code.source_line);
    for (size_t i = 0; i < KEYS_MAX && subject->values[i]; i++)
        json_append_text(key, subject->values[i]);
    buffer_u8(key, subject->code.kind == FRAME_KERNEL ? 'k' : 'u');
    buffer_append_text(key, subject->code.name ?: "");
    ssize_t position = buffer_text(key) ? table_intern(index, buffer_text(key)) : -ENOMEM;
    if (position < 0 || ((size_t)position == diff->rows.count &&
                         ARRAY_PUSH(&diff->rows, (DiffRow){.subject = subject}) < 0))
        return NULL;
    return &diff->rows.items[position];
}

static int compare_changes(const void *a, const void *b) {
    const DiffRow *x = a, *y = b;
    return COMPARE(diff_distance(y->self, y->base_self), diff_distance(x->self, x->base_self))
               ?: COMPARE(diff_distance(y->total, y->base_total), diff_distance(x->total, x->base_total))
               ?: COMPARE(y->self, x->self)
               ?: strcmp(x->subject->code.name ?: "", y->subject->code.name ?: "");
}

static int join_sides(Diff *diff, CodeKey code) {
    CLEANUP(table_clear) Table index = STRING_TABLE();
    CLEANUP(buffer_clear) Buffer key = {0};
    ARRAY_FOREACH(subject, &diff->present.rows) {
        DiffRow *row = ensure_row(diff, code, &index, &key, subject);
        if (!row)
            return -ENOMEM;
        row->self += subject->self.value;
        row->total += subject->total;
        row->count += subject->self.count;
        row->samples += subject->self.samples;
    }
    ARRAY_FOREACH(subject, &diff->base.rows) {
        DiffRow *row = ensure_row(diff, code, &index, &key, subject);
        if (!row)
            return -ENOMEM;
        row->base_self += scale_by(subject->self.value, diff->scale);
        row->base_samples += subject->self.samples;
        row->base_total += scale_by(subject->total, diff->scale);
        row->base_count += scale_by(subject->self.count, diff->scale);
    }
    ARRAY_SORT(&diff->rows, compare_changes);
    return 0;
}

/* Other profilers count these where retroprof measures an amount. perf has several names for
 * cycles, such as "cpu_core/cycles/P". */
static bool only_counts(const EventType *event) {
    return endswith(event->name, "samples") || strstr(event->name, "cycles");
}

static int check_units(const Diff *diff, Error *error) {
    const Coverage *present = &diff->present.profile.coverage, *base = &diff->base.profile.coverage;
    if (present->samples == 0 || base->samples == 0 ||
        streq(present->event.unit, base->event.unit) || only_counts(&present->event) ||
        only_counts(&base->event))
        return 0;
    return error_set(error, -EDOM, "cannot compare '%s', which is in %s, with '%s', which is in %s",
                     present->event.name, present->event.unit, base->event.name, base->event.unit);
}

static int find_window(const Query *query, Span *ret, Error *error) {
    *ret = (Span){query->selection->since, query->selection->until};
    if (ret->since >= 0 && ret->until <= STORE_MAX_TIME)
        return 0;
    CLEANUP(coverage_clear) Coverage coverage = {0};
    int r = query_coverage(query, &coverage, error);
    *ret = (Span){coverage.since, coverage.until};
    return r;
}

static int compare_sides(Comparison *comparison, Normalization normalization, Error *error) {
    Diff *diff = comparison->diff;
    *diff = (Diff){.normalization = normalization, .folded_modules = STRING_TABLE()};
    Span expected;
    int r = find_window(comparison->query, &expected, error)
                ?: query_sides(comparison, expected, error);
    /* Thinned data widens the window, and so does a flush that came in between. */
    const Coverage *coverage = &diff->present.profile.coverage;
    Span window = {coverage->since, coverage->until};
    if (r == 0 && (window.since != expected.since || window.until != expected.until))
        r = query_sides(comparison, window, error);
    if (r < 0 || (r = check_units(diff, error)) < 0)
        return r;

    if (rebuilt_modules_find(&diff->base, &diff->present, &diff->folded_modules) < 0)
        return error_out_of_memory(error);
    if (diff->folded_modules.count > 0 && (r = query_sides(comparison, window, error)) < 0)
        return r;
    return choose_scale(diff, comparison->query, error);
}

int diff_query(const Request *request, const Query *query, const Grouping *grouping,
               Normalization normalization, Diff *ret, Error *error) {
    int r = compare_sides(&(Comparison){ret, request, query, grouping}, normalization, error);
    return r == 0 && join_sides(ret, grouping->code) < 0 ? error_out_of_memory(error) : r;
}

int diff_query_stacks(const Request *request, const Query *query, const Grouping *grouping,
                      Normalization normalization, Diff *ret, Error *error) {
    return compare_sides(&(Comparison){ret, request, query, grouping, .with_stacks = true},
                         normalization, error);
}

int diff_query_with(const Request *request, const Query *query, DiffReader *reader, void *context,
                    Normalization normalization, Diff *ret, Error *error) {
    static const Grouping ungrouped;
    Comparison comparison = {ret,        request,          query,
                             &ungrouped, .reader = reader, .reader_context = context};
    return compare_sides(&comparison, normalization, error);
}

int diff_add_to_tree(const Diff *diff, const Grouping *grouping, bool inverted, double min_share,
                     CallTree *tree) {
    const Profile *present = &diff->present.profile, *base = &diff->base.profile;
    /* The stacks through one frame are a part of a larger graph, whose levels they keep. */
    bool has_levels = present->groups.count > 1 || base->groups.count > 1 ||
                      diff->base_request.selection.through.count > 0;
    size_t key_count = has_levels ? grouping->key_count : 0;
    return call_tree_add(tree, present,
                         &(CallTreeOptions){key_count, inverted, .min_share = min_share})
               ?: call_tree_add(
                      tree, base,
                      &(CallTreeOptions){key_count, inverted, true, diff->scale, min_share});
}

static void warn_of_lengths(const Diff *diff, json_t *warnings) {
    const Coverage *present = &diff->present.profile.coverage, *base = &diff->base.profile.coverage;
    if (diff->need_for_shares)
        warnings_add(warnings, "%s, so the base is scaled to the same whole",
                     diff->need_for_shares);
    if (diff->lacks_lifetimes)
        warnings_add(warnings, "a side has no life and too few samples to tell how long it lived, "
                               "so both rates are over the whole window");
    if (base->rate_time == 0 && base->samples == 0) {
        warnings_add(warnings, "the base was not recorded, so everything seems to have grown");
        return;
    }
    if (present->rate_time == 0 && present->samples == 0) {
        warnings_add(warnings, "the window was not recorded, so everything seems to have shrunk");
        return;
    }
    if (is_gauge(diff) || diff->normalization == NORMALIZE_SHARE ||
        fabs(share_of(present->rate_time, base->rate_time) - 1) < SAME_LENGTH)
        return;
    char outcome[80] = "and the base is not scaled";
    if (diff->scale != 1)
        (void)snprintf(outcome, sizeof(outcome), "so the base is scaled by %.3g to compare rates",
                       diff->scale);
    warnings_add(warnings, "the base %s for %s and the selection for %s, %s",
                 diff->is_over_lifetimes ? "lived" : "was recorded",
                 format_span(base->rate_time).text, format_span(present->rate_time).text, outcome);
}

/* As before an upgrade or before a debug package was installed, the other side then has their time
 * in their callers. */
static void warn_of_inlining(const Ranking *side, const Ranking *other, json_t *warnings) {
    enum {
        HAS_INLINED = 1,
        IN_OTHER = 2,
        OTHER_HAS_FILES = 4
    };
    CLEANUP(table_clear) Table modules = STRING_TABLE_OF(unsigned);
    unsigned *facts;
    ARRAY_FOREACH(row, &side->rows)
        if (row->code.is_inlined && row->code.module &&
            (facts = table_ensure(&modules, row->code.module)))
            *facts = HAS_INLINED;
    ARRAY_FOREACH(row, &other->rows)
        if (row->code.module && (facts = table_get(&modules, row->code.module)))
            *facts |= IN_OTHER | (row->code.source_file ? OTHER_HAS_FILES : 0);
    for (size_t i = 0; i < modules.count; i++)
        if (*(unsigned *)table_value(&modules, i) == (HAS_INLINED | IN_OTHER))
            warnings_add(warnings,
                         "only one side has the inlined functions of %s, so their time seems to "
                         "move between them and their callers",
                         (const char *)table_key(&modules, i));
}

json_t *diff_summary_json(const Diff *diff, const Query *query) {
    const Profile *present = &diff->present.profile, *base = &diff->base.profile;
    json_auto_t *summary = summary_json(&present->coverage);
    json_t *more = json_pack("{so ss sf}", "base", summary_json(&base->coverage), "normalize",
                             normalization_names[diff->normalization], "scale", diff->scale);
    if (json_object_update_new(summary, more) < 0)
        return NULL;
    json_t *warnings = json_object_get(summary, "warnings"), *warning;
    size_t i;
    json_array_foreach(json_object_get(json_object_get(summary, "base"), "warnings"), i, warning)
        warnings_add(warnings, "in the base, %s", json_string_value(warning));
    for (i = 0; i < diff->folded_modules.count; i++)
        warnings_add(warnings, "the builds of %s differ, so its frames without names are folded",
                     (const char *)table_key(&diff->folded_modules, i));
    warn_of_inlining(&diff->present, &diff->base, warnings);
    warn_of_inlining(&diff->base, &diff->present, warnings);
    warn_of_lengths(diff, warnings);
    conditions_warn(query, &present->coverage, warnings);
    warnings_add_pruning(warnings, present->pruned_value + base->pruned_value,
                         present->coverage.value + base->coverage.value);
    return TAKE_PTR(summary);
}
