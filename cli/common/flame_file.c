#include "cli/common/flame_file.h"

#include "cli/common/output.h"
#include "cli/web/flame_html.h"
#include "cli/web/flame_json.h"
#include "report/summary.h"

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

bool flame_file_has_extension(const char *path) {
    return is_html(path) || path_has_extension(path, ".svg");
}

int option_flame_path(const Option *option, const char *value, Error *error) {
    if (!flame_file_has_extension(value) && !output_is_stdout(value))
        return error_set(error, -EINVAL, "expected a name that ends in .html or .svg, or -");
    return option_string(option, value, error);
}

void flame_file_append_title(const char *verb, const Request *request, Buffer *title) {
    static const char *const times[] = {"since", "until", "around", NULL}; /* the notes have them */
    bool compares_stores = request_get(request, REQUEST_BASE_PREFIX "store");
    buffer_printf(title, "retroprof %s", verb);
    ARRAY_FOREACH(setting, &request->settings) {
        const char *name = startswith(setting->name, REQUEST_BASE_PREFIX) ?: setting->name;
        if (!startswith_any(name, times) && (compares_stores || !streq(name, "store")))
            buffer_printf(title, " --%s %s", setting->name, setting->value);
    }
}

static int build_linked(const FlameSource *source, bool inverted, double min_share,
                        CallTree *tree) {
    return source->build(source->context, inverted, min_share, tree)
               ?: call_tree_link(tree, CALL_ORDER_NAME);
}

int flame_file_write(const char *path, FlameGraph graph, const FlameSource *source,
                     const json_t *summary, Error *error) {
    const Coverage *coverage = source->coverage, *base = source->base;
    CLEANUP(notes_clear) Notes notes = {0};
    CLEANUP(call_tree_clear) CallTree tree = {0}, turned = {0};
    double min_share = is_html(path) ? CALL_TREE_FINEST_SHARE : FLAME_SVG_MIN_SHARE;
    if (graph.inverted && !is_html(path)) /* a page can be turned over */
        buffer_append_text(&notes.lines[notes.count++], "Each function has its callers below it.");
    if (base && !is_html(path))
        buffer_append_text(&notes.lines[notes.count++],
                           "Code that only the base ran has no width here. An HTML file shows it.");
    if (make_notes(&notes, coverage, base, summary) < 0 ||
        build_linked(source, graph.inverted, min_share, &tree) < 0)
        return error_out_of_memory(error);
    graph.tree = &tree;
    if (is_html(path) && flame_json_prunes(&tree)) {
        if (build_linked(source, !graph.inverted, FLAME_SVG_MIN_SHARE, &turned) < 0)
            return error_out_of_memory(error);
        graph.turned = &turned;
    }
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

typedef struct Levels {
    const Profile *profile;
    size_t key_count;
} Levels;

static int build_tree(const void *context, bool inverted, double min_share, CallTree *tree) {
    const Levels *levels = context;
    return call_tree_add(tree, levels->profile,
                         &(CallTreeOptions){levels->key_count, inverted, .min_share = min_share});
}

int flame_file_write_profile(const char *path, FlameGraph graph, const Profile *profile,
                             size_t key_count, const json_t *summary, Error *error) {
    FlameSource source = {build_tree, &(Levels){profile, key_count}, &profile->coverage};
    return flame_file_write(path, graph, &source, summary, error);
}
