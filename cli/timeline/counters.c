#include "cli/timeline/counters.h"

#include <fnmatch.h>

#include "report/conditions.h"
#include "report/numbers.h"

/* Shares that never reach this would only crowd the samples out. */
#define NOTABLE_SHARE 0.01
#define MARKS_KEY "marks"

typedef struct CounterColumn {
    const char *key, *title;
    const char *events; /* a glob */
    ColumnType type;    /* a size is a gauge's reading; a share is of the step's time */
    bool takes_worst;   /* of the hosts or JVMs, whose shares of time do not add up */
    const char *whole;  /* if not NULL, the share is of these events' sum instead */
} CounterColumn;

static const CounterColumn columns[] = {
    {"host_cpu", "HOST CPU", "host.cpu.[us][sy]*", COLUMN_SHARE, .whole = "host.cpu.*"},
    {"steal", NULL, "host.cpu.steal", COLUMN_SHARE, .whole = "host.cpu.*"},
    {"cpu_pressure", "PSI CPU", "host.pressure.cpu", COLUMN_SHARE, .takes_worst = true},
    {"io_pressure", "PSI IO", "host.pressure.io", COLUMN_SHARE, .takes_worst = true},
    {"memory_pressure", "PSI MEM", "host.pressure.memory", COLUMN_SHARE, .takes_worst = true},
    {"throttled", NULL, EVENT_THROTTLED, COLUMN_SHARE},
    {"gc_pause", "GC", "jvm.gc.pause", COLUMN_SHARE, .takes_worst = true},
    {"host_memory", "HOST MEM", "host.memory.used", COLUMN_SIZE},
    {"cgroup_memory", "MEMORY", "cgroup.memory.used", COLUMN_SIZE},
    {"resident_memory", "RESIDENT", "process.memory.resident", COLUMN_SIZE},
};

enum {
    BY_EVENT,
    BY_KIND
};
static const Key keys[] = {{KEY_EVENT}, {KEY_LABEL, "kind"}, {KEY_HOST}, {KEY_PID}};

#define MAX_SUBJECTS 1024

typedef struct CounterQuery {
    const char *events;
    size_t key_count;
} CounterQuery;

/* False if there is no reading. */
static bool sum_step(const Timeline *counters, const char *events, size_t step, uint64_t *ret) {
    bool present = false;
    *ret = 0;
    ARRAY_FOREACH(series, &counters->series)
        if (series->present[step] && fnmatch(events, series->values[BY_EVENT], 0) == 0) {
            *ret += series->steps[step];
            present = true;
        }
    return present;
}

static uint64_t highest_in_step(const Timeline *counters, const char *event, size_t step) {
    uint64_t highest = 0;
    ARRAY_FOREACH(series, &counters->series)
        if (streq(event, series->values[BY_EVENT]))
            highest = MAX(highest, series->steps[step]);
    return highest;
}

static void fill_step(const Timeline *counters, size_t step, json_t *cells) {
    Span span = timeline_step_span(counters, step);
    for (const CounterColumn *column = columns; column < columns + ELEMENTSOF(columns); column++) {
        uint64_t value,
            whole = coverage_recorded_in(&counters->coverage, span) ?: span_length(span);
        if (!sum_step(counters, column->events, step, &value))
            continue;
        if (column->whole)
            sum_step(counters, column->whole, step, &whole);
        else if (column->takes_worst)
            value = highest_in_step(counters, column->events, step);
        json_object_set_new(cells, column->key,
                            column->type == COLUMN_SIZE ? json_amount(value)
                                                        : json_real(share_of(value, whole)));
    }
    CLEANUP(buffer_clear) Buffer marks = {0};
    ARRAY_FOREACH(series, &counters->series)
        if (series->present[step] && streq(series->values[BY_EVENT], "mark"))
            buffer_printf(&marks, "%s%s", marks.bytes.count ? "," : "", series->values[BY_KIND]);
    if (marks.bytes.count > 0)
        json_object_set_new(cells, MARKS_KEY, json_text(buffer_text(&marks)));
}

static json_t *empty_steps(const Timeline *samples) {
    json_auto_t *steps = json_array();
    for (size_t step = 0; step < samples->step_count; step++) {
        nsec_t time = timeline_step_span(samples, step).since;
        json_t *cells = json_pack("{so sn}", "time", json_time(time), MARKS_KEY);
        for (size_t i = 0; i < ELEMENTSOF(columns); i++)
            json_object_set_new(cells, columns[i].key, json_null());
        if (json_array_append_new(steps, cells) < 0)
            return NULL;
    }
    return TAKE_PTR(steps);
}

int counter_columns_read(const Query *query, Timeline *samples, json_t **ret, Error *error) {
    /* Memory is that of whatever is selected, most narrowly. */
    bool of_processes = selection_narrows_processes(query->selection);
    bool of_cgroups = !of_processes && selection_narrows_cgroups(query->selection);
    const CounterQuery groups[] = {
        {of_processes ? "process.memory.resident"
         : of_cgroups ? "cgroup.memory.used"
                      : "host.memory.used",
         1},
        {"host.cpu.*,mark", 2},
        {"host.pressure.*", 3},
        {EVENT_THROTTLED, 1},
        {"jvm.gc.pause", 4},
    };

    json_auto_t *steps = empty_steps(samples);
    if (!steps)
        return error_out_of_memory(error);
    TimelineOptions options = {.step = samples->step,
                               .from_since = samples->start == samples->coverage.since,
                               .keys = keys,
                               .max_series = MAX_SUBJECTS};
    for (size_t i = 0; samples->step_count > 0 && i < ELEMENTSOF(groups); i++) {
        CLEANUP(timeline_clear) Timeline counters = {0};
        options.key_count = groups[i].key_count;
        int r = conditions_timeline(query, &samples->coverage, groups[i].events, &options,
                                    &counters, error);
        if (r < 0)
            return r;
        if (coverage_merge_damage(&samples->coverage, &counters.coverage) < 0)
            return error_out_of_memory(error);
        for (size_t step = 0; counters.start == samples->start &&
                              step < MIN(counters.step_count, samples->step_count);
             step++)
            fill_step(&counters, step, json_array_get(steps, step));
    }
    *ret = TAKE_PTR(steps);
    return 0;
}

static bool is_notable(const json_t *steps, const char *key) {
    for (size_t step = 0; step < json_array_size(steps); step++)
        if (json_number_value(json_object_get(json_array_get(steps, step), key)) >= NOTABLE_SHARE)
            return true;
    return false;
}

void counter_columns_draw(const json_t *steps, Grid *grid, json_t *rows) {
    for (const CounterColumn *column = columns; column < columns + ELEMENTSOF(columns); column++)
        if (is_notable(steps, column->key))
            grid_add(grid, (Column[]){{column->key, column->title, column->type,
                                       .spare = column->type == COLUMN_SIZE ? 2 : 1},
                                      {0}});
    grid_add(grid, (Column[]){{MARKS_KEY, NULL, COLUMN_TEXT, .optional = true}, {0}});
    for (size_t step = 0; step < json_array_size(steps); step++)
        json_object_update_missing(json_array_get(rows, step), json_array_get(steps, step));
}
