/* Steps out of the code that opcache's JIT has made, and out of compiled regular expressions.
 *
 * The JIT's code is jumped to from the loop and runs in the loop's native frame. So the step only
 * moves into the loop's body, and the file's own rule for that finds the caller. The capture has
 * the names, since compiled code keeps PHP's frames as the interpreter does.
 *
 * That code leaves x29 at the loop's frame record. An expression has a record of its own, but no
 * frame is pushed for it: its time goes to its caller, pcre2_jit_match(). */
#pragma once

#include "runtimes/frame_record_arm64.h"
#include "runtimes/php/walk_loop.h"

/* The JIT's code lowers sp most of all to leave a trace, for which it saves every register. */
#define PHP_JIT_MAX_PUSHED 1024

/* An expression has its frame record at the bottom of its frame, and is called through a register.
 * Returns whether it has left the frame. */
WALK_FUNCTION int regex_leave(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    if (walk->position.interrupted && trace_frame(ref) != RECORD_UNSEEN &&
        is_outside_frame(frame_trace_of(walk))) {
        if (!follows_call_by_register(ref, link_register(walk)))
            return false;
        return_without_frame(walk, link_register(walk));
        return true;
    }
    __u64 fp = walk->position.registers[UNWIND_FP];
    return fp == walk->position.registers[UNWIND_SP] &&
           follows_call_by_register(ref, walk_strip(walk, php_stack_word(ref, fp + WORD_SIZE))) &&
           follow_frame_pointer(ref, walk, WALK_GENERATED_CODE) == WALK_GO_ON;
}

/* Returns an enum walk_status. */
WALK_FUNCTION int php_pass(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_GENERATED_CODE;
    const struct php_layout *layout = php_layout_of(walk);
    __u64 pc = walk->position.pc;
    __u64 loop_sp = walk->position.registers[UNWIND_FP] + WORD_SIZE - layout->loop.size;
    bool is_innermost = walk->position.interrupted;
    if (loop_sp - walk->position.registers[UNWIND_SP] > PHP_JIT_MAX_PUSHED ||
        !php_enter_loop_at(ref, loop_sp))
        return regex_leave(ref) ? WALK_GO_ON : WALK_GENERATED_CODE;
    return is_innermost && layout->has_perf_map ? walk_push(walk, WORD_GENERATED, pc) : WALK_GO_ON;
}
