/* Merges each segment's stacks into one tree, touching only the nodes that selected rows reach.
 * Memory is bounded in one of three ways. What is to be drawn takes a subset of the rows. A table
 * drains the tree whenever it outgrows its cap. Else the tree is then pruned, and from then on a
 * new subtree must be nearly as heavy as those that stayed. */
#include "query/profile.h"

#include "query/app_frames.h"
#include "query/drawn_rows.h"
#include "query/estimate.h"
#include "query/grouper.h"
#include "query/stack_rows.h"
#include "store/tree_builder.h"

#define HIDDEN UINT32_MAX
/* How many times its cap a small tree may grow before the last segment is in. */
#define HEADROOM 64

/* Most nodes have samples of one group only, and those entries are found without hashing. */
typedef struct EntryIndex {
    ARRAY(uint32_t) first; /* by node: the entry's index plus 1, or 0 */
    Table later;           /* the same by EntryKey */
} EntryIndex;

typedef struct EntryKey {
    uint32_t group, node;
} EntryKey;

typedef struct KeptText {
    const char *stored, *own;
} KeptText;

typedef struct Merger {
    const ProfileOptions *options;
    size_t max_nodes;
    ProfileDrain drain;
    Grouper grouper;
    Table frames;
    TreeBuilder nodes;
    ProfileEntries entries;
    EntryIndex index;
    uint64_t min_weight; /* of a new subtree; 0 until the tree is pruned */
    uint32_t pruned_frame;
    /* By the ids of the segment at hand. */
    KeptText texts[509]; /* by address */
    DrawnRows drawn;     /* of one part */
    StackRows stacks;
    ARRAY(uint32_t) frame_map; /* 0 until a frame is needed */
    ARRAY(uint64_t) node_map;  /* by reached node: its subtree's weight, then the merged node */
} Merger;

static void entry_index_clear(EntryIndex *index) {
    array_clear(&index->first);
    table_clear(&index->later);
}

static void merger_clear(Merger *merger) {
    grouper_clear(&merger->grouper);
    table_clear(&merger->frames);
    tree_builder_clear(&merger->nodes);
    array_clear(&merger->entries);
    entry_index_clear(&merger->index);
    array_clear(&merger->frame_map);
    array_clear(&merger->node_map);
    drawn_rows_clear(&merger->drawn);
    stack_rows_clear(&merger->stacks);
}

void profile_clear(Profile *profile) {
    array_clear(&profile->frames);
    array_clear(&profile->nodes);
    array_clear(&profile->groups);
    array_clear(&profile->entries);
    coverage_clear(&profile->coverage);
}

/* Thousands of a segment's frames share each module, build and file. */
static const char *keep_shared(Merger *merger, Scan *scan, const char *text) {
    KeptText *kept = &merger->texts[(uintptr_t)text % ELEMENTSOF(merger->texts)];
    if (kept->stored != text)
        *kept = (KeptText){text, coverage_builder_string(&scan->builder, text)};
    return kept->own;
}

static ssize_t intern_frame(Merger *merger, Scan *scan, Frame *stored) {
    CoverageBuilder *builder = &scan->builder;
    const char *name = late_namer_display(&scan->namer, stored);
    if (!name)
        return -ENOMEM;
    Frame frame = {
        .name = coverage_builder_string(builder, name),
        .module = keep_shared(merger, scan, stored->module),
        .build_id = keep_shared(merger, scan, stored->build_id),
        .source_file = keep_shared(merger, scan, stored->source_file),
        .address = stored->address,
        .is_inlined = stored->is_inlined,
        .kind = stored->kind,
    };
    if (merger->options->with_lines) {
        frame.source_line = stored->source_line;
        frame.start_line = stored->start_line;
        frame.built_at = stored->built_at;
    }
    return table_intern(&merger->frames, &frame);
}

static ssize_t map_frame(Merger *merger, Scan *scan, uint32_t id) {
    uint32_t *mapped = &merger->frame_map.items[id];
    if (*mapped != 0)
        return *mapped;
    Frame *frame = &scan->segment->frames.items[id];
    ssize_t index = scan_shows_frame(scan, frame) ? intern_frame(merger, scan, frame) : HIDDEN;
    if (index >= 0)
        *mapped = index;
    return index;
}

