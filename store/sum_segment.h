/* Gathers sealed segments into one segment of a sum (store/sum.h).
 *
 * Threads are forgotten. So are the pids of events with stacks, since a day can have millions. Of
 * the stacks, a subset is kept in which a cgroup's share goes by the square root of its samples, so
 * that a small service beside a large one can be drawn from the sum too. */
#pragma once

#include "store/interner.h"
#include "store/subset.h"
#include "store/totals.h"
#include "store/tree_builder.h"

typedef struct SumSegment {
    Interner interner; /* of all but the nodes */
    TreeBuilder nodes;
    ARRAY(EventStats) stats; /* by event */
    Table functions;         /* FunctionTotal by TotalKey */
    Table minutes;           /* Sums by TotalKey */
    Rows stacks;
} SumSegment;

/* Call sum_segment_clear() in any case. */
int sum_segment_init(SumSegment *sum);
void sum_segment_clear(SumSegment *sum);

/* Adds one event of a segment whose tree is loaded, which with `is_of_sum` is another sum's.
 * Returns the SUM_LACKS_ bits that hold for it, or -ENOMEM. `bound` grows by all of its amounts. */
int sum_segment_add(SumSegment *sum, Segment *input, bool is_of_sum, const EventStats *stats,
                    uint64_t *bound);

/* Whether it should be written now, to keep memory near what sealing takes. */
bool sum_segment_is_full(const SumSegment *sum);
/* Whether the format has room for it with all of `input` added. */
bool sum_segment_can_take(const SumSegment *sum, const Segment *input);
/* Appends it to `output`, unless it is empty, and starts anew. See sealed_write(). */
int sum_segment_write(SumSegment *sum, int output, uint64_t *room);
