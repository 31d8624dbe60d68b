#include "base/frame_kind.h"
#include "cli/common/caveats.h"
#include "cli/common/hints.h"
#include "cli/common/report.h"
#include "cli/verbs.h"
#include "query/app_frames.h"
#include "report/call_tree.h"
#include "report/numbers.h"

#define DEFAULT_MIN_SHARE 0.001
/* A run of frames is folded into one line if it has so many, and its last has this of its first. */
#define MIN_FOLDED 3
#define PASSED_SHARE 0.98

typedef struct TreeOptions {
    Grouping grouping;
    bool callers;
    double min_share;
    uint32_t max_depth; /* 0: any */
} TreeOptions;

/* Draws the lines that join a node to its parent. As in perf, only a fork indents: a chain of
 * only children stays in one column, or deep stacks would leave the screen. */
typedef struct Guides {
    Buffer text;
    ARRAY(size_t) lengths; /* by depth: how much of `text` a node's children start with */
    bool unicode;
} Guides;

static void guides_clear(Guides *guides) {
    buffer_clear(&guides->text);
    array_clear(&guides->lengths);
}

static json_t *next_guide(Guides *guides, size_t depth, bool first, bool last) {
    static const char *const glyphs[2][3] = {{"|- ", "`- ", "|  "}, {"├─ ", "└─ ", "│  "}};
    const char *const *glyph = glyphs[guides->unicode];
    bool forks = !(first && last) && depth > 1;
    size_t above = guides->lengths.count = MIN(guides->lengths.count, depth - 1);
    size_t start = guides->text.bytes.count = above > 0 ? guides->lengths.items[above - 1] : 0;
    buffer_append_text(&guides->text, forks ? glyph[last] : "");
    json_t *guide = json_text(buffer_text(&guides->text));
    guides->text.bytes.count = start;
    buffer_append_text(&guides->text, depth == 1 ? "  " : !forks ? "" : last ? "   " : glyph[2]);
    if (guides->text.failed || ARRAY_PUSH(&guides->lengths, guides->text.bytes.count) < 0) {
        json_decref(guide);
        return NULL;
    }
    return guide;
}

/* In a tree of callers, all of a leaf is spent in itself, and nothing of those that call it. */
static uint64_t self_of(const CallNode *nodes, const CallNode *node, bool callers) {
    if (!callers || node->is_group)
        return node->self;
    return nodes[node->parent].is_group ? node->total : 0;
}

static json_t *node_json(const CallNode *node, size_t depth, uint64_t self, uint64_t whole) {
    return json_pack(
        "{so so ss si so sf so sf}", "function", json_text(node->name), "module",
        json_text(node->module), "kind", node->is_group ? "group" : frame_kind_name(node->kind),
        "depth", (int)depth - 1, "self", json_amount(self), "self_share", share_of(self, whole),
        "total", json_amount(node->total), "total_share", share_of(node->total, whole));
}

static bool is_shown(const CallTree *tree, uint32_t index, const TreeOptions *options) {
    const CallNode *nodes = tree->nodes.items;
    return index != 0 && !nodes[index].is_rest &&
           share_of(nodes[index].total, nodes[0].total) >= options->min_share;
}

typedef enum Ownership {
    OWNERSHIP_NONE,
    OWNERSHIP_BELOW, /* it leads to a function of the program's own that is shown */
    OWNERSHIP_OWN,
} Ownership;

/* One for each node, or NULL. Only the profile's frames have the files that tell whose they are. */
static Ownership *find_ownership(const CallTree *tree, Profile *profile,
                                 const TreeOptions *options) {
    CLEANUP(table_clear) Table own = STRING_TABLE();
    for (size_t i = 1; i < profile->frames.count; i++)
        if (app_frames_is_own(&profile->frames.items[i]) &&
            table_intern(&own, profile->frames.items[i].name) < 0)
            return NULL;
    Ownership *ownership = calloc(tree->nodes.count + 1, sizeof(*ownership));
    for (size_t i = tree->nodes.count; ownership && i-- > 1;) {
        const CallNode *node = &tree->nodes.items[i];
        if (!is_shown(tree, i, options))
            continue;
        if (!node->is_group && table_find(&own, node->name) >= 0)
            ownership[i] = OWNERSHIP_OWN;
        if (ownership[i] != OWNERSHIP_NONE)
            ownership[node->parent] = OWNERSHIP_BELOW;
    }
    return ownership;
}

