#include "report/call_tree.h"

#include "report/grouping.h"
#include "report/narrow_frames.h"
#include "report/numbers.h"

/* A profile with no more nodes is quicker to take whole. */
#define MAX_NODES_TAKEN_WHOLE 500000
#define LOOK_AHEAD 16

/* A user function and a kernel function of one name stay apart. */
typedef enum NodeClass {
    CLASS_USER,
    CLASS_KERNEL,
    CLASS_GROUP,
    CLASS_REST,
} NodeClass;

/* In the tree's shape, a node's "frame" is its name's id and its class. */
#define CLASS_BITS 2

/* Where a profile's node went, for the group that came by last. */
typedef struct Placement {
    uint32_t group_node; /* plus 1 */
    uint32_t node;
} Placement;

typedef struct Builder {
    CallTree *tree;
    const Profile *profile;
    const CallTreeOptions *options;
    Placement *placements;
    float *weights; /* by the profile's node: with all below it */
    /* By the profile's frame: as the tree's shape has it, and its module in the tree. */
    uint32_t *shapes;
    const char **modules;
    WideProfile wide;
    uint32_t *group_nodes; /* by the profile's group; 0 until it is needed */
    ARRAY(uint32_t) path;
} Builder;

void call_tree_clear(CallTree *tree) {
    array_clear(&tree->nodes);
    table_clear(&tree->names);
    table_clear(&tree->modules);
    tree_builder_clear(&tree->shape);
}

static void builder_clear(Builder *builder) {
    free(builder->placements);
    free(builder->weights);
    free(builder->shapes);
    free(builder->modules);
    wide_profile_clear(&builder->wide);
    free(builder->group_nodes);
    array_clear(&builder->path);
}

static int identify_frames(Builder *builder) {
    const Profile *profile = builder->profile;
    CallTree *tree = builder->tree;
    builder->shapes = calloc(profile->frames.count + 1, sizeof(*builder->shapes));
    builder->modules = calloc(profile->frames.count + 1, sizeof(*builder->modules));
    if (!builder->shapes || !builder->modules)
        return -ENOMEM;
    for (size_t i = 1; i < profile->frames.count; i++) {
        const Frame *frame = &profile->frames.items[i];
        ssize_t name = table_intern(&tree->names, frame->name);
        ssize_t module = frame->module ? table_intern(&tree->modules, frame->module) : 0;
        if (name < 0 || module < 0)
            return -ENOMEM;
        builder->shapes[i] =
            name << CLASS_BITS | (frame->kind == FRAME_KERNEL ? CLASS_KERNEL : CLASS_USER);
        builder->modules[i] = frame->module ? table_key(&tree->modules, module) : NULL;
    }
    return 0;
}

static int builder_prepare(Builder *builder) {
    const CallTreeOptions *options = builder->options;
    const Profile *profile = builder->profile;
    if (identify_frames(builder) < 0)
        return -ENOMEM;
    if (!options->inverted && options->min_share > 0 &&
        profile->nodes.count > MAX_NODES_TAKEN_WHOLE) {
        if (narrow_frames_drop(profile, builder->shapes, options->min_share, &builder->wide) < 0)
            return -ENOMEM;
        profile = builder->profile = &builder->wide.profile;
    }
    float *weights = builder->weights = calloc(profile->nodes.count + 1, sizeof(*weights));
    builder->group_nodes = calloc(profile->groups.count + 1, sizeof(uint32_t));
    if (!weights || !builder->group_nodes)
        return -ENOMEM;
    ARRAY_FOREACH(entry, &profile->entries)
        weights[entry->node] += (float)entry->amount.value;
    for (size_t i = profile->nodes.count; i-- > 1;)
        weights[profile->nodes.items[i].parent] += weights[i];
    return 0;
}

/* These return a node's index or -ENOMEM. */
static ssize_t ensure_child(CallTree *tree, uint32_t parent, ssize_t name_id, NodeClass class) {
    if (name_id < 0 || ARRAY_RESERVE(&tree->nodes, 1) < 0)
        return -ENOMEM;
    ssize_t index = tree_builder_add(&tree->shape, (Node){parent, name_id << CLASS_BITS | class});
    if (index == (ssize_t)tree->nodes.count)
        tree->nodes.items[tree->nodes.count++] = (CallNode){
            .name = table_key(&tree->names, name_id),
            .kind = FRAME_MARKER,
            .is_group = class == CLASS_GROUP,
            .is_rest = class == CLASS_REST,
            .parent = parent,
        };
    return index;
}

