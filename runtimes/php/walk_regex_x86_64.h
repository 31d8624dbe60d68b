/* Steps out of a regular expression that PCRE2 has compiled, as PHP has it do by default.
 *
 * That code has no frame pointer, and a frame whose size depends on the expression. But it keeps in
 * rbp the address of its arguments, which lie near the bottom of its caller's frame. So the return
 * address is just below them. No frame is pushed: the time goes to the caller, pcre2_jit_match().
 */
#pragma once

#include "runtimes/php/walk_loop.h"

#define REGEX_FRAME_MAX_SIZE (128 << 10)
/* The code saves six registers below its return address, and rbp is the fifth. */
#define REGEX_SAVED_REGISTERS 6
#define REGEX_SAVED_RBP_BELOW (5ULL * WORD_SIZE)
/* How far above the return address the arguments can be. Looking no further down from them than the
 * saved registers can reach, the search meets no return address that an earlier call has left. */
#define REGEX_ARGUMENTS_REACH (REGEX_SAVED_REGISTERS + 1ULL)

/* The words that the arguments start with. */
enum regex_argument {
    REGEX_STACK,
    REGEX_START,
    REGEX_SUBJECT,
    REGEX_SUBJECT_END
};

WALK_FUNCTION int regex_has_arguments_at(walk_ref ref, __u64 address) {
    const struct walk *walk = walk_get(ref);
    if (!walk || address % WORD_SIZE != 0 ||
        address - walk->position.registers[UNWIND_RSP] > REGEX_FRAME_MAX_SIZE)
        return false;
    __u64 subject = php_stack_word(ref, address + (__u64)REGEX_SUBJECT * WORD_SIZE);
    __u64 size = php_stack_word(ref, address + (__u64)REGEX_SUBJECT_END * WORD_SIZE) - subject;
    return subject != 0 && size >> 32 == 0 &&
           php_stack_word(ref, address + (__u64)REGEX_START * WORD_SIZE) - subject <= size;
}

/* Whether the word at `slot` is what a call through a register has pushed. */
WALK_FUNCTION int regex_may_return_by(walk_ref ref, __u64 slot) {
    const struct walk *walk = walk_get(ref);
    __u8 call[2] = {0};
    return walk && slot >= walk->position.registers[UNWIND_RSP] &&
           slot % (2ULL * WORD_SIZE) == WORD_SIZE &&
           walk_read_memory(ref, php_stack_word(ref, slot) - sizeof(call), call, sizeof(call)) &&
           call[0] == 0xff && (call[1] & ~7) == 0xd0;
}

/* Returns whether it has left the frame, as the next two do. */
WALK_FUNCTION int regex_leave_by_arguments(walk_ref ref, __u64 arguments) {
    struct walk *walk = walk_get(ref);
    if (!walk || !regex_has_arguments_at(ref, arguments))
        return false;
    for (__u64 below = REGEX_ARGUMENTS_REACH; below > 0; below--) {
        __u64 slot = arguments - below * WORD_SIZE, fp = walk->position.registers[UNWIND_RBP];
        if (!regex_may_return_by(ref, slot))
            continue;
        if (fp == arguments)
            fp = php_stack_word(ref, slot - REGEX_SAVED_RBP_BELOW);
        walk_return(walk, php_stack_word(ref, slot), slot + WORD_SIZE, fp);
        return true;
    }
    return false;
}

/* Until rbp is set up, the arguments' address is where the caller put it. */
WALK_INLINE bool regex_leave(walk_ref ref, const struct walk *walk) {
    const struct walk_position *at = &walk->position;
    return regex_leave_by_arguments(ref, at->registers[UNWIND_RBP]) ||
           (at->interrupted && regex_leave_by_arguments(ref, at->registers[UNWIND_RDI]));
}

/* Once rbp is restored, only saved registers lie between the stack pointer and the return. */
WALK_INLINE bool regex_leave_epilogue(walk_ref ref, const struct walk *walk) {
    for (__u64 above = 1; above < REGEX_SAVED_REGISTERS + REGEX_ARGUMENTS_REACH; above++)
        if (regex_leave_by_arguments(ref, walk->position.registers[UNWIND_RSP] + above * WORD_SIZE))
            return true;
    return false;
}
