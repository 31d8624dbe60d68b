/* Sums one segment's rows by stack, and gives the part of its tree that they reach. Rows come by
 * CPU and time and a short window reaches few nodes, so following each row up the whole tree would
 * miss the cache at every step. Here a row only sets a bit, and the tree is then read in order. */
#pragma once

#include "query/query.h"
#include "store/tree.h"

typedef struct StackSum {
    Amount amount;
    uint32_t group, node;
} StackSum;

/* 64 nodes of the segment's tree. */
typedef struct NodeMarks {
    uint64_t reached;
    size_t reached_before;
} NodeMarks;

/* A zeroed one is empty. */
typedef struct StackSums {
    /* The result of stack_sums_finish(). The sums are in order of their nodes, which are those of
     * `reached`. A group can have several for one node. */
    Tree reached;
    ARRAY(StackSum) sums;

    ARRAY(StackSum) added;
    ARRAY(NodeMarks) marks;
    ARRAY(uint32_t) links; /* by reached node: its latest in `added`, plus 1 */
} StackSums;

void stack_sums_clear(StackSums *sums);
int stack_sums_add(StackSums *sums, uint32_t node, uint32_t group, const Amount *amount);
/* Makes the result of what was added, and starts afresh. */
int stack_sums_finish(StackSums *sums, const Tree *tree);

/* Whether it is time to finish, so that memory stays bounded. */
static inline bool stack_sums_full(const StackSums *sums) {
    return sums->added.count >= (size_t)1 << 18;
}
