/* Collects one part's rows, and passes on a subset of them (store/subset.h), with exact totals for
 * each group. The same rows in the same order give the same subset. */
#pragma once

#include "query/stack_rows.h"
#include "store/subset.h"

typedef struct DrawnRow {
    StackRow row;
    bool is_drawn; /* its stack is only one of those that it stands for */
} DrawnRow;

/* Start from a zeroed one with `run_value` set. */
typedef struct DrawnRows {
    uint64_t run_value;
    uint64_t parts;
    ARRAY(DrawnRow) rows;
    Subset subset;
} DrawnRows;

void drawn_rows_clear(DrawnRows *rows);

static inline int drawn_rows_add(DrawnRows *rows, StackRow row, bool is_drawn) {
    return ARRAY_PUSH(&rows->rows, (DrawnRow){row, is_drawn});
}

/* Moves the subset to `stacks`, and brings the coverage's `drawn_squares` up to date. */
int drawn_rows_finish(DrawnRows *rows, StackRows *stacks, Coverage *coverage);
