#include "query/drawn_rows.h"

/* Beyond this many groups, the rows of further ones are all kept. */
#define MAX_STRATA (1 << 24)

void drawn_rows_clear(DrawnRows *rows) {
    array_clear(&rows->rows);
    subset_clear(&rows->subset);
}

static double square_of(const DrawnRow *row) {
    return row->is_drawn ? (double)row->row.amount.value * (double)row->row.amount.value : 0;
}

int drawn_rows_finish(DrawnRows *rows, StackRows *stacks, Coverage *coverage) {
    if (rows->rows.count == 0)
        return 0;
    bool fits = rows->rows.count <= SUBSET_MAX_CANDIDATES;
    ARRAY_FOREACH(drawn, &rows->rows) {
        const StackRow *row = &drawn->row;
        uint64_t run_value = fits && row->group < MAX_STRATA ? rows->run_value : 0;
        coverage->drawn_squares -= square_of(drawn);
        if (ARRAY_PUSH(&rows->subset.candidates,
                       (Candidate){row->amount.value, run_value, row->group, row->node}) < 0)
            return -ENOMEM;
    }
    int r = subset_draw(&rows->subset, ++rows->parts << 32);
    const uint32_t *leaders = rows->subset.leaders.items;
    for (size_t i = 0; r == 0 && i < rows->rows.count; i++) {
        DrawnRow *leader = &rows->rows.items[leaders[i]], *other = &rows->rows.items[i];
        if (leader == other)
            continue;
        leader->is_drawn |= other->is_drawn || other->row.node != leader->row.node;
        amount_add(&leader->row.amount, &other->row.amount);
    }
    for (size_t i = 0; r == 0 && i < rows->rows.count; i++) {
        const DrawnRow *kept = &rows->rows.items[i];
        if (leaders[i] != i)
            continue;
        coverage->drawn_squares += square_of(kept);
        r = stack_rows_add(stacks, kept->row.node, kept->row.group, &kept->row.amount);
    }
    rows->rows.count = 0;
    return r;
}
