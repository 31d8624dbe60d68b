#include "cli/flame.h"

#include "cli/common/hints.h"
#include "cli/common/output.h"
#include "cli/common/reading.h"
#include "cli/verbs.h"
#include "cli/web/flame_html.h"
#include "query/report/summary.h"

#define NOTES_MAX 12

typedef struct Notes {
    Buffer lines[NOTES_MAX];
    const char *texts[NOTES_MAX];
    size_t count;
} Notes;

static void notes_clear(Notes *notes) {
    for (size_t i = 0; i < NOTES_MAX; i++)
        buffer_clear(&notes->lines[i]);
}

static void note_coverage(Notes *notes, const char *prefix, const Coverage *coverage) {
    Buffer *line = &notes->lines[notes->count++];
    buffer_append_text(line, prefix);
    summary_append_totals(coverage, line);
    buffer_append_text(line, ", ");
    summary_append_window(coverage, line);
    if (coverage->gaps.count > 0)
        summary_append_gaps(coverage, &notes->lines[notes->count++]);
}

static int make_notes(Notes *notes, const Coverage *coverage, const Coverage *base,
                      const json_t *summary) {
    note_coverage(notes, "", coverage);
    if (base)
        note_coverage(notes, "Base: ", base);
    const json_t *warnings = json_object_get(summary, "warnings");
    for (size_t i = 0; i < json_array_size(warnings) && notes->count < NOTES_MAX; i++)
        buffer_printf(&notes->lines[notes->count++], "Warning: %s",
                      json_string_value(json_array_get(warnings, i)));
    for (size_t i = 0; i < notes->count; i++)
        if (!(notes->texts[i] = buffer_text(&notes->lines[i])))
            return -ENOMEM;
    return 0;
}

static bool is_html(const char *path) {
    return path_has_extension(path, ".html") || path_has_extension(path, ".htm");
}

int option_flame_path(const Option *option, const char *value, Error *error) {
    if (!is_html(value) && !path_has_extension(value, ".svg") && !output_is_stdout(value))
        return error_set(error, -EINVAL, "expected a name that ends in .html or .svg, or -");
    return option_string(option, value, error);
}

int flame_write_tree(const char *path, FlameGraph graph, CallTree *tree, const Coverage *coverage,
                     const Coverage *base, const json_t *summary, Error *error) {
    CLEANUP(notes_clear) Notes notes = {0};
    if (graph.inverted)
        buffer_append_text(&notes.lines[notes.count++], "Each function has its callers below it.");
    if (make_notes(&notes, coverage, base, summary) < 0 ||
        call_tree_link(tree, CALL_ORDER_NAME) < 0)
        return error_out_of_memory(error);
    graph.tree = tree;
    graph.notes = notes.texts;
    graph.note_count = notes.count;
    graph.unit = coverage->event.unit;
    graph.is_diff = base != NULL;

    CLEANUP(output_close) Output output = {0};
    int r = output_open(&output, path, error);
    if (r < 0)
        return r;
    r = (is_html(path) ? flame_html_write : flame_svg_write)(output.file, &graph);
    return r < 0 ? error_set(error, r, "cannot draw %s: %m", path) : output_commit(&output, error);
}

typedef struct FlameOptions {
    const char *path;
    FlameGraph graph;
    Grouping grouping;
} FlameOptions;

/* The selectors as they were typed say best what the graph is of. */
static void append_default_title(const Request *request, Buffer *title) {
    static const char *const skipped[] = {"store", "since", "until", "around"};
    buffer_append_text(title, "retroprof flame");
    ARRAY_FOREACH(setting, &request->settings) {
        bool shown = true;
        for (size_t i = 0; i < ELEMENTSOF(skipped); i++)
            shown = shown && !streq(setting->name, skipped[i]);
        if (shown)
            buffer_printf(title, " --%s %s", setting->name, setting->value);
    }
}

