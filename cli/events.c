#include "base/log.h"
#include "cli/common/report.h"
#include "cli/verbs.h"
#include "daemon/kernel/hooks.h"
#include "query/event_counts.h"
#include "report/known_events.h"
#include "report/summary.h"
#include "report/time_format.h"
#include "store/listing.h"

static const char *why_off(const Coverage *coverage, const char *name) {
    ARRAY_FOREACH(note, &coverage->notes)
        if (streq(startswith(note->key, "event.") ?: "", name))
            return note->text;
    return NULL;
}

/* So that nobody has to try an event to learn that this kernel cannot offer it. */
static const char *why_not_here(const Hooks *hooks, const char *name) {
    for (int event = 0; event < EVENT_COUNT; event++)
        if (streq(event_type(event)->name, name) && !(hooks->offered & EVENT_BIT(event)))
            return hooks->problems[event].message;
    return NULL;
}

static uint64_t count_samples(const Coverage *coverage, const char *name) {
    const EventCoverage *event = coverage_find_event(coverage, name);
    if (event || !streq(name, EVENT_WALL))
        return event ? event->samples : 0;
    const EventCoverage *off = coverage_find_event(coverage, "off-cpu"),
                        *on = coverage_find_event(coverage, "cpu");
    return off ? off->samples + (on ? on->samples : 0) : 0;
}

static json_t *event_json(const Coverage *coverage, const Hooks *hooks, const EventType *type,
                          const char *description) {
    const EventCoverage *stored = coverage_find_event(coverage, type->name);
    uint64_t samples = count_samples(coverage, type->name);
    const char *reason = why_off(coverage, type->name)
                             ?: samples ? NULL
                                        : why_not_here(hooks, type->name);
    return json_pack("{so so ss so so so so so}", "event", json_text(type->name), "unit",
                     json_text(type->unit), "state",
                     reason    ? "off"
                     : samples ? "recorded"
                               : "none",
                     "samples", json_amount(samples), "first",
                     json_time(stored ? stored->first : 0), "last",
                     json_time(stored ? stored->last : 0), "description", json_text(description),
                     "reason", json_text(reason));
}

static json_t *events_json(const Coverage *coverage) {
    Hooks hooks;
    hooks_probe(&hooks);
    json_t *rows = json_array();
    /* What retroprof could record says nothing of another profiler's file. */
    bool is_converted = coverage_note(coverage, NOTE_CONVERTED);
    for (const KnownEvent *known = known_events; known->type.name; known++)
        if (!is_converted || count_samples(coverage, known->type.name) > 0)
            json_array_append_new(rows,
                                  event_json(coverage, &hooks, &known->type, known->description));
    ARRAY_FOREACH(event, &coverage->events) {
        const char *description = event->has_stacks                  ? NULL
                                  : event->type.shape == SHAPE_GAUGE ? "A level"
                                                                     : "A counter or a mark";
        if (!known_event_find(event->type.name))
            json_array_append_new(rows, event_json(coverage, &hooks, &event->type, description));
    }
    return rows;
}

static int print_events(Reading *reading, const json_t *rows) {
    static const Column columns[] = {
        {"event", NULL, COLUMN_LABEL},      {"unit", NULL, COLUMN_LABEL, .spare = 1},
        {"state", NULL, COLUMN_TEXT},       {"samples", NULL, COLUMN_COUNT},
        {"description", NULL, COLUMN_TEXT}, {0},
    };
    terminal_start_pager(&reading->terminal);
    Grid grid = {0};
    grid_add(&grid, columns);
    int status = report_print_grid(reading, &grid, grid_rows_of(rows));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = json_string_value(json_object_get(row, "event"));
        const char *reason = json_string_value(json_object_get(row, "reason"));
        if (!reason)
            continue;
        CLEANUP(buffer_clear) Buffer line = {0};
        buffer_printf(&line, "%s is off: %s", name, reason);
        terminal_print_line(&reading->terminal, STYLE_YELLOW, buffer_text(&line));
    }
    return status;
}

int verb_events(int argc, char **argv) {
    const Usage usage = {
        .synopsis = "[OPTION]...",
        .description =
            "Lists the events on offer and the counters in a store, with how many samples\n"
            "each has in the window, and why any that was asked for is off.",
        .examples = "retroprof events\nretroprof top --event off-cpu --since 10min",
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status = reading_start(&reading, &usage, READING_WINDOW | READING_TABLE, argc, argv);
    if (status != EXIT_SUCCESS)
        return status;
    /* What is on offer is of interest before anything has been recorded. */
    bool has_store = reading.query.store_count > 1 ||
                     !streq(reading.query.stores[0], STORE_DEFAULT_PATH) ||
                     access(STORE_DEFAULT_PATH, F_OK) == 0;
    CLEANUP(coverage_clear) Coverage coverage = {0};
    Error error;
    if (has_store && (query_coverage(&reading.query, &coverage, &error) < 0 ||
                      query_count_events(&reading.query, &coverage, &error) < 0))
        return reading_failure(&reading, &error);

    json_auto_t *rows = events_json(&coverage), *summary = summary_json(&coverage);
    if (json_object_set(summary, "rows", rows) < 0)
        return exit_out_of_memory();
    if ((status = report_warn(&reading, NULL, summary)) != EXIT_SUCCESS)
        return status;
    if (coverage.store.last > 0 && coverage.recorded == 0)
        terminal_note(&reading.terminal, LOG_INFO,
                      "nothing was recorded in the window; the store covers %s",
                      time_format_range(coverage.store.first, coverage.store.last).text);
    return reading.json ? report_print_json(&reading, summary) : print_events(&reading, rows);
}
