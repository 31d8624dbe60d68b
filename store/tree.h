/* The stack tree. A stack is the path from the root, node 0, to a node; a parent comes before its
 * children. */
#pragma once

#include "base/array.h"

/* The marker frame that stands for the light subtrees which were cut from below its parent. */
#define FRAME_NAME_PRUNED "[pruned]"

typedef struct Node {
    uint32_t parent, frame;
} Node;

typedef ARRAY(Node) Tree;

/* Orders weights by size, to within 3%, in 11 bits. */
unsigned weight_grade(uint64_t weight);
/* Turns each node's own weight into its subtree's. */
void tree_sum_weights(const Tree *tree, uint64_t *weights);

/* Cuts the lightest subtrees so that at most `max_nodes` remain, in their old order, and gives each
 * parent that lost children one with `pruned_frame` in their place. `weights` has each node's own,
 * and is spoilt. `map` gets the node that now stands for each old one. */
int tree_prune(Tree *tree, uint64_t *weights, size_t max_nodes, uint32_t pruned_frame,
               uint32_t *map);

#define FUNCTION_HIDDEN UINT32_MAX

typedef struct RollupNode RollupNode;

typedef struct FunctionSum {
    uint64_t self, total;
    uint32_t depth; /* how often it is on the path being walked */
} FunctionSum;

/* Turns values by node into self and total by function, in time that follows the nodes reached.
 * Start from a zeroed one with `tree` set. */
typedef struct Rollup {
    const Tree *tree;
    RollupNode *nodes;
} Rollup;

void rollup_clear(Rollup *rollup);
int rollup_add(Rollup *rollup, uint32_t node, uint64_t value);
/* Adds what was added to `sums`, and forgets it. `function_of` has each frame's index in `sums`, or
 * FUNCTION_HIDDEN, which passes its self on to its caller. */
void rollup_drain(Rollup *rollup, const uint32_t *function_of, FunctionSum *sums);
