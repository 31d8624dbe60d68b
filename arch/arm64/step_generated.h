/* From a frame of generated code that no runtime describes to its caller's. Such code mostly keeps
 * a frame pointer, but not before its prologue has set it, nor at its return. The instruction at
 * the pc tells those places, where the return address is in x30. */
#pragma once

#include "arch/arm64/step.h"

#define TEXT_RET 0xd65f03c0
#define TEXT_SIGN_LINK 0xd503233f   /* paciasp */
#define TEXT_CHECK_LINK 0xd50323bf  /* autiasp */
#define TEXT_SET_FP 0x910003fd      /* mov x29, sp */
#define TEXT_PUSH_RECORD 0xa9807bfd /* stp x29, x30, [sp, #N]! */
#define TEXT_PUSH_RECORD_MASK 0xffc07fff

WALK_FUNCTION int generated_frame_is_unlinked(walk_ref ref) {
    const struct walk *walk = walk_get(ref);
    __u32 text = 0;
    if (!walk || !walk->position.interrupted ||
        !walk_read_memory(ref, walk->position.pc, &text, sizeof(text)))
        return false;
    return text == TEXT_RET || text == TEXT_SIGN_LINK || text == TEXT_CHECK_LINK ||
           text == TEXT_SET_FP || (text & TEXT_PUSH_RECORD_MASK) == TEXT_PUSH_RECORD;
}

WALK_INLINE int leave_generated(walk_ref ref, struct walk *walk) {
    if (!generated_frame_is_unlinked(ref))
        return follow_frame_pointer(ref, walk, WALK_GENERATED_CODE);
    const __u64 *registers = walk->position.registers;
    walk_return(walk, registers[UNWIND_LR], registers[UNWIND_SP], registers[UNWIND_FP]);
    walk->position.kept = KEPT_NO_SP;
    return WALK_GO_ON;
}
