/* The stack tree. A stack is the path from the root, node 0, to a node; a parent comes before its
 * children. */
#pragma once

#include "base/array.h"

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
