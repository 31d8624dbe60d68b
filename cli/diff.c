#include "report/diff.h"

#include "base/log.h"
#include "cli/common/flame_file.h"
#include "cli/common/hints.h"
#include "cli/common/output.h"
#include "cli/common/report.h"
#include "cli/verbs.h"
#include "report/diff_noise.h"
#include "report/summary.h"

typedef struct DiffOptions {
    Grouping grouping;
    Normalization normalization;
    const char *path;
    FlameGraph graph;
    uint32_t limit;
} DiffOptions;

static json_t *change_json(uint64_t value, uint64_t base) {
    return json_integer((json_int_t)(value - base));
}

typedef struct DiffTable {
    const Grouping *grouping;
    const Diff *diff;
} DiffTable;

static json_t *row_json(const void *context, size_t index) {
    const DiffTable *table = context;
    const DiffRow *changed = &table->diff->rows.items[index];
    json_t *row = grouping_row(table->grouping, changed->subject->values, &changed->subject->code);
    json_t *growth = changed->base_self ? json_real(share_of(changed->self, changed->base_self) - 1)
                     : changed->self    ? json_null()
                                        : json_real(0);
    json_object_set_new_nocheck(row, "change", change_json(changed->self, changed->base_self));
    json_object_set_new_nocheck(row, "growth", growth);
    json_object_set_new_nocheck(row, "noise", json_amount(changed->noise));
    json_object_set_new_nocheck(
        row, "significant",
        json_boolean(diff_distance(changed->self, changed->base_self) > changed->noise));
    json_object_set_new_nocheck(row, "self", json_amount(changed->self));
    json_object_set_new_nocheck(row, "base_self", json_amount(changed->base_self));
    json_object_set_new_nocheck(row, "total_change",
                                change_json(changed->total, changed->base_total));
    json_object_set_new_nocheck(row, "total", json_amount(changed->total));
    json_object_set_new_nocheck(row, "base_total", json_amount(changed->base_total));
    if (changed->count == 0 && changed->base_count == 0)
        return row;
    json_object_set_new_nocheck(row, "count_change",
                                change_json(changed->count, changed->base_count));
    json_object_set_new_nocheck(row, "count", json_amount(changed->count));
    json_object_set_new_nocheck(row, "base_count", json_amount(changed->base_count));
    return row;
}

/* Leaves `text` empty if the base is shown as it is. */
static void append_scaling(const Diff *diff, Buffer *text) {
    /* Where there is no choice, a warning tells of it. */
    if (diff->scale == 1 || diff->need_for_shares)
        return;
    buffer_printf(text, "The base is scaled by %.3g to %s; --normalize none compares plain totals",
                  diff->scale,
                  diff->normalization == NORMALIZE_RATE ? "compare rates" : "compare shares");
}

/* Where stacks end at the program's own function, their callers would only add rows of zeros. */
static void drop_mere_callers(Diff *diff) {
    size_t kept = 0;
    ARRAY_FOREACH(row, &diff->rows)
        if (row->self > 0 || row->base_self > 0 || row->count > 0 || row->base_count > 0)
            diff->rows.items[kept++] = *row;
    diff->rows.count = kept;
}

static int print_table(Reading *reading, const DiffOptions *options, const Diff *diff,
                       json_t *summary) {
    static const Column columns[] = {
        {"change", NULL, COLUMN_CHANGE},
        {"growth", NULL, COLUMN_GROWTH},
        {"base_self", "BASE", COLUMN_AMOUNT, .spare = 1},
        {"self", "NOW", COLUMN_AMOUNT},
        {"count_change", "COUNT", COLUMN_COUNT_CHANGE, .optional = true},
        {0},
    };
    GridRows rows = {MIN(diff->rows.count, options->limit ?: SIZE_MAX), row_json,
                     &(DiffTable){&options->grouping, diff}};
    if (reading->json)
        return report_print_json_rows(reading, summary, rows);
    const Coverage *present = &diff->present.profile.coverage, *base = &diff->base.profile.coverage;
    if (diff->rows.count == 0) {
        hint_no_frames(reading, present);
        return EXIT_SUCCESS;
    }

    report_print_heading(reading, "Base, ", base);
    report_print_heading(reading, "Now, ", present);
    CLEANUP(buffer_clear) Buffer scaling = {0};
    append_scaling(diff, &scaling);
    if (scaling.bytes.count > 0) {
        buffer_u8(&scaling, '.');
        terminal_print_line(&reading->terminal, NULL, buffer_text(&scaling));
        putchar('\n');
    }
    Grid grid = {.unit = (present->samples ? present : base)->event.unit};
    grid_add(&grid, columns);
    /* A gauge's stack is one frame, so its total is its self, as a line's is. */
    CodeKey code = options->grouping.code;
    if (code != CODE_KEY_NONE && code != CODE_KEY_LINE && present->event.shape != SHAPE_GAUGE)
        grid_add(&grid, (Column[]){{"total_change", "IN TOTAL", COLUMN_CHANGE, .spare = 2}, {0}});
    if (present->event.shape != SHAPE_GAUGE)
        grid_add(&grid, (Column[]){{"noise", NULL, COLUMN_AMOUNT}, {0}});
    grid_add_grouping(&grid, &options->grouping);
    return report_print_grid(reading, &grid, rows);
}

