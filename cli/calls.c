#include "report/calls.h"

#include "cli/common/hints.h"
#include "cli/common/report.h"
#include "cli/verbs.h"
#include "report/numbers.h"

static void add_row(json_t *rows, const char *relation, const Frame *frame, uint64_t value,
                    const Calls *calls, uint64_t whole) {
    json_t *row = grouping_row(&(Grouping){.code = CODE_KEY_FUNCTION}, NULL, frame);
    json_object_update_new(row, json_pack("{ss so sf sf}", "relation", relation, "total",
                                          json_amount(value), "total_share", share_of(value, whole),
                                          "function_share", share_of(value, calls->total)));
    json_array_append_new(rows, row);
}

static json_t *calls_rows(const Calls *calls, const char *pattern, uint64_t whole) {
    json_t *rows = json_array();
    if (!calls->frame)
        return rows;
    Frame function = calls->name_count == 1 ? *calls->frame : (Frame){.name = pattern};
    ARRAY_FOREACH(caller, &calls->callers)
        add_row(rows, "caller", caller->frame, caller->value, calls, whole);
    add_row(rows, "total", &function, calls->total, calls, whole);
    add_row(rows, "self", &function, calls->self, calls, whole);
    ARRAY_FOREACH(callee, &calls->callees)
        add_row(rows, "callee", callee->frame, callee->value, calls, whole);
    return rows;
}

static int run_calls(Reading *reading, const char *function) {
    static const Column columns[] = {
        {"relation", "", COLUMN_TEXT},           {"function_share", "OF IT", COLUMN_SHARE},
        {"total_share", "OF ALL", COLUMN_SHARE}, {"total", NULL, COLUMN_AMOUNT},
        {"function", NULL, COLUMN_CODE},         {0},
    };
    CLEANUP(calls_clear) Calls calls = {0};
    Error error;
    if (calls_query(&reading->query, function, &calls, &error) < 0)
        return reading_failure(reading, &error);
    const Coverage *coverage = &calls.profile.coverage;
    terminal_hide_progress(&reading->terminal);
    if (!calls.frame && coverage->samples > 0)
        hint_no_such_function(reading, &calls.profile, function);

    Grid grid = {.unit = coverage->event.unit};
    grid_add(&grid, columns);
    json_auto_t *rows = calls_rows(&calls, function, coverage->value);
    if (!rows)
        return exit_out_of_memory();
    json_auto_t *summary = report_summary(reading, coverage, calls.profile.pruned_value);
    return report_print(reading, coverage, summary, &grid, grid_rows_of(rows));
}

int verb_calls(int argc, char **argv) {
    const Usage usage = {
        .synopsis = "FUNCTION [OPTION]...",
        .description = "Shows who calls a function and what it calls. FUNCTION is a name, with or\n"
                       "without its file, or a glob. Several matches count as one function.",
        .examples = "retroprof calls malloc --since 1h\n"
                    "retroprof calls '*HashMap.*' --app orders.jar",
        .operand = "FUNCTION",
    };
    CLEANUP(reading_clear) Reading reading = {0};
    return reading_start(&reading, &usage, READING_SELECTION | READING_ESTIMATES | READING_TABLE,
                         argc, argv)
               ?: run_calls(&reading, reading.operands[0]);
}