static ssize_t ensure_frame(Builder *builder, uint32_t parent, uint32_t profile_node) {
    const Profile *profile = builder->profile;
    uint32_t frame_id = profile->nodes.items[profile_node].frame;
    CallTree *tree = builder->tree;
    if (frame_id == profile->frames.count)
        return ensure_child(tree, parent, table_intern(&tree->names, FRAME_NAME_PRUNED),
                            CLASS_REST);
    uint32_t shape = builder->shapes[frame_id];
    ssize_t index = ensure_child(tree, parent, shape >> CLASS_BITS, shape % (1 << CLASS_BITS));
    /* A base's frame describes the node only where the present has none. */
    uint64_t value = builder->options->is_base ? 0 : (uint64_t)builder->weights[profile_node];
    unsigned weight = 1 + weight_grade(value);
    if (index < 0 || weight <= tree->nodes.items[index].kind_weight)
        return index;
    CallNode *node = &tree->nodes.items[index];
    node->module = builder->modules[frame_id];
    node->kind = profile->frames.items[frame_id].kind;
    node->kind_weight = weight;
    return index;
}

static ssize_t ensure_group(Builder *builder, uint32_t group) {
    ssize_t node = builder->group_nodes[group];
    if (node != 0)
        return node;
    for (size_t i = 0; node >= 0 && i < builder->options->key_count; i++) {
        const char *value = builder->profile->groups.items[group].values[i];
        ssize_t name_id = table_intern(&builder->tree->names, *value ? value : GROUP_NAME_NONE);
        node = ensure_child(builder->tree, node, name_id, CLASS_GROUP);
    }
    builder->group_nodes[group] = MAX(node, 0);
    return node;
}

static ssize_t ensure_stack(Builder *builder, uint32_t group_node, uint32_t leaf) {
    Placement *placements = builder->placements;
    builder->path.count = 0;
    uint32_t known = leaf;
    for (; known != 0 && placements[known].group_node != group_node + 1;
         known = builder->profile->nodes.items[known].parent)
        if (ARRAY_PUSH(&builder->path, known) < 0)
            return -ENOMEM;

    ssize_t node = known ? placements[known].node : group_node;
    while (node >= 0 && builder->path.count > 0) {
        uint32_t step = builder->path.items[--builder->path.count];
        node = ensure_frame(builder, node, step);
        placements[step].group_node = group_node + 1;
        placements[step].node = node;
    }
    return node;
}

static uint64_t scaled(const Builder *builder, uint64_t value) {
    return scale_by(value, builder->options->scale ?: 1);
}

static uint64_t *self_of(const Builder *builder, size_t index) {
    CallNode *node = &builder->tree->nodes.items[index];
    return builder->options->is_base ? &node->base_self : &node->self;
}

static int add_top_down(Builder *builder) {
    size_t count = builder->profile->nodes.count;
    builder->placements = calloc(count + 1, sizeof(Placement));
    /* Growing would copy them all. This leaves room for groups, or for a base. */
    if (!builder->placements ||
        ARRAY_RESERVE(&builder->tree->nodes, builder->options->is_base ? 0 : count * 3 / 2) < 0)
        return -ENOMEM;
    ARRAY_FOREACH(entry, &builder->profile->entries) {
        ssize_t node = ensure_group(builder, entry->group);
        if (node >= 0)
            node = ensure_stack(builder, node, entry->node);
        if (node < 0)
            return (int)node;
        *self_of(builder, node) += scaled(builder, entry->amount.value);
    }
    return 0;
}

typedef struct Climber {
    uint32_t profile_node, node;
    uint64_t value;
} Climber;

/* Inverting shares no prefixes, so a whole tree could hold every frame of every stack. All stacks
 * climb a frame at a time instead: after each round the weights are known, and the light stop. */