/* How many frames from `first` on only pass a call on towards the program's own code. */
static size_t count_passing(const CallTree *tree, const Ownership *ownership, uint32_t first,
                            const TreeOptions *options, uint32_t *ret_last) {
    const CallNode *nodes = tree->nodes.items;
    size_t count = 0;
    for (uint32_t i = first; ownership[i] == OWNERSHIP_BELOW && !nodes[i].is_group &&
                             share_of(nodes[i].total, nodes[first].total) >= PASSED_SHARE;
         i = nodes[i].first_child) {
        *ret_last = i;
        count++;
        if (is_shown(tree, nodes[nodes[i].first_child].next_sibling, options))
            break;
    }
    return count;
}

/* Makes the row stand for the run that starts at `first`, if there is one. Returns how many nodes
 * after the first it took. */
static size_t fold_run(const CallTree *tree, const Ownership *ownership, uint32_t first,
                       const TreeOptions *options, json_t *row) {
    uint32_t last = first;
    size_t count = count_passing(tree, ownership, first, options, &last);
    if (count < MIN_FOLDED)
        return 0;
    const CallNode *nodes = tree->nodes.items;
    uint64_t self = nodes[last].self;
    for (uint32_t i = first; i != last; i = nodes[i].first_child)
        self += nodes[i].self;
    CLEANUP(buffer_clear) Buffer name = {0};
    buffer_printf(&name, "[%zu frames from %s]", count, nodes[first].name);
    json_object_update_new(row, json_pack("{so so ss}", "function", json_text(buffer_text(&name)),
                                          "self", json_amount(self), "kind",
                                          frame_kind_name(FRAME_MARKER)));
    return count - 1;
}

/* In depth-first order. Siblings are largest first, so those that are shown come first. With
 * `ownership`, runs of a runtime's or a framework's frames are folded. */
static json_t *tree_rows(const Reading *reading, const CallTree *tree, const Ownership *ownership,
                         const TreeOptions *options) {
    CLEANUP(guides_clear) Guides guides = {.unicode = reading->terminal.unicode};
    json_auto_t *rows = json_array();
    const CallNode *nodes = tree->nodes.items;
    size_t depth = 0, folded = 0;
    bool skip = false;
    for (uint32_t i = 0; (i = call_tree_next(tree, i, skip, &depth)) != 0;) {
        bool shown = is_shown(tree, i, options);
        skip = !shown || depth == options->max_depth;
        if (!shown)
            continue;
        json_auto_t *row = node_json(&nodes[i], depth, self_of(nodes, &nodes[i], options->callers),
                                     nodes[0].total);
        bool first = nodes[nodes[i].parent].first_child == i;
        bool last = !is_shown(tree, nodes[i].next_sibling, options);
        if (!reading->json &&
            json_object_set_new(row, "guide", next_guide(&guides, depth, first, last)) < 0)
            return NULL;
        if (folded > 0) {
            folded--;
            continue;
        }
        folded = ownership ? fold_run(tree, ownership, i, options, row) : 0;
        if (json_array_append(rows, row) < 0)
            return NULL;
    }
    return TAKE_PTR(rows);
}

/* Piped output stays whole, and so does a tree whose levels were counted. */
static bool folds_runs(const Reading *reading, const TreeOptions *options) {
    return reading->terminal.width > 0 && !reading->terminal.full_names && !reading->json &&
           !options->callers && options->max_depth == 0;
}

