/* The state of a trace (trace.h) on arm64. It is believed only if paths that meet agree, and each
 * return finds sp and x30 as they were on entry. */
#pragma once

#include "arch/arm64/instruction.h"
#include "symbolizer/unwind/rules.h"

#define DEPTH_UNKNOWN INT32_MIN

/* Depths are in bytes below the CFA. */
typedef struct FrameState {
    int32_t sp_depth;       /* or DEPTH_UNKNOWN */
    int32_t fp_depth;       /* where x29 points if it is a frame pointer, or else 0 */
    int32_t link_at, fp_at; /* as for row_of_frame() */
} FrameState;

/* An instruction, by its offset in the function, with the state before it. */
typedef struct Step {
    uint32_t offset;
    FrameState state;
    bool is_guess; /* reached only past a call, or as a table's target */
} Step;

typedef ARRAY(Step) Steps;

/* One serves function after function. */
typedef struct Trace {
    uint64_t address;
    Cursor code;      /* from the function's start to the furthest that it can reach */
    bool is_bounded;  /* a symbol says that all of `code` is this function */
    uint32_t *places; /* for each instruction: 1 + the index of its step, or 0 */
    Steps steps, branches, returns;
    uint32_t end;
    Step table_jump;    /* the last one within a frame, if its offset is not 0 */
    uint64_t tail_call; /* where the last jump without a frame out of `code` leads, or 0 */
    bool is_sound, has_exit, out_of_memory;
    size_t budget; /* instructions that may still be read, of all functions together */
} Trace;

/* Whether the row is that of a function's first instruction. */
static inline bool row_is_frameless(struct unwind_row row) {
    return row.kind == UNWIND_OFFSET && row.base == UNWIND_SP && row.offset == 0;
}
