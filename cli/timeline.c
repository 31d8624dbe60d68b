/* A line for each step. Its cells are keyed by name, so anything else that has a value for a step
 * can be one more column. */
#include "query/timeline.h"

#include "cli/common/hints.h"
#include "cli/common/report.h"
#include "cli/timeline/counters.h"
#include "cli/timeline/series.h"
#include "cli/verbs.h"
#include "report/summary.h"
#include "report/time_format.h"

#define DEFAULT_STEPS 40
#define LOSS_KEY "loss"
/* Those from which the drawn ones are chosen. A given --step can make many more steps. */
#define SERIES_CONSIDERED 1024
/* What the sum and the shortest bar take of a line, and the column that marks lost samples. */
#define SUM_AND_BAR_WIDTH 24
#define LOSS_WIDTH 9

typedef struct Step {
    nsec_t since, until; /* within the window */
    nsec_t recorded;     /* with the event on */
    bool has_loss;
    uint64_t value;
    bool present;
} Step;

static Step step_at(const Timeline *timeline, size_t index) {
    Span span = timeline_step_span(timeline, index);
    Step step = {span.since, span.until, coverage_observed_in(&timeline->coverage, span),
                 timeline_step_has_loss(timeline, index)};
    ARRAY_FOREACH(series, &timeline->series) {
        step.value += series->steps[index];
        step.present = step.present || series->present[index];
    }
    return step;
}

/* No reading of a gauge, no recording and lost samples are all unknown, which is not zero. */
static json_t *value_json(const Timeline *timeline, const Step *step, uint64_t value,
                          bool present) {
    bool known = present || (timeline->coverage.event.shape != SHAPE_GAUGE && step->recorded > 0 &&
                             !step->has_loss);
    return known ? json_amount(value) : json_null();
}

/* A row for each step and series. Where there are keys, a series has rows only where it has
 * samples. */
static json_t *json_rows(const Timeline *timeline, const Grouping *grouping) {
    json_auto_t *rows = json_array();
    for (size_t i = 0; i < timeline->step_count; i++) {
        Step step = step_at(timeline, i);
        ARRAY_FOREACH(series, &timeline->series) {
            if (grouping->key_count > 0 && !series->present[i])
                continue;
            json_t *row = json_pack(
                "{so so so sb so}", "time", json_time(step.since), "until", json_time(step.until),
                "recorded", json_amount(step.recorded), "lost", step.has_loss, "value",
                value_json(timeline, &step, series->steps[i], series->present[i]));
            json_object_update_new(row, grouping_row(grouping, series->values, NULL));
            if (json_array_append_new(rows, row) < 0)
                return NULL;
        }
    }
    return TAKE_PTR(rows);
}

static TimeText step_label(const Timeline *timeline, const Step *step) {
    const Coverage *coverage = &timeline->coverage;
    bool one_day = time_same_day(coverage->since, coverage->until - 1);
    return time_format_as(step->since, one_day ? "%T" : "%F %T",
                          timeline->step % NSEC_PER_SEC != 0);
}

/* A step that was only partly recorded is drawn at its rate, lest it look like a dip. A sliver
 * says too little for that. */
static double step_height(const Timeline *timeline, const Step *step, uint64_t value) {
    if (timeline->coverage.event.shape == SHAPE_GAUGE)
        return (double)value;
    return share_of(value, MAX(step->recorded, timeline->step / 4 + 1));
}

static KeyText series_key(size_t index) {
    KeyText key;
    (void)snprintf(key.text, sizeof(key.text), "series%zu", index);
    return key;
}

static json_t *text_row(const Timeline *timeline, size_t index, double highest) {
    Step step = step_at(timeline, index);
    json_t *bar = json_array();
    json_t *row = json_pack("{ss so sO}", "time", step_label(timeline, &step).text, "value",
                            value_json(timeline, &step, step.value, step.present), "bar", bar);
    for (size_t i = 0; i < timeline->series.count; i++) {
        const Series *series = &timeline->series.items[i];
        uint64_t value = series->steps[index];
        json_array_append_new(bar,
                              json_real(value ? step_height(timeline, &step, value) / highest : 0));
        json_object_set_new(row, series_key(i).text,
                            value_json(timeline, &step, value, series->present[index]));
    }
    json_decref(bar);
    if (step.recorded == 0 && !step.present)
        json_object_set_new(row, "bar", json_string("not recorded"));
    if (step.has_loss)
        json_object_set_new(row, LOSS_KEY, json_string("lost"));
    return row;
}

static json_t *text_rows(const Timeline *timeline) {
    double highest = 0;
    for (size_t i = 0; i < timeline->step_count; i++) {
        Step step = step_at(timeline, i);
        highest = MAX(highest, step_height(timeline, &step, step.value));
    }
    json_auto_t *rows = json_array();
    for (size_t i = 0; i < timeline->step_count; i++)
        if (json_array_append_new(rows, text_row(timeline, i, highest)) < 0)
            return NULL;
    return TAKE_PTR(rows);
}

