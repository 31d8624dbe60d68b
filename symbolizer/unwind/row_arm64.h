/* Makes arm64's unwind rows from the places of things in a frame. */
#pragma once

#include "symbolizer/unwind/rules.h"

/* In place of a distance below the CFA. */
#define SAVED_NOWHERE 0 /* the register still has the caller's value */
#define SAVED_LOST (-1)

/* What a PLT pushes on the way to lazy binding: x16, and above it the return address. */
#define PLT_FRAME_SIZE 16

/* The CFA is `depth` bytes above the register `base`. The return address and the caller's x29 lie
 * `link_at` and `fp_at` bytes below it. */
struct unwind_row row_of_frame(unsigned base, int64_t depth, int64_t link_at, int64_t fp_at);
