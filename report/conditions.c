#include "report/conditions.h"

#include "query/cgroup_path.h"
#include "query/profile.h"
#include "report/summary.h"
#include "report/time_format.h"
#include "report/warnings.h"

/* Heavy is this much of the window, or twice this much of one step of it. */
#define HEAVY_SHARE 0.05
#define MIN_HEAVY_TIME (100 * NSEC_PER_MSEC)
#define COUNTER_INTERVAL (5 * NSEC_PER_SEC)
enum {
    MAX_STEPS = 120,
    MAX_SERIES = 1024,
    MAX_LISTED = 3
};

enum {
    BY_EVENT,
    BY_HOST,
    BY_CGROUP,
    BY_APP,
    BY_PID,
    BY_KIND
};
static const Key keys[] = {{KEY_EVENT}, {KEY_HOST}, {KEY_CGROUP},
                           {KEY_APP},   {KEY_PID},  {KEY_LABEL, "kind"}};

static void keep_selectors_of(Selection *selection, const char *counter) {
    static const char *const never[] = {"event", "thread",  "tid",     "cpu",   "label",
                                        "match", "exclude", "through", "frames"};
    static const char *const of_processes[] = {"user", "app", "process", "pid", "descendants"};
    static const char *const of_cgroups[] = {"unit", "cgroup", "container", "pod"};
    bool host_wide = startswith(counter, "host.") || streq(counter, EVENT_THROTTLED);
    for (size_t i = 0; i < ELEMENTSOF(never); i++)
        selection_reset(selection, never[i]);
    for (size_t i = 0; host_wide && i < ELEMENTSOF(of_processes); i++)
        selection_reset(selection, of_processes[i]);
    for (size_t i = 0; host_wide && i < ELEMENTSOF(of_cgroups); i++)
        selection_reset(selection, of_cgroups[i]);
}

static Query query_beside(const Query *query, const Coverage *coverage,
                          const Selection *selection) {
    return (Query){query->stores,
                   query->store_count,
                   selection,
                   {query->hooks.progress, query->hooks.progress_context},
                   coverage->files};
}

static int read_counter(const Query *query, const Coverage *coverage, const char *counter,
                        const TimelineOptions *options, Timeline *ret, Error *error) {
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    if (selection_copy(query->selection, &selection) < 0)
        return error_out_of_memory(error);
    keep_selectors_of(&selection, counter);
    selection.since = coverage->since;
    selection.until = coverage->until;
    Query counters = query_beside(query, coverage, &selection);
    return selection_add(&selection, "event", counter, error)
               ?: query_timeline(&counters, options, ret, error);
}

/* `places` is grouped by host and cgroup. */
static bool holds_any(const Series *cgroup, const Profile *places) {
    ARRAY_FOREACH(place, &places->groups)
        if (streq(place->values[0], cgroup->values[BY_HOST]) &&
            cgroup_path_below(place->values[1], cgroup->values[BY_CGROUP]))
            return true;
    return false;
}

/* A quota throttles all that is below it, and knows nothing of processes. So no selector finds the
 * cgroups that matter: they are those that hold a selected sample. */
static int keep_cgroups_of_samples(const Query *query, Timeline *timeline, Error *error) {
    bool is_narrowed = selection_narrows_cgroups(query->selection) ||
                       selection_narrows_processes(query->selection);
    if (!is_narrowed || timeline->series.count == 0)
        return 0;
    Query samples = query_beside(query, &timeline->coverage, query->selection);
    CLEANUP(profile_clear) Profile places = {0};
    int r = query_profile(&samples, &(ProfileOptions){&keys[BY_HOST], 2, .without_stacks = true},
                          &places, error);
    size_t kept = 0;
    ARRAY_FOREACH(series, &timeline->series) {
        if (holds_any(series, &places))
            timeline->series.items[kept++] = *series;
        else
            series_clear(series);
    }
    timeline->series.count = kept;
    return r;
}

int conditions_timeline(const Query *query, const Coverage *coverage, const char *counter,
                        const TimelineOptions *options, Timeline *ret, Error *error) {
    if (!streq(counter, EVENT_THROTTLED))
        return read_counter(query, coverage, counter, options, ret, error);
    TimelineOptions by_cgroup = *options;
    by_cgroup.keys = keys;
    by_cgroup.key_count = ELEMENTSOF(keys);
    by_cgroup.max_series = MAX_SERIES;
    return read_counter(query, coverage, counter, &by_cgroup, ret, error)
               ?: keep_cgroups_of_samples(query, ret, error);
}

static bool is_event(const Series *series, const char *event) {
    return streq(series->values[BY_EVENT], event);
}

static size_t busiest_step(const Timeline *timeline, const Series *series) {
    size_t busiest = 0;
    for (size_t step = 1; step < timeline->step_count; step++)
        if (series->steps[step] > series->steps[busiest])
            busiest = step;
    return busiest;
}

static void append_step(Buffer *text, const Timeline *timeline, size_t step) {
    nsec_t since = timeline->start + (nsec_t)step * timeline->step;
    buffer_append_text(text, time_format_range(since, since + timeline->step).text);
}