static size_t room_for_series(const Terminal *terminal, const Timeline *timeline) {
    if (!terminal->width || terminal->full_names)
        return SIZE_MAX;
    size_t taken = strlen(step_label(timeline, &(Step){timeline->start}).text) + SUM_AND_BAR_WIDTH +
                   (timeline->coverage.lossy.count > 0 ? LOSS_WIDTH : 0);
    return terminal->width - MIN(terminal->width, taken);
}

static int print_timeline(Reading *reading, Timeline *timeline, const Grouping *grouping) {
    const Coverage *coverage = &timeline->coverage;
    KeyText value_title, titles[GRID_BAR_PARTS];
    (void)snprintf(value_title.text, sizeof(value_title.text), "%s %s",
                   coverage->event.shape == SHAPE_GAUGE ? "MAX IN" : "PER",
                   format_span(timeline->step).text);
    Grid grid = {.unit = coverage->event.unit};
    grid_add(&grid, (Column[]){{"time", NULL, COLUMN_LABEL},
                               {"value", value_title.text, COLUMN_AMOUNT,
                                .spare = grouping->key_count ? 2 : 0},
                               {0}});
    if (!reading->json && grouping->key_count > 0 &&
        series_keep_notable(timeline, &reading->terminal, grouping->key_count,
                            room_for_series(&reading->terminal, timeline)) < 0)
        return exit_out_of_memory();
    size_t drawn = grouping->key_count ? MIN(timeline->series.count, GRID_BAR_PARTS) : 0;
    for (size_t i = 0; i < drawn; i++) {
        titles[i] =
            series_title(&reading->terminal, &timeline->series.items[i], i, grouping->key_count);
        grid_add(&grid, (Column[]){{series_key(i).text, titles[i].text, COLUMN_AMOUNT,
                                    .spare = timeline->series.items[i].is_rest ? 3 : 1},
                                   {0}});
    }

    json_auto_t *rows = reading->json ? json_rows(timeline, grouping) : text_rows(timeline);
    if (!rows)
        return exit_out_of_memory();
    json_auto_t *counters = NULL;
    Error error;
    if (counter_columns_read(&reading->query, timeline, &counters, &error) < 0)
        return reading_failure(reading, &error);
    /* The series of --by take the room. */
    if (!reading->json && drawn == 0)
        counter_columns_draw(counters, &grid, rows);
    grid_add(&grid, (Column[]){{LOSS_KEY, "SAMPLES", COLUMN_LABEL, .optional = true},
                               {"bar", "", COLUMN_BAR},
                               {0}});

    json_auto_t *summary = report_summary(reading, coverage, 0);
    json_object_set_new(summary, "step", json_amount(timeline->step));
    json_object_set(summary, "counters", counters);
    return report_print(reading, coverage, summary, &grid, grid_rows_of(rows));
}

static int option_step(const Option *option, const char *value, Error *error) {
    int r = option_span(option, value, error);
    if (r >= 0 && *(nsec_t *)option->target % NSEC_PER_MSEC != 0)
        return error_set(error, -EINVAL, "expected whole milliseconds");
    return r;
}

int verb_timeline(int argc, char **argv) {
    Grouping grouping = {0};
    nsec_t step = 0;
    const Option options[] = {
        {"step", 0, "SPAN", "The time that a line covers, such as 100ms or 1h", option_step, &step},
        {"by", 0, "KEY,...", "Split by app, unit, thread or another key", option_levels, &grouping},
        {0},
    };
    const Usage usage = {
        .synopsis = "[--step SPAN] [--by KEY,...] [OPTION]...",
        .description =
            "Draws use over time, a line for each step, to find the window worth a closer\n"
            "look. With --by it shows up to five apart: the largest, and those that spiked.",
        .examples = "retroprof timeline --since today --by app\n"
                    "retroprof timeline --around 03:12 --step 1s --unit shop",
        .options = options,
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status = reading_start(&reading, &usage, READING_SELECTION | READING_TABLE, argc, argv)
                     ?: hint_check_grouping(&reading, &grouping);
    if (status != EXIT_SUCCESS)
        return status;

    TimelineOptions shape = {
        .step = step,
        .max_steps = DEFAULT_STEPS,
        .from_since = step > 0 && reading.request.selection.since != TIME_MIN,
        .keys = grouping.keys,
        .key_count = grouping.key_count,
        .max_series = reading.json || step > 0 ? 0 : SERIES_CONSIDERED,
    };
    CLEANUP(timeline_clear) Timeline timeline = {0};
    Error error;
    int r = query_timeline(&reading.query, &shape, &timeline, &error);
    if (r == -E2BIG)
        return usage_error(argv[0], "invalid --step '%s': it gives more than %s steps",
                           format_span(step).text, format_count(TIMELINE_MAX_STEPS).text);
    return r < 0 ? reading_exit_status(&reading, r, &error)
                 : print_timeline(&reading, &timeline, &grouping);
}
