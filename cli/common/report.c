#include "cli/common/report.h"

#include "cli/common/hints.h"
#include "report/command.h"
#include "report/conditions.h"
#include "report/summary.h"

json_t *report_summary(Reading *reading, const Coverage *coverage, uint64_t pruned_value) {
    return conditions_summary_json(&reading->query, coverage, pruned_value);
}

static void log_idle(const Coverage *coverage) {
    CLEANUP(buffer_clear) Buffer idle = {0};
    summary_append_idle(coverage, &idle);
    if (idle.bytes.count > 0)
        log_info("%s", buffer_text(&idle) ?: "");
}

int report_warn(Reading *reading, const Coverage *coverage, const json_t *summary) {
    terminal_hide_progress(&reading->terminal);
    if (!summary)
        return exit_out_of_memory();
    const json_t *warnings = json_object_get(summary, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *warning = json_string_value(json_array_get(warnings, i));
        CLEANUP(buffer_clear) Buffer text = {0};
        command_append_sentence(&text, warning ?: "", &reading->request);
        terminal_note(&reading->terminal, LOG_WARNING, "warning: %s", buffer_text(&text) ?: "");
    }
    if (coverage && coverage->samples == 0 && coverage->idle_value > 0)
        log_idle(coverage);
    else if (coverage && coverage->samples == 0)
        return hint_empty_selection(reading, &reading->request, "no samples match");
    return coverage && !reading->keeps_events_apart ? hint_check_events(reading) : EXIT_SUCCESS;
}

void report_print_heading(Reading *reading, const char *title, const Coverage *coverage) {
    terminal_start_pager(&reading->terminal);
    CLEANUP(buffer_clear) Buffer totals = {0}, window = {0}, idle = {0}, gaps = {0};
    buffer_append_text(&totals, title ?: "");
    summary_append_totals(coverage, &totals);
    terminal_print_line(&reading->terminal, STYLE_BOLD, buffer_text(&totals));
    summary_append_window(coverage, &window);
    terminal_print_line(&reading->terminal, NULL, buffer_text(&window));
    summary_append_idle(coverage, &idle);
    if (idle.bytes.count > 0)
        terminal_print_line(&reading->terminal, NULL, buffer_text(&idle));
    summary_append_gaps(coverage, &gaps);
    if (gaps.bytes.count > 0)
        terminal_print_line(&reading->terminal, STYLE_YELLOW, buffer_text(&gaps));
    putchar('\n');
}

int report_print_grid(const Reading *reading, const Grid *grid, GridRows rows) {
    return grid_print(grid, rows, &reading->terminal) < 0 ? exit_out_of_memory() : EXIT_SUCCESS;
}

int report_print_json(Reading *reading, const json_t *object) {
    if (!object)
        return exit_out_of_memory();
    size_t flags = JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9) |
                   (reading->terminal.width ? JSON_INDENT(2) : JSON_COMPACT);
    terminal_start_pager(&reading->terminal);
    if (json_dumpf(object, stdout, flags) < 0 && !ferror(stdout))
        return exit_out_of_memory();
    putchar('\n');
    return EXIT_SUCCESS;
}

/* For a program: row by row, as Jansson would take longer than the query. */
static int stream_json_rows(const json_t *summary, GridRows rows) {
    CLEANUP(buffer_clear) Buffer text = {0};
    json_append_value(&text, summary);
    text.bytes.count -= !text.failed;
    buffer_append_text(&text, ",\"rows\":[");
    for (size_t i = 0; i < rows.count && !ferror(stdout) && buffer_write(&text, stdout) >= 0; i++) {
        json_auto_t *row = rows.make(rows.context, i);
        buffer_append_text(&text, i > 0 ? "," : "");
        json_append_value(&text, row);
    }
    buffer_append_text(&text, "]}\n");
    return buffer_write(&text, stdout) < 0 ? exit_out_of_memory() : EXIT_SUCCESS;
}

int report_print_json_rows(Reading *reading, json_t *summary, GridRows rows) {
    if (reading->terminal.width == 0)
        return stream_json_rows(summary, rows);
    json_t *array = json_array();
    int r = json_object_set_new(summary, "rows", array);
    for (size_t i = 0; r == 0 && i < rows.count; i++)
        r = json_array_append_new(array, rows.make(rows.context, i));
    return report_print_json(reading, r < 0 ? NULL : summary);
}

int report_print(Reading *reading, const Coverage *coverage, json_t *summary, const Grid *grid,
                 GridRows rows) {
    int status = report_warn(reading, coverage, summary);
    if (status != EXIT_SUCCESS)
        return status;
    if (reading->json)
        return report_print_json_rows(reading, summary, rows);
    if (coverage->samples == 0)
        return EXIT_SUCCESS;
    report_print_heading(reading, NULL, coverage);
    return report_print_grid(reading, grid, rows);
}

void report_log_written(const char *path, const Coverage *coverage) {
    CLEANUP(buffer_clear) Buffer text = {0}, gaps = {0};
    summary_append_window(coverage, &text);
    summary_append_gaps(coverage, &gaps);
    log_info("wrote %s: %s sample%s, %s%s%s", path, format_count(coverage->samples).text,
             coverage->samples == 1 ? "" : "s", buffer_text(&text) ?: "",
             gaps.bytes.count ? "; " : "", buffer_text(&gaps) ?: "");
    if (coverage->samples > 0)
        log_idle(coverage);
}