static ssize_t map_node(Merger *merger, Scan *scan, uint32_t parent, uint32_t stored_frame,
                        uint64_t weight) {
    bool is_pruning = merger->min_weight > 0;
    if (is_pruning && merger->nodes.tree.items[parent].frame == merger->pruned_frame)
        return parent;
    ssize_t frame = map_frame(merger, scan, stored_frame);
    if (frame < 0 || frame == HIDDEN)
        return frame < 0 ? frame : parent;
    Node node = {parent, frame};
    if (weight < merger->min_weight && tree_builder_find(&merger->nodes, node) == 0)
        node.frame = merger->pruned_frame;
    return tree_builder_add(&merger->nodes, node);
}

static int add_entry(Merger *merger, EntryKey key, const Amount *amount) {
    EntryIndex *index = &merger->index;
    if (merger->drawn.run_value > 0) /* a subset is small, and its stacks seldom repeat */
        return ARRAY_PUSH(&merger->entries, (ProfileEntry){key.group, key.node, *amount});
    if (key.node >= index->first.count && ARRAY_EXTEND(&index->first, merger->nodes.tree.count) < 0)
        return -ENOMEM;
    uint32_t *place = &index->first.items[key.node];
    if (*place != 0 && merger->entries.items[*place - 1].group != key.group)
        place = table_ensure(&index->later, &key);
    if (!place)
        return -ENOMEM;
    if (*place != 0) {
        amount_add(&merger->entries.items[*place - 1].amount, amount);
        return 0;
    }
    *place = merger->entries.count + 1;
    return ARRAY_PUSH(&merger->entries, (ProfileEntry){key.group, key.node, *amount});
}

static int merge_stacks(Merger *merger, Scan *scan) {
    const Tree *reached = &merger->stacks.reached;
    merger->node_map.count = 0;
    if (app_frames_finish_rows(scan->query->selection, &merger->stacks, &scan->segment->tree,
                               scan->segment->frames.items) < 0 ||
        ARRAY_EXTEND(&merger->frame_map, scan->segment->frames.count) < 0 ||
        ARRAY_EXTEND(&merger->node_map, reached->count + 1) < 0)
        return -ENOMEM;
    uint64_t *map = merger->node_map.items;
    if (merger->min_weight > 0) {
        ARRAY_FOREACH(row, &merger->stacks.rows)
            map[row->node] += row->amount.value;
        tree_sum_weights(reached, map);
        map[0] = 0;
    }
    for (size_t id = 1; id < reached->count; id++) {
        const Node *node = &reached->items[id];
        ssize_t merged = map_node(merger, scan, map[node->parent], node->frame, map[id]);
        if (merged < 0)
            return -ENOMEM;
        map[id] = merged;
    }
    ARRAY_FOREACH(row, &merger->stacks.rows)
        if (add_entry(merger, (EntryKey){row->group, map[row->node]}, &row->amount) < 0)
            return -ENOMEM;
    stack_rows_reset(&merger->stacks);
    return 0;
}

static int add_row(Scan *scan, void *context, const Row *row, const Amount *amount) {
    Merger *merger = context;
    ssize_t group = grouper_find(&merger->grouper, scan, row);
    if (group < 0)
        return -ENOMEM;
    if ((size_t)group >= (merger->options->max_groups ?: SIZE_MAX))
        return -E2BIG;
    if (merger->options->without_stacks)
        return add_entry(merger, (EntryKey){group, 0}, amount);
    if (merger->drawn.run_value > 0)
        return drawn_rows_add(&merger->drawn, (StackRow){*amount, group, row->stack},
                              scan_row_is_drawn(scan, row));
    return stack_rows_add(&merger->stacks, row->stack, group, amount);
}

static int end_part(Scan *scan, void *context) {
    Merger *merger = context;
    int r = drawn_rows_finish(&merger->drawn, &merger->stacks, &scan->builder.coverage);
    return r == 0 && stack_rows_full(&merger->stacks) ? merge_stacks(merger, scan) : r;
}

