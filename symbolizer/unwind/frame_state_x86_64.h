/* What each instruction does to a function's frame, as far as unwinding cares. */
#pragma once

#include "arch/x86_64/instruction.h"
#include "symbolizer/unwind/row_x86_64.h"

#define DEPTH_UNKNOWN INT32_MIN

/* Depths are in bytes below the CFA. */
typedef struct FrameState {
    int32_t rsp_depth; /* or DEPTH_UNKNOWN */
    int32_t rbp_depth; /* where rbp points if it is a frame pointer, or else 0 */
    /* Code that aligns its stack first copies rsp to a register, and may then store that copy. */
    int32_t copy_depth;   /* or 0 without a copy */
    int32_t copy_at;      /* once it is stored, how far above rsp */
    int8_t copy_register; /* NO_REGISTER once it is stored */
    uint8_t rbp_slot, rbx_slot;
    uint8_t saved;     /* an UNWIND_KEEPS bit for each register that it has saved, to use it */
    bool has_switched; /* rsp was loaded from elsewhere */
    bool is_outermost; /* rbp was zeroed without being saved, as the ABI asks of a thread's start */
    bool is_lost;      /* the return address was popped, or the stack was left for another */
} FrameState;

#define FRAME_STATE_ON_ENTRY ((FrameState){.rsp_depth = 8})

void frame_state_apply(FrameState *state, const Instruction *instruction);

/* Whether two paths to one instruction find the CFA in the same place. */
bool frame_state_agrees(const FrameState *a, const FrameState *b);

struct unwind_row frame_state_row(const FrameState *state);
