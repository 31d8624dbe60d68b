/* Makes x86-64's unwind rows. */
#pragma once

#include "symbolizer/unwind/rules.h"

/* The rule of a function that has `words` on the stack, counting its return address. */
static inline struct unwind_row row_of_depth(int words) {
    return (struct unwind_row){.kind = UNWIND_OFFSET, .base = UNWIND_RSP, .offset = words};
}

/* Whether a row's offset can hold `bytes`. */
static inline bool row_offset_fits(int64_t bytes) {
    return bytes % 8 == 0 && bytes / 8 >= -(1 << 20) && bytes / 8 < 1 << 20;
}