static void take_tree(TreeBuilder *nodes, Tree *ret) {
    *ret = nodes->tree;
    nodes->tree = (Tree){0};
    tree_builder_clear(nodes);
}

/* In place: no entry moves to a higher index. */
static int remap_entries(Merger *merger, const uint32_t *map) {
    size_t count = merger->entries.count;
    merger->entries.count = 0;
    entry_index_clear(&merger->index);
    int r = 0;
    for (size_t i = 0; r == 0 && i < count; i++) {
        ProfileEntry old = merger->entries.items[i];
        r = add_entry(merger, (EntryKey){old.group, map[old.node]}, &old.amount);
    }
    return r;
}

static uint64_t lightest_kept(const Tree *tree, const uint64_t *weights, const uint32_t *map,
                              size_t count, uint32_t marker) {
    uint64_t lightest = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        if (tree->items[map[i]].frame != marker)
            lightest = MIN(lightest, weights[i]);
    return lightest;
}

static int prune(Merger *merger, Scan *scan, size_t max_nodes) {
    ssize_t marker =
        intern_frame(merger, scan, &(Frame){.name = FRAME_NAME_PRUNED, .kind = FRAME_MARKER});
    CLEANUP(array_clear) Tree tree;
    take_tree(&merger->nodes, &tree);
    CLEANUP(freep) uint64_t *weights = calloc(tree.count, sizeof(*weights));
    CLEANUP(freep) uint32_t *map = calloc(tree.count, sizeof(*map));
    if (marker < 0 || !weights || !map || tree_builder_init(&merger->nodes) < 0)
        return -ENOMEM;
    ARRAY_FOREACH(entry, &merger->entries)
        weights[entry->node] += entry->amount.value;

    size_t count = tree.count;
    int r = tree_prune(&tree, weights, max_nodes, marker, map);
    merger->pruned_frame = marker;
    if (r == 0)
        merger->min_weight = lightest_kept(&tree, weights, map, count, marker) / 2;
    for (size_t i = 1; r == 0 && i < tree.count; i++)
        r = tree_builder_add(&merger->nodes, tree.items[i]) < 0 ? -ENOMEM : 0;
    return r ?: remap_entries(merger, map);
}

/* In about the tree's order, so that a report which follows them up the tree stays in the cache. */
static int take_entries(Merger *merger, ProfileEntries *entries) {
    if (merger->drawn.run_value > 0) {
        *entries = merger->entries;
        merger->entries = (ProfileEntries){0};
        return 0;
    }
    if (ARRAY_RESERVE(entries, merger->entries.count + 1) < 0 || !entries->items)
        return -ENOMEM;
    const EntryIndex *index = &merger->index;
    ARRAY_FOREACH(place, &index->first)
        if (*place != 0)
            entries->items[entries->count++] = merger->entries.items[*place - 1];
    for (size_t i = 0; i < index->later.count; i++)
        entries->items[entries->count++] =
            merger->entries.items[*(uint32_t *)table_value(&index->later, i) - 1];
    return 0;
}

static int take_result(Merger *merger, Profile *profile) {
    const Table *groups = &merger->grouper.groups;
    take_tree(&merger->nodes, &profile->nodes);
    if (ARRAY_RESERVE(&profile->frames, merger->frames.count) < 0 ||
        ARRAY_RESERVE(&profile->groups, groups->count) < 0 ||
        take_entries(merger, &profile->entries) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < merger->frames.count; i++)
        profile->frames.items[profile->frames.count++] =
            *(const Frame *)table_key(&merger->frames, i);
    for (size_t i = 0; i < groups->count; i++) {
        ProfileGroup *group = &profile->groups.items[profile->groups.count++];
        *group = (ProfileGroup){0};
        memcpy(group->values, table_key(groups, i), sizeof(group->values));
    }

    ARRAY_FOREACH(entry, &profile->entries) {
        const Frame *frame = &profile->frames.items[profile->nodes.items[entry->node].frame];
        amount_add(&profile->groups.items[entry->group].amount, &entry->amount);
        if (frame->kind == FRAME_MARKER && streq(frame->name, FRAME_NAME_PRUNED))
            profile->pruned_value += entry->amount.value;
    }
    return 0;
}

