/* Chooses a weighted random subset of samples, whose totals are those of the whole.
 *
 * The samples of each stratum are put in the order of the stack tree and cut into runs of about
 * equal value. One sample of a run, drawn with a chance in proportion to its value, stands for the
 * run and takes over its amounts. So:
 *
 * - Every stratum keeps its totals exactly, and at least one sample.
 * - The value under any condition on stacks is right on average. A run of value W adds at most
 *   W * W / 4 to its variance, and nothing if all of the run's samples agree on the condition.
 *   A subtree is one stretch of the order, so only the two runs at its ends can disagree.
 * - A sample that is as heavy as a run stays as it is.
 * - A subset of a subset is as good as one that was drawn at once. */
#pragma once

#include "base/array.h"

#define SUBSET_MAX_CANDIDATES ((size_t)1 << 20)

typedef struct Candidate {
    uint64_t value;
    uint64_t run_value; /* the same in all of a stratum; 0 keeps every sample */
    uint32_t stratum;   /* below 2^24 */
    uint32_t node;      /* below 2^20 */
} Candidate;

/* A zeroed one is empty. */
typedef struct Subset {
    ARRAY(Candidate) candidates;
    ARRAY(uint32_t) leaders; /* by candidate: the one that stands for it, which may be itself */
    ARRAY(uint64_t) order;
} Subset;

void subset_clear(Subset *subset);
/* Fills `leaders`, and empties `candidates`. The same seed gives the same subset. */
int subset_draw(Subset *subset, uint64_t seed);