static void hint_at_rows(Reading *reading, const Profile *profile, const json_t *rows) {
    terminal_hide_progress(&reading->terminal);
    if (json_array_size(rows) == 0 && profile->nodes.count > 1)
        log_info("every branch is smaller than --min");
    else if (json_array_size(rows) == 0)
        hint_no_frames(reading, &profile->coverage);
    else if (!reading->json)
        caveats_log_profile(&reading->terminal, profile);
}

static int run_tree(Reading *reading, const TreeOptions *options) {
    static const Column columns[] = {
        {"total_share", "TOTAL%", COLUMN_SHARE}, {"total", NULL, COLUMN_AMOUNT}, {0}};
    const Grouping *grouping = &options->grouping;
    CLEANUP(profile_clear) Profile profile = {0};
    Error error;
    ProfileOptions by = {grouping->keys, grouping->key_count, .may_estimate = true};
    if (query_profile(&reading->query, &by, &profile, &error) < 0)
        return reading_failure(reading, &error);
    CLEANUP(call_tree_clear) CallTree tree = {0};
    CallTreeOptions shape = {grouping->key_count, options->callers,
                             .min_share = options->min_share};
    if (call_tree_add(&tree, &profile, &shape) < 0 || call_tree_link(&tree, CALL_ORDER_TOTAL) < 0)
        return exit_out_of_memory();

    Grid grid = {.unit = profile.coverage.event.unit};
    grid_add(&grid, columns);
    if (!options->callers)
        grid_add(&grid, (Column[]){{"self", NULL, COLUMN_AMOUNT}, {0}});
    grid_add(&grid, (Column[]){{"function", NULL, COLUMN_CODE}, {0}});
    CLEANUP(freep)
    Ownership *ownership =
        folds_runs(reading, options) ? find_ownership(&tree, &profile, options) : NULL;
    json_auto_t *rows = tree_rows(reading, &tree, ownership, options);
    if (!rows)
        return exit_out_of_memory();
    hint_at_rows(reading, &profile, rows);
    json_auto_t *summary = report_summary(reading, &profile.coverage, profile.pruned_value);
    return report_print(reading, &profile.coverage, summary, &grid, grid_rows_of(rows));
}

static int option_percent(const Option *option, const char *value, Error *error) {
    char *end;
    double percent = strtod(value, &end);
    if (end == value || (*end && !streq(end, "%")) || !(percent >= 0 && percent <= 100))
        return error_set(error, -EINVAL, "expected a percentage from 0 to 100");
    *(double *)option->target = percent / 100;
    return 0;
}

int verb_tree(int argc, char **argv) {
    TreeOptions tree = {.min_share = DEFAULT_MIN_SHARE};
    const Option options[] = {
        {"callers", 0, NULL, "Start from the leaves and show who calls them", option_flag,
         &tree.callers},
        {"by", 0, "KEY,...", "A tree for each app, thread or other key", option_levels,
         &tree.grouping},
        {"min", 0, "PERCENT", "Leave out what is smaller (0.1)", option_percent, &tree.min_share},
        {"depth", 0, "LEVELS", "Leave out what is deeper", option_unsigned, &tree.max_depth},
        {0},
    };
    const Usage usage = {
        .synopsis = "[--callers] [OPTION]...",
        .description =
            "Prints the call tree, largest branch first. A line without a branch mark is\n"
            "called by the line above it; with --callers, it calls the line above it.\n"
            "On a terminal, library frames that only lead to the program's own share a\n"
            "line, unless you give --full.",
        .examples = "retroprof tree --since 10min --app orders.jar --min 2\n"
                    "retroprof tree --callers --event off-cpu --unit shop",
        .options = options,
    };
    CLEANUP(reading_clear) Reading reading = {0};
    return reading_start(&reading, &usage, READING_SELECTION | READING_ESTIMATES | READING_TABLE, argc, argv)
               ?: hint_check_grouping(&reading, &tree.grouping)
               ?: reading_lead_with_answer(&reading, false)
               ?: run_tree(&reading, &tree);
}
