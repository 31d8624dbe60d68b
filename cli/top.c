#include "base/log.h"
#include "cli/common/caveats.h"
#include "cli/common/hints.h"
#include "cli/common/report.h"
#include "cli/verbs.h"
#include "report/numbers.h"
#include "report/ranking.h"
#include "report/warnings.h"

typedef struct Top {
    const Grouping *grouping;
    const Ranking *ranking;
} Top;

static json_t *row_json(const void *context, size_t index) {
    const Top *top = context;
    const Grouping *grouping = top->grouping;
    const RankingRow *ranked = &top->ranking->rows.items[index];
    uint64_t whole = top->ranking->profile.coverage.value;
    json_t *row = grouping_row(grouping, ranked->values, &ranked->code);
    const Amount *self = &ranked->self;
    /* Key by key, as there can be a row for each of 100,000 functions. */
    json_object_set_new_nocheck(row, "self", json_amount(self->value));
    json_object_set_new_nocheck(row, "self_share", json_real(share_of(self->value, whole)));
    json_object_set_new_nocheck(row, "total", json_amount(ranked->total));
    json_object_set_new_nocheck(row, "total_share", json_real(share_of(ranked->total, whole)));
    if (grouping->code != CODE_KEY_NONE && self->count == 0)
        return row;
    bool has_latency = self->count && !streq(top->ranking->profile.coverage.event.name, "run");
    json_object_update_new(
        row, json_pack("{so so so so}", "samples", json_amount(self->samples), "count",
                       json_amount_or_null(self->count), "duration",
                       json_amount_or_null(self->duration), "mean_latency",
                       json_amount_or_null(has_latency ? self->duration / self->count : 0)));
    return row;
}

static int compare_totals(const void *a, const void *b) {
    const RankingRow *x = a, *y = b;
    return COMPARE(y->total, x->total)
               ?: COMPARE(y->self.value, x->self.value)
               ?: strcmp(x->code.name ?: "", y->code.name ?: "");
}

/* hint_check_grouping() has told of labels. */
static void hint_absent_key(Reading *reading, const Grouping *grouping, const Ranking *ranking) {
    if (grouping->key_count == 1 && grouping->keys[0].kind != KEY_LABEL &&
        ranking->rows.count == 1 && !*ranking->rows.items[0].values[0])
        terminal_note(&reading->terminal, LOG_INFO, "no selected sample has a %s",
                      key_name(grouping->keys[0]));
}

static int print_ranking(Reading *reading, const Grouping *grouping, const Ranking *ranking,
                         uint32_t limit) {
    static const Column code_columns[] = {
        {"self_share", "SELF%", COLUMN_SHARE},           {"self", NULL, COLUMN_AMOUNT},
        {"total_share", "TOTAL%", COLUMN_SHARE},         {"total", NULL, COLUMN_AMOUNT},
        {"count", NULL, COLUMN_COUNT, .optional = true}, {0},
    };
    static const Column line_columns[] = {
        {"self_share", "SELF%", COLUMN_SHARE}, {"self", NULL, COLUMN_AMOUNT}, {0}};
    static const Column group_columns[] = {
        {"total_share", "SHARE", COLUMN_SHARE},
        {"total", NULL, COLUMN_AMOUNT},
        {"samples", NULL, COLUMN_COUNT, .spare = 1},
        {"count", NULL, COLUMN_COUNT, .optional = true},
        {"mean_latency", "LATENCY", COLUMN_SPAN, .optional = true},
        {0},
    };
    const Coverage *coverage = &ranking->profile.coverage;
    Grid grid = {.unit = coverage->event.unit};
    grid_add(&grid, grouping->code == CODE_KEY_NONE   ? group_columns
                    : grouping->code == CODE_KEY_LINE ? line_columns
                                                      : code_columns);
    grid_add_grouping(&grid, grouping);

    GridRows rows = {MIN(ranking->rows.count, limit ?: SIZE_MAX), row_json,
                     &(Top){grouping, ranking}};
    json_auto_t *summary = report_summary(reading, coverage, ranking->profile.pruned_value);
    if (grouping->code == CODE_KEY_LINE)
        warnings_add_missed_lines(json_object_get(summary, "warnings"), coverage);
    hint_absent_key(reading, grouping, ranking);
    if (rows.count == 0)
        hint_no_frames(reading, coverage);
    else if (!reading->json)
        caveats_log_ranking(&reading->terminal, ranking, &reading->request.selection);
    return report_print(reading, coverage, summary, &grid, rows);
}

static int option_sort(const Option *option, const char *value, Error *error) {
    if (strcasecmp(value, "self") != 0 && strcasecmp(value, "total") != 0)
        return error_set(error, -EINVAL, "expected self or total");
    *(bool *)option->target = strcasecmp(value, "total") == 0;
    return 0;
}

int verb_top(int argc, char **argv) {
    Grouping grouping = {0};
    uint32_t limit = 0;
    bool by_total = false;
    const Option options[] = {
        {"by", 0, "KEY,...", "Group by these keys; see above", option_grouping, &grouping},
        {"sort", 0, "self|total", "What to order by (self)", option_sort, &by_total},
        {"limit", 'n', "ROWS", "Show only the first rows", option_unsigned, &limit},
        {0},
    };
    const Usage usage = {
        .synopsis = "[--by KEY,...] [OPTION]...",
        .description = "Lists functions by what was spent in them (self) and below them (total).\n"
                       "--by groups by app, process, pid, thread, tid, user, cpu, unit, cgroup,\n"
                       "container, pod, host, event or a label instead. Its last key may be\n"
                       "function, module or line.",
        .examples = "retroprof top --since 10min --unit shop\n"
                    "retroprof top --around 03:12 --by process,thread\n"
                    "retroprof top --by line --frames app\n"
                    "retroprof top --event disk --by app,operation",
        .options = options,
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status = reading_start(&reading, &usage, READING_SELECTION | READING_TABLE, argc, argv)
                     ?: hint_check_grouping(&reading, &grouping);
    if (status != EXIT_SUCCESS)
        return status;
    if ((status = reading_default_grouping(&reading, &grouping)
                      ?: reading_lead_with_answer(&reading, true)) != EXIT_SUCCESS)
        return status;

    CLEANUP(ranking_clear) Ranking ranking = {0};
    Error error;
    if (ranking_query(&reading.query, &grouping, &ranking, &error) < 0)
        return reading_failure(&reading, &error);
    if (by_total)
        ARRAY_SORT(&ranking.rows, compare_totals);
    return print_ranking(&reading, &grouping, &ranking, limit);
}