static void append_subject(Buffer *text, const Series *series, bool with_host) {
    if (with_host && !isempty(series->values[BY_HOST]))
        buffer_printf(text, "on %s, ", series->values[BY_HOST]);
    if (!isempty(series->values[BY_APP]))
        buffer_printf(text, "%s (pid %s)", series->values[BY_APP], series->values[BY_PID]);
    else
        buffer_append_text(text, isempty(series->values[BY_CGROUP]) ? "the host"
                                                                    : series->values[BY_CGROUP]);
}

typedef struct Condition {
    const char *counters; /* to read; neighbours with the same ones share the reading */
    const char *event;
    const char *mark_kind; /* NULL for a counter of time */
    const char *wording;
} Condition;

#define HOST_COUNTERS "host.cpu.*,mark"

static const Condition conditions[] = {
    {HOST_COUNTERS, "mark", "oom-kill", "was killed by the OOM killer"},
    {HOST_COUNTERS, "mark", "boot", "rebooted"},
    {HOST_COUNTERS, "host.cpu.steal", NULL, "lost CPU time to steal:"},
    {EVENT_THROTTLED, EVENT_THROTTLED, NULL, "was throttled by its CPU quota for"},
    {"jvm.gc.pause", "jvm.gc.pause", NULL, "was stopped by GC pauses for"},
};

/* How many seconds a counter can gain in a second: 1, but for a host's CPU time. */
static double cpus_behind(const Timeline *timeline, const Series *counter, nsec_t window) {
    uint64_t total = 0;
    if (!startswith(counter->values[BY_EVENT], "host.cpu."))
        return 1;
    ARRAY_FOREACH(series, &timeline->series)
        if (startswith(series->values[BY_EVENT], "host.cpu.") &&
            streq(series->values[BY_HOST], counter->values[BY_HOST]))
            total += series->total;
    return MAX(share_of(total, window), 1.0);
}

static bool is_heavy(const Timeline *timeline, const Series *series, nsec_t window) {
    double cpus = cpus_behind(timeline, series, window);
    return series->total >= MIN_HEAVY_TIME &&
           (share_of(series->total, window) >= HEAVY_SHARE * cpus ||
            share_of(series->steps[busiest_step(timeline, series)], timeline->step) >=
                2 * HEAVY_SHARE * cpus);
}

static void warn_of(const Condition *condition, const Timeline *timeline, nsec_t window,
                    json_t *warnings) {
    size_t found = 0;
    ARRAY_FOREACH(series, &timeline->series) {
        if (!is_event(series, condition->event) ||
            !(condition->mark_kind ? streq(series->values[BY_KIND], condition->mark_kind)
                                   : is_heavy(timeline, series, window)) ||
            ++found > MAX_LISTED)
            continue;
        CLEANUP(buffer_clear) Buffer text = {0};
        append_subject(&text, series, timeline->coverage.hosts.count > 1);
        buffer_printf(&text, " %s", condition->wording);
        if (!condition->mark_kind)
            buffer_printf(&text, " %s, most of all",
                          format_span((nsec_t)MIN(series->total, INT64_MAX)).text);
        else if (series->total > 1)
            buffer_printf(&text, " %s times, once", format_count(series->total).text);
        buffer_append_text(&text, " in ");
        append_step(&text, timeline, busiest_step(timeline, series));
        if (buffer_text(&text))
            warnings_add(warnings, "%s", buffer_text(&text));
    }
    if (found > MAX_LISTED)
        warnings_add(warnings,
                     "and so for %zu more; see 'retroprof top --event %s --by cgroup,app'",
                     found - MAX_LISTED, condition->event);
}

void conditions_warn(const Query *query, const Coverage *coverage, json_t *warnings) {
    if (coverage->recorded == 0)
        return;

    /* Whole minutes are answered from sealed totals. */
    nsec_t span = (coverage->until - coverage->since) / MAX_STEPS;
    TimelineOptions options = {
        .step = span < COUNTER_INTERVAL ? COUNTER_INTERVAL
                                        : (span / NSEC_PER_MINUTE + 1) * NSEC_PER_MINUTE,
        .keys = keys,
        .key_count = ELEMENTSOF(keys),
        .max_series = MAX_SERIES,
    };
    CLEANUP(timeline_clear) Timeline timeline = {0};
    CLEANUP(coverage_clear) Coverage of_counters = {0};
    const char *read = "";
    for (const Condition *next = conditions; next < conditions + ELEMENTSOF(conditions); next++) {
        if (!coverage_find_event(coverage, next->event))
            continue;
        if (!streq(read, next->counters)) {
            read = next->counters;
            timeline_clear(&timeline);
            Error error;
            if (conditions_timeline(query, coverage, read, &options, &timeline, &error) < 0) {
                warnings_add(warnings, "%s could not be read: %s", read, error.message);
                continue;
            }
            (void)coverage_merge_damage(&of_counters, &timeline.coverage);
        }
        warn_of(next, &timeline, coverage->recorded, warnings);
    }
    warnings_add_damage(warnings, coverage, &of_counters);
}

json_t *conditions_summary_json(const Query *query, const Coverage *coverage,
                                uint64_t pruned_value) {
    json_t *summary = summary_json(coverage);
    conditions_warn(query, coverage, json_object_get(summary, "warnings"));
    warnings_add_pruning(json_object_get(summary, "warnings"), pruned_value, coverage->value);
    return summary;
}
