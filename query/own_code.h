/* What `--leaf own` and `--idle hide` need to know of each stack in a segment. */
#pragma once

#include "store/segment.h"

typedef struct OwnCode {
    ARRAY(uint32_t) leaves; /* by node: the node at which `--leaf own` ends its stack */
    ARRAY(uint8_t) signs;   /* by node: see runtimes/idle.h */
} OwnCode;

void own_code_clear(OwnCode *own);

/* For a segment whose tree is loaded. Both return 0 or -ENOMEM. */
int own_code_find_leaves(OwnCode *own, Segment *segment);
int own_code_find_signs(OwnCode *own, Segment *segment);

bool own_code_is_idle(const OwnCode *own, uint32_t node);
/* Whether it is of the kind that can be idle: a sleep, and no wait for a CPU, a disk or a lock. */
bool sample_may_be_idle(const Sample *sample);

/* The place in the stack of the frame that `--leaf own` would end it with; `depth` is not 0. */
size_t stack_own_leaf(Frame *const *stack, size_t depth);
/* The place of the marker between a waiter's frames and its waker's, or `depth`. */
size_t stack_waker_marker(Frame *const *stack, size_t depth);
