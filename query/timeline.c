/* Sums go into a sparse table by group and step, as a key such as `pid` has thousands of values
 * that each live for a step or two. Only the series that are returned are laid out in full. */
#include "query/timeline.h"

#include "base/units.h"
#include "query/gauge.h"
#include "query/grouper.h"

enum {
    DEFAULT_MAX_STEPS = 120,
    MAX_CELLS = 5000000,
};

typedef struct Cell {
    uint32_t group, step;
} Cell;

/* A gauge's rows with one owner and time are one reading. */
typedef struct Reading {
    uint32_t owner, group;
    nsec_t when; /* the time; in `peaks`, the step */
} Reading;

typedef struct Plotter {
    Timeline *timeline;
    Grouper grouper;
    Table cells;
    Table owners, readings, peaks;
    Table owner_of_source; /* for the segment at hand; plus 1 */
    bool has_gauges;
} Plotter;

typedef struct GroupTotal {
    uint32_t group;
    uint64_t total;
} GroupTotal;

static void plotter_clear(Plotter *plotter) {
    grouper_clear(&plotter->grouper);
    table_clear(&plotter->cells);
    table_clear(&plotter->owners);
    table_clear(&plotter->readings);
    table_clear(&plotter->peaks);
    table_clear(&plotter->owner_of_source);
}

void series_clear(Series *series) {
    free(TAKE_PTR(series->steps));
    free(TAKE_PTR(series->present));
}

void timeline_clear(Timeline *timeline) {
    ARRAY_FOREACH(series, &timeline->series)
        series_clear(series);
    array_clear(&timeline->series);
    coverage_clear(&timeline->coverage);
}

Span timeline_step_span(const Timeline *timeline, size_t index) {
    nsec_t start = timeline->start + (nsec_t)index * timeline->step;
    return (Span){MAX(start, timeline->coverage.since),
                  MIN(start + timeline->step, timeline->coverage.until)};
}

bool timeline_step_has_loss(const Timeline *timeline, size_t index) {
    const Coverage *coverage = &timeline->coverage;
    const EventCoverage *event = coverage_find_event(coverage, coverage->event.name);
    bool is_counter = event && !event->has_stacks;
    return !is_counter &&
           spans_length_within(&coverage->lossy, timeline_step_span(timeline, index)) > 0;
}

static size_t count_steps(nsec_t since, nsec_t until, nsec_t step, bool from_since) {
    nsec_t start = from_since ? since : since - since % step;
    return until > since ? (until - start - 1) / step + 1 : 0;
}

static nsec_t round_step(nsec_t since, nsec_t until, const TimelineOptions *options) {
    static const nsec_t milliseconds[] = {
        1,      2,      5,       10,      20,      50,       100,      200,      500,
        1000,   2000,   5000,    10000,   15000,   30000,    60000,    120000,   300000,
        600000, 900000, 1800000, 3600000, 7200000, 10800000, 21600000, 43200000, 86400000,
    };
    size_t max_steps = MIN(options->max_steps ?: DEFAULT_MAX_STEPS, (size_t)TIMELINE_MAX_STEPS);
    nsec_t step = 0;
    for (size_t i = 0; step < STORE_MAX_TIME / 2; i++) {
        step = i < ELEMENTSOF(milliseconds) ? milliseconds[i] * NSEC_PER_MSEC : 2 * step;
        if (count_steps(since, until, step, options->from_since) <= max_steps)
            break;
    }
    return step;
}

/* Also pins the window's open ends, so that a running recorder cannot move them. */
static int plan_steps(Scan *scan, const TimelineOptions *options, Timeline *timeline) {
    CLEANUP(scan_clear) Scan preview = {0};
    bool is_open = scan->since == TIME_MIN || scan->until == TIME_MAX;
    int r = is_open ? scan_preview(scan, &preview, NULL, NULL) : 0;
    if (r < 0)
        return r;

    Span window = coverage_builder_window(&preview.builder, scan->since, scan->until);
    nsec_t since = scan->since = window.since, until = scan->until = window.until;
    nsec_t step = options->step > 0 ? options->step : round_step(since, until, options);
    timeline->step = step;
    timeline->start = options->from_since ? since : since - since % step;
    timeline->step_count = count_steps(since, until, step, options->from_since);
    if (timeline->step_count > TIMELINE_MAX_STEPS)
        return error_set(scan->error, -E2BIG,
                         "a step of %s makes %zu steps, and the most is %d; take a longer step or "
                         "a shorter window",
                         format_span(step).text, timeline->step_count, TIMELINE_MAX_STEPS);

    scan->needs |= NEEDS_MINUTES;
    scan->max_sum_level = SUM_MAX_LEVEL;
    scan->reads_ahead = true;
    if (step % NSEC_PER_MINUTE != 0 || timeline->start % NSEC_PER_MINUTE != 0)
        scan->needs |= NEEDS_TIMES;
    return 0;
}

