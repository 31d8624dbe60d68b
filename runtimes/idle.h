/* Tells a thread that only waits for work, as in a pool or an event loop, from one that is held up
 * in its work. It goes by names, so it applies to old recordings too. In doubt a wait is not idle.
 */
#pragma once

#include "base/frame.h"
#include "base/macro.h"

/* What a frame says of a wait below it. A stack's are those of all its frames together. */
enum {
    WAIT_FOR_WORK = 1 << 0,
    WAIT_FOR_RESULT = 1 << 1,
    WAIT_ON_CONDITION = 1 << 2,
    WAIT_IN_LANGUAGE = 1 << 3, /* whose runtime may use a condition for any wait */
    WAIT_IN_PROGRAM = 1 << 4,  /* and not in a thread that a runtime keeps for itself */
};

unsigned frame_wait_signs(Frame *frame);

static inline bool wait_is_idle(unsigned signs) {
    return !(signs & WAIT_FOR_RESULT) &&
           (signs & WAIT_FOR_WORK || !(signs & WAIT_IN_PROGRAM) ||
            (signs & (WAIT_ON_CONDITION | WAIT_IN_LANGUAGE)) == WAIT_ON_CONDITION);
}