static int query_flame(Reading *reading, const FlameOptions *options, Profile *ret, Error *error) {
    ProfileOptions by = {options->grouping.keys, options->grouping.key_count};
    return query_profile(&reading->query, &by, ret, error);
}

static int draw_flame(Reading *reading, const FlameOptions *options, const Profile *profile,
                      const json_t *summary, Error *error) {
    CLEANUP(buffer_clear) Buffer title = {0};
    append_default_title(&reading->request, &title);
    FlameGraph graph = options->graph;
    graph.title = graph.title ?: buffer_text(&title);
    CLEANUP(call_tree_clear) CallTree tree = {0};
    CallTreeOptions shape = {options->grouping.key_count, graph.inverted};
    if (!is_html(options->path))
        shape.min_share = FLAME_SVG_MIN_SHARE;
    if (!graph.title || call_tree_add(&tree, profile, &shape) < 0)
        return error_out_of_memory(error);
    return flame_write_tree(options->path, graph, &tree, &profile->coverage, NULL, summary, error);
}

/* cpu if there is any, and else the first event with stacks. */
static const char *main_event(const Coverage *coverage) {
    const char *name = NULL;
    ARRAY_FOREACH(event, &coverage->events)
        if (event->has_stacks && (!name || streq(event->type.name, "cpu")))
            name = event->type.name;
    return name ?: "cpu";
}

int flame_write_file(const char *store, const char *path, Error *error) {
    CLEANUP(reading_clear) Reading reading = {.verb = "flame"};
    CLEANUP(coverage_clear) Coverage coverage = {0};
    CLEANUP(profile_clear) Profile profile = {0};
    FlameOptions options = {path, {.title = "retroprof record"}, GROUPING_BY_APP};
    int r = query_coverage(&(Query){&store, 1, &SELECTION_ALL}, &coverage, error);
    if (r < 0 || (r = request_set(&reading.request, "store", store, error)) < 0 ||
        (r = request_set(&reading.request, "event", main_event(&coverage), error)) < 0 ||
        (r = reading_resolve(&reading, error)) < 0 ||
        (r = query_flame(&reading, &options, &profile, error)) < 0)
        return r;
    json_auto_t *summary = reading_summary(&reading, &profile.coverage, profile.pruned_value);
    return draw_flame(&reading, &options, &profile, summary, error);
}

static int run_flame(Reading *reading, const FlameOptions *options) {
    CLEANUP(profile_clear) Profile profile = {0};
    Error error;
    if (query_flame(reading, options, &profile, &error) < 0)
        return reading_failure(reading, &error);
    json_auto_t *summary = reading_summary(reading, &profile.coverage, profile.pruned_value);
    int status = reading_comment(reading, &profile.coverage, summary);
    if (status != EXIT_SUCCESS)
        return status;
    if (draw_flame(reading, options, &profile, summary, &error) < 0)
        return exit_failure(&error);
    if (!output_is_stdout(options->path))
        reading_log_written(options->path, &profile.coverage);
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
            "Writes a flame graph as one self-contained file: a page to zoom and search\n"
            "in, or a picture. Colours tell the kinds of frame apart. Without -o it\n"
            "writes flame.html, or SVG if standard output is not a terminal.",
        .examples = "retroprof flame --since 03:10 --until 03:15 --unit shop -o incident.html\n"
                    "retroprof flame --app orders.jar --by thread --frames java -o orders.svg",
        .options = options,
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status = reading_start(&reading, &usage, READING_SELECTION, argc, argv)
                     ?: hint_check_grouping(argv[0], &reading.query, &flame.grouping);
    if (status != EXIT_SUCCESS)
        return status;
    if (!flame.grouping.given)
        flame.grouping = GROUPING_BY_APP;
    if (!flame.path && isatty(STDOUT_FILENO))
        flame.path = "flame.html";
    flame.path = flame.path ?: "-";
    return run_flame(&reading, &flame);
}
