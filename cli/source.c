#include "cli/common/hints.h"
#include "cli/common/report.h"
#include "cli/verbs.h"
#include "report/source_listing.h"

/* The rows of one file, from *next on. A line without samples shows no figures. */
static json_t *take_rows(const json_t *rows, const json_t *file, size_t *next) {
    json_t *taken = json_array(), *row;
    for (; (row = json_array_get(rows, *next)) && json_equal(json_object_get(row, "file"), file);
         ++*next) {
        if (json_integer_value(json_object_get(row, "total")) == 0)
            row = json_pack("{sO sO}", "line", json_object_get(row, "line"), "text",
                            json_object_get(row, "text"));
        else
            row = json_copy(row);
        if (json_is_null(json_object_get(row, "text")))
            json_object_del(row, "text");
        if (json_array_append_new(taken, row) < 0)
            json_decref(TAKE_PTR(taken));
    }
    return taken;
}

static int print_files(Reading *reading, const char *unit, const json_t *files,
                       const json_t *rows) {
    static const Column columns[] = {
        {"self_share", "SELF%", COLUMN_SHARE},
        {"total_share", "TOTAL%", COLUMN_SHARE},
        {"total", NULL, COLUMN_AMOUNT},
        {"line", NULL, COLUMN_ID},
        {"text", "", COLUMN_TEXT, .optional = true},
        {0},
    };
    Grid grid = {.unit = unit};
    grid_add(&grid, columns);
    int status = EXIT_SUCCESS;
    for (size_t i = 0, next = 0; status == EXIT_SUCCESS && i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i), *recorded = json_object_get(file, "file");
        const char *title = json_string_value(json_object_get(file, "read_from"))
                                ?: json_string_value(recorded) ?: "Without a source file";
        json_auto_t *taken = take_rows(rows, recorded, &next);
        if (!taken)
            return exit_out_of_memory();
        if (i > 0)
            putchar('\n');
        terminal_print_line(&reading->terminal, NULL, title);
        status = report_print_grid(reading, &grid, grid_rows_of(taken));
    }
    return status;
}

static int run_source(Reading *reading, const char *function, const SourcePlaces *places) {
    CLEANUP(source_lines_clear) SourceLines lines = {0};
    Error error;
    if (source_lines_query(&reading->query, &(Frame){.name = function}, CALLS_BY_NAME, &lines,
                           &error) < 0)
        return reading_failure(reading, &error);
    const Coverage *coverage = &lines.profile.coverage;
    terminal_hide_progress(&reading->terminal);
    if (lines.lines.count == 0 && coverage->samples > 0)
        hint_no_such_function(reading, &lines.profile, function);

    json_auto_t *summary = report_summary(reading, coverage, lines.profile.pruned_value);
    json_auto_t *rows = summary ? source_listing_rows(&lines, places, summary) : NULL;
    if (!rows)
        return exit_out_of_memory();
    int status = report_warn(reading, coverage, summary);
    if (status != EXIT_SUCCESS)
        return status;
    if (reading->json)
        return report_print_json_rows(reading, summary, grid_rows_of(rows));
    if (json_array_size(rows) > 0)
        report_print_heading(reading, NULL, coverage);
    return print_files(reading, coverage->event.unit, json_object_get(summary, "files"), rows);
}

int verb_source(int argc, char **argv) {
    static OptionList folders;
    const Option options[] = {
        {"source-dir", 0, "DIR", "Look for source files here first; repeatable", option_folders,
         &folders},
        {0},
    };
    const Usage usage = {
        .synopsis = "FUNCTION [--source-dir DIR]... [OPTION]...",
        .description =
            "Shows a function's source with what was spent on each line (self) and in what\n"
            "the line calls (total). Without the file, it shows the line numbers alone.\n"
            "FUNCTION is a name, with or without its file, or a glob.",
        .examples = "retroprof source parse_request --since 1h\n"
                    "retroprof source '*Cart.total' --source-dir ~/shop",
        .options = options,
        .operand = "FUNCTION",
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status = reading_start(&reading, &usage, READING_SELECTION | READING_TABLE, argc, argv);
    SourcePlaces places = {folders.items, folders.count, .includes_recorded_path = true};
    return status ?: run_source(&reading, reading.operands[0], &places);
}