static int add_to(Scan *scan, Table *table, const void *key, uint64_t value) {
    if (table->count >= MAX_CELLS)
        return error_set(scan->error, -EDOM,
                         "the timeline has too many points; take a longer step or a coarser key");
    uint64_t *sum = table_ensure(table, key);
    if (!sum)
        return -ENOMEM;
    *sum = add_saturating(*sum, value);
    return 0;
}

static uint32_t step_at(const Timeline *timeline, nsec_t time) {
    return (time - timeline->start) / timeline->step;
}

static int plot_reading(Plotter *plotter, Scan *scan, const Row *row, uint32_t group) {
    uint32_t *owner = table_ensure(&plotter->owner_of_source, &row->source);
    if (owner && *owner == 0) {
        GaugeOwner key = gauge_owner(&scan->builder, scan->segment, row->source);
        ssize_t index = table_intern(&plotter->owners, &key);
        *owner = index < 0 ? 0 : index + 1;
    }
    if (!owner || *owner == 0)
        return -ENOMEM;
    plotter->has_gauges = true;
    return add_to(scan, &plotter->readings, &(Reading){*owner, group, row->time}, row->value);
}

static int plot_row(Scan *scan, void *context, const Row *row, const Amount *amount) {
    Plotter *plotter = context;
    const Timeline *timeline = plotter->timeline;
    ssize_t group = grouper_find(&plotter->grouper, scan, row);
    if (group < 0)
        return -ENOMEM;
    if (scan_event(scan, row->event)->shape == SHAPE_GAUGE)
        return plot_reading(plotter, scan, row, group);
    if (scan->part_kind == PART_SAMPLES && !row_is_interval(row, scan_event(scan, row->event)))
        return add_to(scan, &plotter->cells, &(Cell){group, step_at(timeline, row->time)},
                      row->value);

    /* A sample is split as it was stored, so that a step's sum does not depend on the window. */
    const Row *whole = scan->part_kind == PART_SAMPLES ? &scan->whole_row : row;
    nsec_t end = MIN(row->time + row->duration, scan->until);
    int r = 0;
    for (nsec_t since = MAX(row->time, scan->since), until; r == 0 && since < end; since = until) {
        nsec_t left_of_step = timeline->step - (since - timeline->start) % timeline->step;
        until = since + MIN(left_of_step, end - since);
        r = add_to(scan, &plotter->cells, &(Cell){group, step_at(timeline, since)},
                   row_value_within(whole, since, until));
    }
    return r;
}

static int keep_peaks(Plotter *plotter) {
    for (size_t i = 0; i < plotter->readings.count; i++) {
        Reading reading = *(const Reading *)table_key(&plotter->readings, i);
        reading.when = step_at(plotter->timeline, reading.when);
        uint64_t *peak = table_ensure(&plotter->peaks, &reading);
        if (!peak)
            return -ENOMEM;
        *peak = MAX(*peak, *(uint64_t *)table_value(&plotter->readings, i));
    }
    table_clear(&plotter->readings);
    return 0;
}

static int plot_segment(Scan *scan, void *context) {
    Plotter *plotter = context;
    int r = scan_select_sources(scan);
    if (r <= 0)
        return r;
    grouper_start_segment(&plotter->grouper);
    table_clear(&plotter->owner_of_source);
    return scan_rows(scan, plot_row, NULL, plotter) ?: keep_peaks(plotter);
}

static int add_peaks(Plotter *plotter, Scan *scan) {
    int r = 0;
    for (size_t i = 0; r == 0 && i < plotter->peaks.count; i++) {
        const Reading *peak = table_key(&plotter->peaks, i);
        r = add_to(scan, &plotter->cells, &(Cell){peak->group, peak->when},
                   *(uint64_t *)table_value(&plotter->peaks, i));
    }
    return r;
}

