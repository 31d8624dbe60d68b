/* Sums a segment's samples three ways while it is sealed: by function, by minute and by stack.
 *
 * Totals only speed queries up, so each kind is left out where it would outgrow its bounds or save
 * no work, and a query then reads the samples. A thinned segment has none by stack. */
#pragma once

#include "base/table.h"
#include "store/segment.h"

/* Long intervals cost a step for each minute that they span. */
#define TOTALS_MAX_MINUTE_STEPS ((uint64_t)16 << 20)

typedef struct TotalKey {
    uint32_t source;
    uint32_t detail; /* a node, a minute since the epoch or a stack's code */
} TotalKey;

typedef struct Sums {
    uint64_t value, samples, count, duration;
} Sums;

typedef struct Totals {
    const Segment *segment;
    bool thinning;
    /* For each source, the first that differs from it at most in its thread; and the first with
     * its event, host and cgroup. */
    uint32_t *context_of, *scope_of;
    Table by_scope, by_minute, by_stack;
    bool has_scopes, has_minutes, has_stacks;
    uint64_t rows, minute_steps;
    uint64_t grand_sum;
} Totals;

int totals_init(Totals *totals, const Segment *segment, bool thinning);
void totals_clear(Totals *totals);

/* Functions and minutes come from the whole tree, stacks from the one that is written. */
int totals_add(Totals *totals, const Row *row);
int totals_add_stack(Totals *totals, const Row *row);

/* Each adds its parts to the batch and frees what it has used. Frames that are one function must
 * be neighbours. */
int totals_write_functions(Totals *totals, Batch *batch);
int totals_write_minutes(Totals *totals, Batch *batch);
int totals_write_stacks(Totals *totals, Batch *batch);

/* The pieces that store/sum_segment.c shares. A table has Sums by TotalKey. */

Sums sums_of(const Row *row, const EventType *event);
int sums_add(Table *table, TotalKey key, Sums amount);
/* A sample is counted in the minute where it starts. Returns how many minutes it spans, -E2BIG for
 * an interval of months, or -ENOMEM. */
ssize_t sums_add_by_minute(Table *table, uint32_t source, const Row *row, const EventType *event);
/* These add parts to the batch, and empty what they were given. */
int sums_write(const Segment *segment, Table *table, PartKind kind, Batch *batch);
void function_totals_write(FunctionTotals *rows, uint32_t event, Batch *batch);
