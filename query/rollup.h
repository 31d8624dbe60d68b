/* Turns values by node into self and total by function, in time that follows the nodes reached. */
#pragma once

#include "store/tree.h"

#define FUNCTION_HIDDEN UINT32_MAX

typedef struct RollupNode RollupNode;

typedef struct FunctionSum {
    uint64_t self, total;
    uint32_t depth; /* how often it is on the path being walked */
} FunctionSum;

/* Start from a zeroed one with `tree` set. */
typedef struct Rollup {
    const Tree *tree;
    RollupNode *nodes;
} Rollup;

void rollup_clear(Rollup *rollup);
int rollup_add(Rollup *rollup, uint32_t node, uint64_t value);
/* Adds what was added to `sums`, and forgets it. `function_of` has each frame's index in `sums`, or
 * FUNCTION_HIDDEN, which passes its self on to its caller. */
void rollup_drain(Rollup *rollup, const uint32_t *function_of, FunctionSum *sums);
