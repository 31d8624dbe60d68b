/* Plans a profile of a long window, so that its time follows what can be drawn.
 *
 * The profile gets a weighted subset (store/subset.h) of about ESTIMATE_STACKS whole stacks. It is
 * drawn from the highest sums that hold enough of the selected ones, and from the files at the
 * window's edges. So a narrow selection reads lower sums, and in the end every sample. */
#pragma once

#include "query/query.h"

/* By chance alone, a share is then off by 0.1 points at worst, as a standard deviation. */
#define ESTIMATE_STACKS 300000

typedef struct EstimatePlan {
    uint64_t run_value; /* that a stack of the subset stands for; 0 if every sample is kept */
    unsigned max_sum_level;
} EstimatePlan;

int estimate_plan(const Query *query, const Key *keys, size_t key_count, EstimatePlan *ret,
                  Error *error);
