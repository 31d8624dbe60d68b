#include "base/log.h"
#include "cli/common/report.h"
#include "cli/verbs.h"
#include "report/health.h"
#include "report/summary.h"

static int print_damage(Reading *reading, const Coverage *coverage) {
    static const Column columns[] = {
        {"file", NULL, COLUMN_TEXT},
        {"offset", NULL, COLUMN_ID},
        {"reason", "DAMAGE", COLUMN_TEXT},
        {0},
    };
    json_auto_t *rows = json_array();
    ARRAY_FOREACH(damage, &coverage->damage)
        json_array_append_new(rows, json_pack("{so so so}", "file", json_text(damage->path),
                                              "offset", json_amount(damage->offset), "reason",
                                              json_text(damage->reason)));
    if (reading->json) {
        json_auto_t *summary = summary_json(coverage);
        return report_print_json_rows(reading, summary, grid_rows_of(rows));
    }
    CLEANUP(buffer_clear) Buffer line = {0};
    buffer_printf(&line, "Checked %s in %zu segment%s: %s samples are readable%s.",
                  format_size(coverage->store.size).text, coverage->store.segments,
                  coverage->store.segments == 1 ? "" : "s", format_count(coverage->samples).text,
                  coverage->damage.count ? "" : ", and all is intact");
    terminal_print_line(&reading->terminal, NULL, buffer_text(&line));
    Grid grid = {0};
    grid_add(&grid, columns);
    return report_print_grid(reading, &grid, grid_rows_of(rows));
}

int verb_verify(int argc, char **argv) {
    const Usage usage = {
        .synopsis = "[--store PATH]...",
        .description =
            "Reads and checks every segment of a store, and lists what is damaged. It exits\n"
            "with 1 if anything is. Queries skip damage, so there is nothing to repair.",
        .examples = "retroprof verify\nretroprof verify --store incident.rprof",
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status = reading_start(&reading, &usage, READING_TABLE, argc, argv);
    if (status != EXIT_SUCCESS)
        return status;
    CLEANUP(coverage_clear) Coverage coverage = {0};
    Error error;
    /* An empty file has no segment that a query would meet. */
    if (query_verify(&reading.query, &coverage, &error) < 0 ||
        health_check_stores(&reading.query, 0, &coverage, &(Checked){0}, &error) < 0)
        return reading_failure(&reading, &error);
    terminal_hide_progress(&reading.terminal);
    if (coverage.store.size == 0) {
        log_error("there is nothing to verify: %s holds no recording", reading.query.stores[0]);
        return EXIT_FAILURE;
    }
    status = print_damage(&reading, &coverage);
    if (coverage.damage.count == 0)
        return status;
    (void)fflush(stdout);
    log_error("the store is damaged in %zu place%s", coverage.damage.count,
              coverage.damage.count == 1 ? "" : "s");
    return EXIT_FAILURE;
}
