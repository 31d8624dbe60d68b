/* Steps out of the code that opcache's JIT has made, and out of compiled regular expressions.
 *
 * The JIT's code is jumped to from the loop and runs in the loop's native frame. So the step only
 * moves into the loop's body, and the file's own rule for that finds the caller. The capture has
 * the names, since compiled code keeps PHP's frames as the interpreter does. */
#pragma once

#include "runtimes/php/walk_regex_x86_64.h"

/* Code that calls a helper may have moved the stack pointer, most of all to leave a trace, for
 * which it saves every register. */
#define PHP_JIT_MAX_PUSHED_WORDS 40

WALK_INLINE bool php_leave_jit(walk_ref ref, struct walk *walk) {
    __u64 sp = walk->position.registers[UNWIND_RSP];
    for (__u64 pushed = 0; pushed <= PHP_JIT_MAX_PUSHED_WORDS; pushed++)
        if (php_enter_loop_at(ref, sp + pushed * WORD_SIZE))
            return true;
    return false;
}

/* Returns an enum walk_status. */
WALK_FUNCTION int php_pass(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_GENERATED_CODE;
    /* The surer tests come first, as a frame may hold return addresses that earlier calls left. */
    __u64 pc = walk->position.pc;
    bool is_innermost = walk->position.interrupted;
    if (regex_leave(ref, walk))
        return WALK_GO_ON;
    if (!php_enter_loop_at(ref, walk->position.registers[UNWIND_RSP])) {
        if (is_innermost && regex_leave_epilogue(ref, walk))
            return WALK_GO_ON;
        if (!php_leave_jit(ref, walk))
            return WALK_GENERATED_CODE;
    }
    return is_innermost && php_layout_of(walk)->has_perf_map ? walk_push(walk, WORD_GENERATED, pc)
                                                             : WALK_GO_ON;
}
