/* The step from the JIT's code into the body of the loop, whose native frame that code runs in. */
#pragma once

#include "arch/step.h"
#include "runtimes/php/layout.h"

_Static_assert(sizeof(struct php_layout) <= STEP_LAYOUT_SIZE, "it must fit");

WALK_INLINE const struct php_layout *php_layout_of(const struct walk *walk) {
    return (const struct php_layout *)walk->step_state;
}

/* The word at `address`, or 0. */
WALK_INLINE __u64 php_stack_word(walk_ref ref, __u64 address) {
    __u64 word = 0;
    return walk_read_stack(ref, address, &word) == WALK_GO_ON ? word : 0;
}

/* Moves into the loop if its frame starts at `sp`, going by the return address that it then has.
 * Returns whether it did. */
WALK_FUNCTION int php_enter_loop_at(walk_ref ref, __u64 sp) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    const struct php_loop_frame *loop = &php_layout_of(walk)->loop;
    __u64 slot = sp + loop->size,
          distance = walk_strip(walk, php_stack_word(ref, slot)) - loop->body;
    for (int i = 0; i < PHP_LAUNCHER_COUNT; i++) {
        if (distance - loop->launchers[i].start >= loop->launchers[i].size)
            continue;
        __u64 fp = walk->position.registers[UNWIND_FP];
        walk_return(walk, loop->body, sp, loop->has_frame_pointer ? slot - WORD_SIZE : fp);
        return true;
    }
    return false;
}
