/* Takes the native walk past YJIT's code. The capture has its Ruby frames, so none is pushed.
 *
 * However many Ruby methods that code calls, it has one native frame, and x29 points to the frame
 * record at its top. The return address follows one of the interpreter's calls through a register.
 */
#pragma once

#include "runtimes/frame_record_arm64.h"
#include "runtimes/ruby/layout.h"

/* Three saved registers, and the rest while it calls the compiler. */
#define RUBY_JIT_FRAME_MAX_SIZE 512

_Static_assert(sizeof(struct ruby_layout) <= STEP_LAYOUT_SIZE, "it must fit");

WALK_INLINE bool ruby_entered_jit(walk_ref ref, const struct walk *walk, __u64 return_address) {
    const struct ruby_layout *layout = (const struct ruby_layout *)walk->step_state;
    __u32 call = 0;
    if (return_address - layout->code_start >= layout->code_size)
        return false;
    /* BPF cannot read code that a forked process has only inherited a call from. */
    return !walk_read_memory(ref, return_address - sizeof(call), &call, sizeof(call)) ||
           is_call_by_register(call);
}

WALK_FUNCTION int ruby_pass(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_GENERATED_CODE;
    __u64 fp = walk->position.registers[UNWIND_FP], sp = fp + FRAME_RECORD_SIZE, pc;
    if (walk->position.interrupted && trace_frame(ref) != RECORD_UNSEEN &&
        is_outside_frame(frame_trace_of(walk))) {
        pc = link_register(walk);
        sp = walk->position.registers[UNWIND_SP] + frame_trace_of(walk)->top;
    } else if (fp - walk->position.registers[UNWIND_SP] > RUBY_JIT_FRAME_MAX_SIZE ||
               walk_read_stack(ref, fp + WORD_SIZE, &pc) != WALK_GO_ON ||
               walk_read_stack(ref, fp, &fp) != WALK_GO_ON) {
        return WALK_GENERATED_CODE;
    }
    pc = walk_strip(walk, pc);
    if (!ruby_entered_jit(ref, walk, pc))
        return WALK_GENERATED_CODE;
    walk_return(walk, pc, sp, fp);
    return WALK_GO_ON;
}
