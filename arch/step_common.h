/* What the steps of all CPUs share. */
#pragma once

#include "walk/walk.h"

#define WORD_SIZE 8
/* Larger gaps mean that the frame pointer holds data, not a frame's address. */
#define FRAME_MAX_SIZE (8 << 20)

#define WALK_TRY(call)             \
    do {                           \
        int status_ = (call);      \
        if (status_ != WALK_GO_ON) \
            return status_;        \
    } while (0)

/* In the Go runtime's `g` and `m`, in words. They have not moved since Go 1.5. */
#define GO_THREAD_OF_GOROUTINE 6
#define GO_SAVED_SP 7
#define GO_SAVED_PC 8
