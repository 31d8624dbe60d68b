/* The state of a trace (trace.h) on x86-64. It is believed only if every byte decodes, paths that
 * meet agree, and each return finds the stack as it was on entry. Data, and code entered in the
 * middle of a frame, rarely pass that test. */
#pragma once

#include "symbolizer/unwind/frame_state_x86_64.h"

/* An instruction, by its offset in the function, with the state before it. */
typedef struct Step {
    uint32_t offset, size;
    FrameState state;
    bool is_guess; /* reached only past a call, or as a table's target */
} Step;

typedef ARRAY(Step) Steps;

/* One serves function after function. */
typedef struct Trace {
    uint64_t address;
    bool doubts_calls; /* one that ends where a function could start is taken not to return */
    Cursor code;       /* from the function's start to the furthest that it can reach */
    bool is_bounded;   /* a symbol says that all of `code` is this function */
    uint32_t *places;  /* for each byte: 1 + the index of the step that covers it, or 0 */
    Steps steps, branches, returns;
    uint32_t end;
    Step table_jump;    /* the deepest, if its size is not 0 */
    uint64_t tail_call; /* where the last jump without a frame out of `code` leads, or 0 */
    bool is_sound, has_return, out_of_memory;
    size_t budget; /* instructions that may still be read, of all functions together */
} Trace;

/* Whether the row is that of a function's first instruction. */
static inline bool row_is_frameless(struct unwind_row row) {
    return row.kind == UNWIND_OFFSET && row.base == UNWIND_RSP && row.offset == 1;
}