typedef struct Drawing {
    const Diff *diff;
    const Grouping *grouping;
} Drawing;

static int build_tree(const void *context, bool inverted, double min_share, CallTree *tree) {
    const Drawing *drawing = context;
    return diff_add_to_tree(drawing->diff, drawing->grouping, inverted, min_share, tree);
}

static int write_graph(Reading *reading, const DiffOptions *options, const Diff *diff,
                       json_t *summary) {
    CLEANUP(buffer_clear) Buffer scaling = {0};
    append_scaling(diff, &scaling);
    /* The summary already tells of scaling to a rate. */
    if (scaling.bytes.count > 0 && diff->normalization == NORMALIZE_SHARE)
        warnings_add(json_object_get(summary, "warnings"), "%s", buffer_text(&scaling) ?: "");
    const Coverage *present = &diff->present.profile.coverage, *base = &diff->base.profile.coverage;
    FlameSource source = {build_tree, &(Drawing){diff, &options->grouping}, present, base};
    CLEANUP(buffer_clear) Buffer title = {0};
    flame_file_append_title(reading->verb, &reading->request, &title);
    FlameGraph graph = options->graph;
    graph.title = graph.title ?: buffer_text(&title) ?: reading->verb;
    Error error;
    if (flame_file_write(options->path, graph, &source, summary, &error) < 0)
        return reading_failure(reading, &error);
    terminal_hide_progress(&reading->terminal);
    if (!output_is_stdout(options->path))
        report_log_written(options->path, present);
    return EXIT_SUCCESS;
}

static int run_diff(Reading *reading, const DiffOptions *options) {
    CLEANUP(diff_clear) Diff diff = {0};
    Error error;
    int r = (options->path ? diff_query_stacks : diff_query)(&reading->request, &reading->query,
                                                             &options->grouping,
                                                             options->normalization, &diff, &error);
    if (r >= 0 && !options->path)
        r = diff_find_noise(&diff, &reading->query, &error);
    if (r < 0)
        return reading_exit_status(reading, r, &error);

    json_auto_t *summary = diff_summary_json(&diff, &reading->query);
    const Coverage *present = &diff.present.profile.coverage;
    int status = report_warn(reading, present, summary);
    if (status == EXIT_SUCCESS && present->samples > 0 && diff.base.profile.coverage.samples == 0) {
        status = hint_empty_selection(reading, &diff.base_request, "the base has no samples");
        if (coverage_note(present, NOTE_CONVERTED) &&
            !request_get(&reading->request, REQUEST_BASE_PREFIX "store"))
            log_info("to compare it with another file, give that as --base-store");
    }
    if (status != EXIT_SUCCESS)
        return status;
    if (!reading->json && reading->request.selection.ends_at_own)
        drop_mere_callers(&diff);
    return (options->path ? write_graph : print_table)(reading, options, &diff, summary);
}

static int option_normalization(const Option *option, const char *value, Error *error) {
    return normalization_parse(value, option->target, error);
}

int verb_diff(int argc, char **argv) {
    DiffOptions diff = {0};
    const Option options[] = {
        {"normalize", 0, "HOW", "Compare by rate (the default), share or none",
         option_normalization, &diff.normalization},
        {"by", 0, "KEY,...", "Group as top does", option_grouping, &diff.grouping},
        {"limit", 'n', "ROWS", "Show only the first rows", option_unsigned, &diff.limit},
        {"output", 'o', "FILE", "Write a flame graph: FILE.html or FILE.svg", option_flame_path,
         &diff.path},
        {"callers", 0, NULL, "Start the graph from the leaves", option_flag, &diff.graph.inverted},
        {"title", 0, "TEXT", "The graph's heading", option_string, &diff.graph.title},
        {0},
    };
    const Usage usage = {
        .synopsis = "[--base-SELECTOR VALUE]... [OPTION]...",
        .description =
            "Shows what grew and shrank from a base to the selection, largest change first.\n"
            "Every selector has a --base- form, such as --base-since, --base-store or\n"
            "--base-unit; the base inherits those that it does not give. With none, the\n"
            "base is the equal window just before.",
        .examples = "retroprof diff --since 10min --unit shop\n"
                    "retroprof diff --since 03:10 --until 03:15 --base-offset 1d -o slower.html\n"
                    "retroprof diff --store after.rprof --base-store before.rprof",
        .options = options,
    };
    CLEANUP(reading_clear) Reading reading = {0};
    ReadingFlags flags = READING_SELECTION | READING_ESTIMATES | READING_BASE | READING_TABLE;
    int status = reading_start(&reading, &usage, flags, argc, argv)
                     ?: hint_check_grouping(&reading, &diff.grouping);
    if (status != EXIT_SUCCESS)
        return status;
    if (diff.path && diff.grouping.code == CODE_KEY_LINE)
        return usage_error(argv[0], "a graph has no lines; leave out -o for a table by line");
    if (diff.path && !diff.grouping.given)
        diff.grouping = GROUPING_BY_APP;
    if (diff.path && diff.grouping.key_count == 0 && diff.grouping.code == CODE_KEY_NONE)
        diff.grouping.code = CODE_KEY_FUNCTION;
    return reading_default_grouping(&reading, &diff.grouping) ?: reading_lead_with_answer(&reading, !diff.path) ?: run_diff(&reading, &diff);
}
