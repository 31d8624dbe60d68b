/* The unwinder, compiled for BPF and for the daemon. walk.h says what to define first.
 *
 * A frame is offered to the process's runtime by its address, then to the runtime again with the
 * code that was found there, and only then left by its unwind row. Both the frames and the steps
 * are limited, so a corrupt stack cannot make a walk go on for ever. */
#pragma once

#include "arch/step.h"
#include "runtimes/registry_walk.h"

/* Steps that push no frame need room too. */
#define WALK_MAX_STEPS (USER_MAX_FRAMES + 16)

WALK_INLINE int unwind_generated(walk_ref ref, struct walk *walk) {
    int status = stepper_pass(ref, walk);
    if (status != WALK_GENERATED_CODE)
        return status;
    WALK_TRY(walk_push(walk, WORD_GENERATED, walk_address(walk)));
    return leave_generated(ref, walk);
}

/* Pushes the current frame and moves to its caller. Returns an enum walk_status. */
WALK_FUNCTION int unwind_step(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_UNREADABLE_STACK;
    int status;
    if (stepper_step(ref, walk, &status))
        return status;
    /* The daemon loads rules only for frames that were pushed. */
    if (walk->position.depth >= USER_MAX_FRAMES)
        return WALK_TOO_DEEP;
    WALK_TRY(walk_find_code(ref, walk_address(walk)));
    if (stepper_step_in_code(ref, walk, &status))
        return status;
    if (walk->code.kind == CODE_GENERATED)
        return unwind_generated(ref, walk);
    return unwind_native(ref, walk);
}

/* Walks as far as it can. Returns why it stopped. */
WALK_INLINE int unwind_stack(walk_ref ref) {
    for (int step = 0; step < WALK_MAX_STEPS; step++)
        WALK_TRY(unwind_step(ref));
    return WALK_TOO_DEEP;
}
