/* Sums one segment's rows by stack, and then gives the part of its tree that they reach. Rows come
 * by CPU and time and a short window reaches few nodes, so following each row up the whole tree
 * would miss the cache at every step. This passes over it twice, in order. */
#pragma once

#include "query/query.h"
#include "store/tree.h"

typedef struct StackSum {
    Amount amount;
    uint32_t group;
    uint32_t node; /* in `reached`; until then a link to the node's sum before this one */
} StackSum;

/* A zeroed one is empty. */
typedef struct StackSums {
    /* After stack_sums_finish(), these two hold the result. A group can have several sums for one
     * node. */
    Tree reached;
    ARRAY(StackSum) sums; /* in order of node */

    ARRAY(StackSum) unordered;
    ARRAY(uint64_t) marks; /* a bit for each node */
    /* Only for marked nodes: a link, which is an index plus 1; later the id in `reached`. */
    ARRAY(uint32_t) slots;
} StackSums;

void stack_sums_clear(StackSums *sums);
int stack_sums_add(StackSums *sums, const Tree *tree, uint32_t node, uint32_t group,
                   const Amount *amount);
/* Makes the result of what was added, and starts afresh. */
int stack_sums_finish(StackSums *sums, const Tree *tree);

/* Whether it is time to finish, so that memory stays bounded. */
static inline bool stack_sums_full(const StackSums *sums) {
    return sums->unordered.count >= (size_t)1 << 19;
}