static int drain(Merger *merger) {
    CLEANUP(profile_clear) Profile part = {0};
    int r = take_result(merger, &part) ?: tree_builder_init(&merger->nodes);
    array_clear(&merger->entries);
    entry_index_clear(&merger->index);
    if (r == 0 && (r = merger->drain(merger->options->drain_context, &part)) == 0)
        merger->drain = NULL;
    return r;
}

static int merge_segment(Scan *scan, void *context) {
    Merger *merger = context;
    int r = scan_select_sources(scan);
    if (r <= 0)
        return r;
    /* A stack that is pruned and comes back has lost its past, so early pruning is generous. */
    size_t working_nodes =
        MAX(merger->max_nodes,
            MIN(merger->max_nodes, (size_t)PROFILE_DEFAULT_MAX_NODES / HEADROOM) * HEADROOM);
    if (merger->options->may_estimate && merger->nodes.tree.count > PROFILE_MAX_WHOLE_NODES)
        return error_set(scan->error, -EFBIG,
                         "the selected stacks make a tree of over %d million frames, which is too "
                         "large to hold; %sselect less with --since, --until or --unit",
                         PROFILE_MAX_WHOLE_NODES / 1000000,
                         scan->query->is_exact ? "leave out --exact, or " : "");
    if (merger->nodes.tree.count > working_nodes &&
        (merger->drain || !merger->options->may_estimate))
        r = merger->drain ? drain(merger) : prune(merger, scan, working_nodes / 4);
    grouper_start_segment(&merger->grouper);
    merger->frame_map.count = 0;
    memset(merger->texts, 0, sizeof(merger->texts));
    return r < 0 ? r : scan_rows(scan, add_row, end_part, merger) ?: merge_stacks(merger, scan);
}

static int merge(Merger *merger, Scan *scan, Profile *profile) {
    const ProfileOptions *options = merger->options;
    EstimatePlan plan = {0};
    scan->latest_readings_only = scan->reads_ahead = true;
    scan->needs |= options->without_stacks ? 0 : NEEDS_STACKS;
    int r = options->may_estimate && !options->without_stacks
                ? estimate_plan(scan->query, options->keys, options->key_count, &plan, scan->error)
                : 0;
    if (r < 0)
        return r;
    merger->drawn.run_value = plan.run_value;
    scan->max_sum_level = scan->needs & NEEDS_STACKS ? plan.max_sum_level : SUM_MAX_LEVEL;
    /* No other node has the root's frame. */
    if (table_intern(&merger->frames, &(Frame){.name = "", .kind = FRAME_MARKER}) < 0 ||
        tree_builder_init(&merger->nodes) < 0)
        return -ENOMEM;
    r = grouper_init(&merger->grouper, scan, options->keys, options->key_count)
            ?: scan_run(scan, merge_segment, merger);
    Coverage *coverage = &scan->builder.coverage;
    coverage->is_estimate = plan.run_value > 0 && coverage->drawn_squares > 0;
    if (r == 0 && !merger->drain && !options->may_estimate &&
        merger->nodes.tree.count > merger->max_nodes)
        r = prune(merger, scan, merger->max_nodes);
    return r ?: take_result(merger, profile);
}

int query_profile(const Query *query, const ProfileOptions *options, Profile *ret, Error *error) {
    CLEANUP(merger_clear)
    Merger merger = {
        .options = options,
        .max_nodes = options->max_nodes ? MAX(options->max_nodes, 2U) : PROFILE_DEFAULT_MAX_NODES,
        .drain = options->drain,
        .frames = TABLE_OF_KEYS(Frame),
        .index.later = TABLE_OF(EntryKey, uint32_t),
    };
    CLEANUP(profile_clear) Profile profile = {0};
    CLEANUP(scan_clear) Scan scan;
    int r = scan_init(&scan, query, error) ?: merge(&merger, &scan, &profile);
    r = scan_finish(&scan, r, &profile.coverage);
    if (r == 0) {
        *ret = profile;
        profile = (Profile){0};
    }
    return r;
}
