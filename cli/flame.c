#include "cli/common/caveats.h"
#include "cli/common/flame_file.h"
#include "cli/common/hints.h"
#include "cli/common/output.h"
#include "cli/common/report.h"
#include "cli/verbs.h"

typedef struct FlameOptions {
    const char *path;
    FlameGraph graph;
    Grouping grouping;
} FlameOptions;

static int draw_flame(const Reading *reading, const FlameOptions *options, const Profile *profile,
                      const json_t *summary, Error *error) {
    CLEANUP(buffer_clear) Buffer title = {0};
    flame_file_append_title(reading->verb, &reading->request, &title);
    FlameGraph graph = options->graph;
    graph.title = graph.title ?: buffer_text(&title);
    if (!graph.title)
        return error_out_of_memory(error);
    return flame_file_write_profile(options->path, graph, profile, options->grouping.key_count,
                                    summary, error);
}

static int run_flame(Reading *reading, const FlameOptions *options) {
    ProfileOptions by = {options->grouping.keys, options->grouping.key_count, .may_estimate = true};
    CLEANUP(profile_clear) Profile profile = {0};
    Error error;
    if (query_profile(&reading->query, &by, &profile, &error) < 0)
        return reading_failure(reading, &error);
    json_auto_t *summary = report_summary(reading, &profile.coverage, profile.pruned_value);
    int status = report_warn(reading, &profile.coverage, summary);
    if (status != EXIT_SUCCESS)
        return status;
    caveats_log_profile(&reading->terminal, &profile);
    if (draw_flame(reading, options, &profile, summary, &error) < 0)
        return exit_failure(&error);
    if (!output_is_stdout(options->path))
        report_log_written(options->path, &profile.coverage);
    return EXIT_SUCCESS;
}

int verb_flame(int argc, char **argv) {
    FlameOptions flame = {0};
    const Option options[] = {
        {"output", 'o', "FILE", "FILE.html, FILE.svg, or - for SVG on stdout", option_flame_path,
         &flame.path},
        {"by", 0, "KEY,...", "The outermost levels (app), or none", option_levels, &flame.grouping},
        {"callers", 0, NULL, "Start from the leaves", option_flag, &flame.graph.inverted},
        {"title", 0, "TEXT", "The graph's heading", option_string, &flame.graph.title},
        {0},
    };
    const Usage usage = {
        .synopsis = "[-o FILE] [OPTION]...",
        .description =
            "Writes a flame graph as one self-contained file, HTML or SVG, that a browser\n"
            "can zoom and search. Colours tell the kinds of frame apart. Without -o it\n"
            "writes flame.html, or SVG if standard output is not a terminal.",
        .examples = "retroprof flame --since 03:10 --until 03:15 --unit shop -o incident.html\n"
                    "retroprof flame --app orders.jar --by thread --frames java -o orders.svg",
        .options = options,
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status = reading_start(&reading, &usage, READING_SELECTION | READING_ESTIMATES, argc, argv)
                     ?: hint_check_grouping(&reading, &flame.grouping);
    if (status != EXIT_SUCCESS)
        return status;
    if (!flame.grouping.given)
        flame.grouping = GROUPING_BY_APP;
    if (!flame.path && isatty(STDOUT_FILENO))
        flame.path = "flame.html";
    flame.path = flame.path ?: "-";
    return reading_lead_with_answer(&reading, false) ?: run_flame(&reading, &flame);
}
