/* Finds the caller of HotSpot code whose frame is in doubt: code that was interrupted, a stub that
 * states no frame size, or a method that lowered rsp to call the VM.
 *
 * The stack is littered with return addresses of calls long over, so each guess is put to a test.
 * The address must follow a call, that call must not lead to some other method, and the frame that
 * it implies must have a return address in its turn. */
#pragma once

#include "runtimes/hotspot/walk_instructions_x86_64.h"

/* An interpreted frame, in words from rbp. The VM exports only some of these. */
#define INTERPRETER_SENDER_SP (-1)
#define INTERPRETER_METHOD (-3)
#define INTERPRETER_MIRROR (-4) /* from JDK 9 on */

/* 65,535 locals and as many operands. */
#define HOTSPOT_FRAME_MAX_SIZE (1 << 20)
#define UPCALL_FRAME_MAX_SIZE 4096
/* Room for every vector register, which a collector's barrier may save. */
#define HOTSPOT_SEARCH_WORDS 384

WALK_INLINE __u64 hotspot_sp(const struct walk *walk) {
    return walk->position.registers[UNWIND_RSP];
}

WALK_INLINE __u64 hotspot_fp(const struct walk *walk) {
    return walk->position.registers[UNWIND_RBP];
}

WALK_INLINE bool is_just_above(__u64 address, __u64 sp) {
    return address % WORD_SIZE == 0 && address - sp < HOTSPOT_FRAME_MAX_SIZE;
}

/* 0 if it cannot be read. */
WALK_INLINE __u64 hotspot_stack_word(walk_ref ref, __u64 base, int index) {
    __u64 word = 0;
    return walk_read_stack(ref, base + (__s64)index * WORD_SIZE, &word) == WALK_GO_ON ? word : 0;
}

WALK_INLINE bool is_interpreted_frame(walk_ref ref, const struct walk *walk, __u64 sp, __u64 fp) {
    return is_just_above(fp, sp) && hotspot_in_code(walk, hotspot_stack_word(ref, fp, 1)) &&
           is_just_above(hotspot_stack_word(ref, fp, INTERPRETER_SENDER_SP), fp);
}

/* A call that was aimed at an older version of the method, or at a stub, can still have led here.
 */
WALK_INLINE bool leads_to_other_method(walk_ref ref, const struct walk *walk, __u64 target) {
    const struct hotspot_walk *hotspot = hotspot_of(walk);
    return hotspot->current.method && hotspot_in_code(walk, target) &&
           hotspot_find_blob(ref, target) && hotspot->found.is_java &&
           hotspot->found.frame_size > 0 && hotspot->found.method != hotspot->current.method;
}

WALK_INLINE bool is_calling_blob(walk_ref ref, struct walk *walk, __u64 pc, __u64 sp, __u64 fp) {
    const struct hotspot_blob *callee = &hotspot_of(walk)->current,
                              *caller = &hotspot_of(walk)->found;
    if (!hotspot_read_text(ref, walk, pc))
        return false;
    __u64 target = hotspot_call_target(walk, pc);
    if (target >= callee->start && target < callee->end)
        return true;

    if (!hotspot_find_blob(ref, pc))
        return false;
    if (caller->serves_continuations)
        return true;
    if (target == CALL_NONE && !hotspot_is_deopt_handler(caller, pc))
        return false;
    if (caller->is_upcall)
        return fp - sp < UPCALL_FRAME_MAX_SIZE;
    if (!caller->is_java)
        return !callee->is_java;
    return hotspot_in_code(walk, hotspot_stack_word(ref, sp + caller->frame_size, -1)) &&
           !leads_to_other_method(ref, walk, target);
}

/* Moves to the caller with these registers, if there can be one. Returns whether it did. */
WALK_FUNCTION int hotspot_try_caller(walk_ref ref, __u64 pc, __u64 sp, __u64 fp) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    bool credible;
    if (hotspot_in_interpreter(walk, pc))
        credible = is_interpreted_frame(ref, walk, sp, fp);
    else if (pc == hotspot_of(walk)->layout.call_stub_return)
        credible =
            is_just_above(fp, sp) && hotspot_in_library(walk, hotspot_stack_word(ref, fp, 1));
    else if (hotspot_in_code(walk, pc))
        credible = is_calling_blob(ref, walk, pc, sp, fp);
    else
        credible = !hotspot_of(walk)->current.is_java && hotspot_in_library(walk, pc) &&
                   hotspot_read_text(ref, walk, pc) && hotspot_call_target(walk, pc) != CALL_NONE;
    if (credible)
        walk_return(walk, pc, sp, fp);
    return credible;
}

/* Tries `slot` for the return address. The caller's rbp is in the word below it or still in the
 * register; which of them matters only to an interpreted caller, and that can tell. */
WALK_INLINE bool hotspot_try_slot(walk_ref ref, struct walk *walk, __u64 slot, bool likely_saved) {
    __u64 pc = hotspot_stack_word(ref, slot, 0), fp = hotspot_fp(walk);
    __u64 saved = slot > hotspot_sp(walk) ? hotspot_stack_word(ref, slot, -1) : fp;
    return hotspot_try_caller(ref, pc, slot + WORD_SIZE, likely_saved ? saved : fp) ||
           (saved != fp &&
            hotspot_try_caller(ref, pc, slot + WORD_SIZE, likely_saved ? fp : saved));
}

WALK_FUNCTION int hotspot_try_code_slot(walk_ref ref, __u64 slot) {
    struct walk *walk = walk_get(ref);
    return walk && hotspot_in_code(walk, hotspot_stack_word(ref, slot, 0)) &&
           hotspot_try_slot(ref, walk, slot,
                            hotspot_of(walk)->current.is_java ||
                                slot == hotspot_fp(walk) + WORD_SIZE);
}

/* The same if the call went straight to the current blob, which leaves little doubt. */
WALK_INLINE bool hotspot_try_direct_call(walk_ref ref, struct walk *walk, __u64 slot) {
    const struct hotspot_blob *callee = &hotspot_of(walk)->current;
    __u64 pc = hotspot_stack_word(ref, slot, 0);
    return hotspot_in_code(walk, pc) && hotspot_read_text(ref, walk, pc) &&
           hotspot_call_target(walk, pc) - callee->start <= walk->position.pc - callee->start &&
           hotspot_try_code_slot(ref, slot);
}

/* Tries the slots from `slot` up to `end` for a caller in generated code. */
WALK_INLINE bool hotspot_search(walk_ref ref, __u64 slot, __u64 end) {
    for (int i = 0; i < HOTSPOT_SEARCH_WORDS && slot < end; i++, slot += WORD_SIZE)
        if (hotspot_try_code_slot(ref, slot))
            return true;
    return false;
}

/* Adapters and the interpreter's entry move the arguments about. Meanwhile r13 holds the caller's
 * sp, and the return address is in rax or on top of the stack. */
WALK_INLINE bool hotspot_try_sender_register(walk_ref ref, struct walk *walk) {
    __u64 sender_sp = walk->position.registers[UNWIND_R13];
    return is_just_above(sender_sp, hotspot_sp(walk)) &&
           (hotspot_try_caller(ref, hotspot_stack_word(ref, hotspot_sp(walk), 0), sender_sp,
                               hotspot_fp(walk)) ||
            hotspot_try_caller(ref, walk->position.registers[UNWIND_RAX], sender_sp,
                               hotspot_fp(walk)));
}
