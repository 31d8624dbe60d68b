/* Steps out of the code that opcache's JIT has made, and out of compiled regular expressions.
 *
 * The JIT's code is jumped to from the loop and runs in the loop's native frame. So the step only
 * moves into the loop's body, and the file's own rule for that finds the caller. The capture has
 * the names, since compiled code keeps PHP's frames as the interpreter does.
 *
 * Neither kind of code changes x29, so that still points to the frame record of the loop, or to
 * that of pcre2_jit_match(). An expression pushes no frame: its time goes to that caller. */
#pragma once

#include "runtimes/frame_record_arm64.h"
#include "runtimes/php/walk_loop.h"

/* The JIT's code lowers sp most of all to leave a trace, for which it saves every register. */
#define PHP_JIT_MAX_PUSHED 1024

/* The expression stores its frame record at the bottom of its frame, after the other registers.
 * Returns whether it has left the frame. */
WALK_FUNCTION int regex_leave(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    __u64 sp = walk->position.registers[UNWIND_SP], fp = walk->position.registers[UNWIND_FP];
    __u64 pc = walk_strip(walk, php_stack_word(ref, sp + WORD_SIZE));
    bool has_record = php_stack_word(ref, sp) == fp;
    if (walk->position.interrupted && trace_frame(ref) == RECORD_IN_REGISTERS)
        pc = link_register(walk);
    else if (!has_record)
        return false;
    if (!follows_call_by_register(ref, pc))
        return false;
    return_without_frame(walk, pc);
    return true;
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
