#include "query/rollup.h"

/* The nodes reached are linked into a tree of their own. */
struct RollupNode {
    uint64_t value;
    uint32_t first_child;
    uint32_t next; /* the sibling, or the node itself if it is the last; 0 if it is not linked */
};

void rollup_clear(Rollup *rollup) {
    free(TAKE_PTR(rollup->nodes));
}

int rollup_add(Rollup *rollup, uint32_t node, uint64_t value) {
    if (!rollup->nodes)
        rollup->nodes = calloc(rollup->tree->count, sizeof(*rollup->nodes));
    RollupNode *nodes = rollup->nodes;
    if (!nodes)
        return -ENOMEM;
    nodes[node].value += value;
    while (node != 0 && nodes[node].next == 0) {
        uint32_t parent = rollup->tree->items[node].parent;
        nodes[node].next = nodes[parent].first_child ?: node;
        nodes[parent].first_child = node;
        node = parent;
    }
    return 0;
}

/* Only a node's own value is in it when it is entered, and its whole subtree's when it is left. */
static void enter(const Rollup *rollup, uint32_t node, const uint32_t *function_of,
                  FunctionSum *sums) {
    const Node *tree = rollup->tree->items;
    uint64_t self = rollup->nodes[node].value;
    if (function_of[tree[node].frame] != FUNCTION_HIDDEN)
        sums[function_of[tree[node].frame]].depth++;
    if (self == 0)
        return;
    while (node != 0 && function_of[tree[node].frame] == FUNCTION_HIDDEN)
        node = tree[node].parent;
    if (node != 0)
        sums[function_of[tree[node].frame]].self += self;
}

void rollup_drain(Rollup *rollup, const uint32_t *function_of, FunctionSum *sums) {
    RollupNode *nodes = rollup->nodes;
    if (!nodes)
        return;
    for (uint32_t node = 0;;) {
        uint32_t child = nodes[node].first_child;
        if (child != 0) {
            nodes[node].first_child = nodes[child].next == child ? 0 : nodes[child].next;
            enter(rollup, child, function_of, sums);
            node = child;
            continue;
        }
        uint64_t total = nodes[node].value;
        nodes[node] = (RollupNode){0};
        if (node == 0)
            return;
        uint32_t function = function_of[rollup->tree->items[node].frame];
        if (function != FUNCTION_HIDDEN && --sums[function].depth == 0)
            sums[function].total += total;
        node = rollup->tree->items[node].parent;
        nodes[node].value += total;
    }
}