static uint64_t fold(const Plotter *plotter, uint64_t total, uint64_t value) {
    return plotter->has_gauges ? MAX(total, value) : total + value;
}

static int compare_totals(const void *left, const void *right) {
    const GroupTotal *a = left, *b = right;
    return COMPARE(b->total, a->total) ?: COMPARE(a->group, b->group);
}

static int add_series(Plotter *plotter, const GroupValues *group) {
    Timeline *timeline = plotter->timeline;
    if (ARRAY_PUSH(&timeline->series, (Series){.is_rest = !group}) < 0)
        return -ENOMEM;
    Series *series = &timeline->series.items[timeline->series.count - 1];
    for (size_t i = 0; i < plotter->grouper.key_count; i++)
        series->values[i] = group ? group->values[i] : "[other]";
    series->steps = calloc(timeline->step_count + 1, sizeof(*series->steps));
    series->present = calloc(timeline->step_count + 1, sizeof(*series->present));
    return series->steps && series->present ? 0 : -ENOMEM;
}

static int lay_out(Plotter *plotter, size_t max_series) {
    const Table *cells = &plotter->cells, *groups = &plotter->grouper.groups;
    CLEANUP(freep) GroupTotal *totals = calloc(groups->count + 1, sizeof(*totals));
    CLEANUP(freep) uint32_t *series_of = calloc(groups->count + 1, sizeof(*series_of));
    if (!totals || !series_of)
        return -ENOMEM;
    for (size_t i = 0; i < groups->count; i++)
        totals[i].group = i;
    for (size_t i = 0; i < cells->count; i++) {
        GroupTotal *group = &totals[((const Cell *)table_key(cells, i))->group];
        group->total = fold(plotter, group->total, *(uint64_t *)table_value(cells, i));
    }
    qsort(totals, groups->count, sizeof(*totals), compare_totals);
    for (size_t i = 0; i < groups->count; i++) {
        series_of[totals[i].group] = MIN(i, max_series);
        if (i <= max_series &&
            add_series(plotter, i < max_series ? table_key(groups, totals[i].group) : NULL) < 0)
            return -ENOMEM;
    }

    for (size_t i = 0; i < cells->count; i++) {
        const Cell *cell = table_key(cells, i);
        Series *series = &plotter->timeline->series.items[series_of[cell->group]];
        series->steps[cell->step] =
            add_saturating(series->steps[cell->step], *(uint64_t *)table_value(cells, i));
        series->present[cell->step] = true;
    }
    ARRAY_FOREACH(series, &plotter->timeline->series)
        for (size_t i = 0; i < plotter->timeline->step_count; i++)
            series->total = fold(plotter, series->total, series->steps[i]);
    return 0;
}

int query_timeline(const Query *query, const TimelineOptions *options, Timeline *ret,
                   Error *error) {
    CLEANUP(timeline_clear) Timeline timeline = {0};
    CLEANUP(plotter_clear)
    Plotter plotter = {
        .timeline = &timeline,
        .cells = TABLE_OF(Cell, uint64_t),
        .owners = TABLE_OF_KEYS(GaugeOwner),
        .readings = TABLE_OF(Reading, uint64_t),
        .peaks = TABLE_OF(Reading, uint64_t),
        .owner_of_source = TABLE_OF(uint32_t, uint32_t),
    };
    CLEANUP(scan_clear) Scan scan;
    int r = scan_init(&scan, query, error)
                ?: grouper_init(&plotter.grouper, &scan, options->keys, options->key_count)
                ?: plan_steps(&scan, options, &timeline)
                ?: scan_run(&scan, plot_segment, &plotter)
                ?: add_peaks(&plotter, &scan)
                ?: lay_out(&plotter, options->max_series ?: TIMELINE_DEFAULT_MAX_SERIES);
    scan.builder.thinned = (Span){0}; /* the steps are fixed, so the window must not widen */
    if (r == 0 && plotter.has_gauges) {
        scan.sum.value = 0;
        ARRAY_FOREACH(series, &timeline.series)
            scan.sum.value = add_saturating(scan.sum.value, series->total);
        scan.builder.coverage.value = scan.sum.value;
    }
    r = scan_finish(&scan, r, &timeline.coverage);
    if (r == 0) {
        *ret = timeline;
        timeline = (Timeline){0};
    }
    return r;
}
