#include <inttypes.h>

#include "base/log.h"
#include "cli/common/report.h"
#include "cli/verbs.h"
#include "report/command.h"
#include "report/long_waits.h"
#include "report/warnings.h"

#define DEFAULT_LIMIT 20

static int option_limit(const Option *option, const char *value, Error *error) {
    return option_up_to(option, value, LONG_WAITS_MAX, error);
}

static void warn_of_sums(const Coverage *coverage, json_t *warnings) {
    const EventCoverage *event = coverage_find_event(coverage, coverage->event.name);
    if (event && event->longest_period > 0)
        warnings_add(warnings,
                     "waits were sampled, so only those of a second or more show, each without its "
                     "first and last moments; for all of them, name off-cpu in 'events'");
    uint64_t unlisted = coverage_tally(coverage, "missed.long_waits");
    if (event && event->longest_period > 0 && unlisted > 0)
        warnings_add(
            warnings,
            "%" PRIu64
            " waits on the host kept recurring or came too fast, and show late or only in 'top'",
            unlisted);
    if (coverage->resolution > 0)
        warnings_add(warnings, "thinned data keeps only its longest waits apart, if any");
}

static int print_waits(Reading *reading, const Coverage *coverage, const json_t *rows) {
    static const Column columns[] = {
        {"time", "SINCE", COLUMN_TIME},
        {"duration", "WAITED", COLUMN_SPAN},
        {"state", NULL, COLUMN_TEXT, .optional = true, .spare = 2},
        {"app", NULL, COLUMN_TEXT},
        {"thread", NULL, COLUMN_TEXT, .spare = 1},
        {"function", NULL, COLUMN_TEXT},
        {"waker_thread", "WOKEN BY", COLUMN_TEXT, .optional = true},
        {"waker_function", "IN", COLUMN_TEXT, .optional = true, .spare = 3},
        {0},
    };
    Grid grid = {.window = coverage_window(coverage)};
    grid_add(&grid, columns);
    json_auto_t *summary = report_summary(reading, coverage, 0);
    warn_of_sums(coverage, json_object_get(summary, "warnings"));
    if (coverage->samples > 0 && json_array_size(rows) == 0) {
        CLEANUP(buffer_clear) Buffer top = {0};
        command_append_request(&top, "top", &reading->request);
        if (!request_get(&reading->request, "event"))
            command_append_option(&top, "event", coverage->event.name);
        log_info("no single wait was recorded; this sums them: %s", buffer_text(&top) ?: "");
    }
    return report_print(reading, coverage, summary, &grid, grid_rows_of(rows));
}

int verb_waits(int argc, char **argv) {
    uint32_t limit = DEFAULT_LIMIT;
    const Option options[] = {
        {"limit", 'n', "ROWS", "Show so many (20)", option_limit, &limit},
        {0},
    };
    const Usage usage = {
        .synopsis = "[--limit ROWS] [OPTION]...",
        .description =
            "Lists the longest single waits: when, how long, who, in which of the program's\n"
            "functions, and who ended them where the event wakeup was recorded. Threads\n"
            "that only wait for work are left out.",
        .examples = "retroprof waits --around 03:12 --unit shop\n"
                    "retroprof waits --event lock --since 1h --limit 5",
        .options = options,
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status = reading_start(&reading, &usage,
                               READING_SELECTION | READING_OWN_EVENTS | READING_TABLE, argc, argv);
    if (status != EXIT_SUCCESS)
        return status;
    reading.request.selection.hides_idle |= !request_get(&reading.request, "idle");

    json_auto_t *rows = NULL;
    CLEANUP(coverage_clear) Coverage coverage = {0};
    Error error;
    int r = long_waits_query(&reading.query, limit, &rows, &coverage, &error);
    /* The reason for an empty answer must be about the event that was chosen. */
    if (r >= 0 && coverage.samples == 0 && !request_get(&reading.request, "event"))
        r = selection_add(&reading.request.selection, "event", coverage.event.name, &error);
    return reading_exit_status(&reading, r, &error) ?: print_waits(&reading, &coverage, rows);
}