static int add_inverted(Builder *builder) {
    const Profile *profile = builder->profile;
    CLEANUP(array_clear) ARRAY(Climber) climbers = {0};
    ARRAY_FOREACH(entry, &profile->entries) {
        ssize_t node = ensure_group(builder, entry->group);
        uint64_t value = scaled(builder, entry->amount.value);
        if (node < 0 || ARRAY_PUSH(&climbers, (Climber){entry->node, node, value}) < 0)
            return -ENOMEM;
        *self_of(builder, node) += value;
    }

    double min_share = builder->options->min_share ?: CALL_TREE_FINEST_SHARE;
    uint64_t least = (uint64_t)((double)scaled(builder, profile->coverage.value) * min_share);
    while (climbers.count > 0) {
        size_t kept = 0;
        ARRAY_FOREACH(climber, &climbers) {
            if (climber->profile_node == 0)
                continue;
            if (*self_of(builder, climber->node) >= least)
                climbers.items[kept++] = *climber;
            else
                builder->tree->nodes.items[climber->node].is_cut = true;
        }
        climbers.count = kept;
        ARRAY_FOREACH(climber, &climbers) {
            size_t ahead = MIN((size_t)(climber - climbers.items) + LOOK_AHEAD, kept - 1);
            uint32_t soon = climbers.items[ahead].profile_node;
            __builtin_prefetch(&profile->nodes.items[soon]);
            __builtin_prefetch(&builder->weights[soon]);
            ssize_t caller = ensure_frame(builder, climber->node, climber->profile_node);
            if (caller < 0)
                return (int)caller;
            *self_of(builder, climber->node) -= climber->value;
            *self_of(builder, caller) += climber->value;
            climber->node = caller;
            climber->profile_node = profile->nodes.items[climber->profile_node].parent;
        }
    }
    return 0;
}

static void sum_totals(CallTree *tree) {
    ARRAY_FOREACH(node, &tree->nodes) {
        node->total = node->self;
        node->base_total = node->base_self;
    }
    for (CallNode *node = tree->nodes.items + tree->nodes.count - 1; node > tree->nodes.items;
         node--) {
        tree->nodes.items[node->parent].total += node->total;
        tree->nodes.items[node->parent].base_total += node->base_total;
    }
}

int call_tree_add(CallTree *tree, const Profile *profile, const CallTreeOptions *options) {
    if (tree->nodes.count == 0) {
        tree->names = tree->modules = STRING_TABLE();
        CallNode root = {.name = "all", .kind = FRAME_MARKER, .is_group = true};
        if (ARRAY_PUSH(&tree->nodes, root) < 0 || tree_builder_init(&tree->shape) < 0)
            return -ENOMEM;
    }
    CLEANUP(builder_clear) Builder builder = {tree, profile, options};
    if (builder_prepare(&builder) < 0)
        return -ENOMEM;
    int r = options->inverted ? add_inverted(&builder) : add_top_down(&builder);
    sum_totals(tree);
    return r;
}

static int compare_names(const void *a, const void *b) {
    const CallNode *x = *(CallNode *const *)a, *y = *(CallNode *const *)b;
    return COMPARE(+x->is_rest, +y->is_rest) ?: strcmp(x->name, y->name) ?: COMPARE(x->kind, y->kind);
}

static int compare_totals(const void *a, const void *b) {
    const CallNode *x = *(CallNode *const *)a, *y = *(CallNode *const *)b;
    return COMPARE(+x->is_rest, +y->is_rest) ?: COMPARE(y->total, x->total) ?: compare_names(a, b);
}

static void link_first(CallNode *nodes, CallNode *node) {
    node->next_sibling = nodes[node->parent].first_child;
    nodes[node->parent].first_child = node - nodes;
}

int call_tree_link(CallTree *tree, CallOrder order) {
    CLEANUP(array_clear) ARRAY(CallNode *) siblings = {0};
    CallNode *nodes = tree->nodes.items;
    /* Backwards, so that a node has all its children when its turn comes. */
    for (size_t i = tree->nodes.count; i-- > 0;) {
        if (i > 0)
            link_first(nodes, &nodes[i]);
        siblings.count = 0;
        for (uint32_t child = nodes[i].first_child; child != 0; child = nodes[child].next_sibling)
            if (ARRAY_PUSH(&siblings, &nodes[child]) < 0)
                return -ENOMEM;
        ARRAY_SORT(&siblings, order == CALL_ORDER_NAME ? compare_names : compare_totals);
        for (nodes[i].first_child = 0; siblings.count > 0;)
            link_first(nodes, siblings.items[--siblings.count]);
    }
    return 0;
}

uint32_t call_tree_name_id(const CallTree *tree, uint32_t index) {
    return tree->shape.tree.items[index].frame >> CLASS_BITS;
}

uint32_t call_tree_next(const CallTree *tree, uint32_t index, bool skip_children, size_t *depth) {
    const CallNode *nodes = tree->nodes.items;
    if (!skip_children && nodes[index].first_child) {
        ++*depth;
        return nodes[index].first_child;
    }
    for (; index != 0 && !nodes[index].next_sibling; index = nodes[index].parent)
        --*depth;
    return nodes[index].next_sibling;
}
