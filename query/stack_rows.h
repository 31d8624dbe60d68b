/* Collects one segment's rows, and gives the part of its tree that they reach. Rows come by
 * CPU and time and a short window reaches few nodes, so following each row up the whole tree would
 * miss the cache at every step. Here a row only sets a bit, and the tree is then read in order. */
#pragma once

#include "query/query.h"
#include "store/tree.h"

typedef struct StackRow {
    Amount amount;
    uint32_t group, node;
} StackRow;

/* 64 nodes of the segment's tree. */
typedef struct NodeMarks {
    uint64_t reached;
    size_t reached_before;
} NodeMarks;

/* A zeroed one is empty. */
typedef struct StackRows {
    ARRAY(StackRow) rows;
    ARRAY(NodeMarks) marks;
    Tree reached;
} StackRows;

void stack_rows_clear(StackRows *rows);
int stack_rows_add(StackRows *rows, uint32_t node, uint32_t group, const Amount *amount);
/* Fills `reached`, whose nodes the rows then refer to. */
int stack_rows_finish(StackRows *rows, const Tree *tree);
void stack_rows_reset(StackRows *rows);

/* Whether it is time to finish, so that memory stays bounded. */
static inline bool stack_rows_full(const StackRows *rows) {
    return rows->rows.count >= (size_t)1 << 18;
}
