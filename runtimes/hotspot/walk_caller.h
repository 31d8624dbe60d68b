/* Finds the caller of HotSpot code whose frame is in doubt: code that was interrupted, a stub that
 * states no frame size, or a method that lowered sp to call the VM.
 *
 * The stack is littered with return addresses of calls long over, so each guess is put to a test.
 * The address must follow a call, that call must not lead to some other method, and the frame that
 * it implies must have a return address in its turn. */
#pragma once

#ifdef ARCH_ARM64
#include "runtimes/hotspot/walk_instructions_arm64.h"
#else
#include "runtimes/hotspot/walk_instructions_x86_64.h"
#endif

/* An interpreted frame, in words from its frame pointer. The VM exports only some of these. */
#define INTERPRETER_SENDER_SP (-1)
#define INTERPRETER_METHOD (-3)

/* 65,535 locals and as many operands. */
#define HOTSPOT_FRAME_MAX_SIZE (1 << 20)
#define UPCALL_FRAME_MAX_SIZE 4096
/* No compiled method has so small a frame as the one by which a virtual thread yields. */
#define YIELD_FRAME_SIZE (2ULL * WORD_SIZE)

WALK_INLINE __u64 hotspot_sp(const struct walk *walk) {
    return walk->position.registers[UNWIND_SP];
}

WALK_INLINE __u64 hotspot_fp(const struct walk *walk) {
    return walk->position.registers[UNWIND_FP];
}

WALK_INLINE bool is_just_above(__u64 address, __u64 sp) {
    return address % WORD_SIZE == 0 && address - sp < HOTSPOT_FRAME_MAX_SIZE;
}

/* 0 if it cannot be read. */
WALK_INLINE __u64 hotspot_stack_word(walk_ref ref, __u64 base, int index) {
    __u64 word = 0;
    return walk_read_stack(ref, base + (__s64)index * WORD_SIZE, &word) == WALK_GO_ON ? word : 0;
}

WALK_INLINE __u64 hotspot_return_address(walk_ref ref, const struct walk *walk, __u64 base,
                                         int index) {
    return walk_strip(walk, hotspot_stack_word(ref, base, index));
}

WALK_INLINE bool is_interpreted_frame(walk_ref ref, const struct walk *walk, __u64 sp, __u64 fp) {
    return is_just_above(fp, sp) &&
           hotspot_in_code(walk, hotspot_return_address(ref, walk, fp, 1)) &&
           is_just_above(hotspot_stack_word(ref, fp, INTERPRETER_SENDER_SP) + INTERPRETER_OVERLAP,
                         fp);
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
    if (RETURN_ADDRESS_PLACES_CALLER && target >= callee->start && target < callee->end)
        return true;

    if (!hotspot_find_blob(ref, pc))
        return false;
    if (CALLS_USE_TRAMPOLINES && target >= caller->start && target < caller->end)
        target = CALL_INDIRECT;
    if (caller->serves_continuations)
        return true;
    if (target == CALL_NONE && !hotspot_is_deopt_handler(caller, pc))
        return false;
    if (caller->is_upcall)
        return fp - sp < UPCALL_FRAME_MAX_SIZE;
    if (!caller->is_java)
        return !callee->is_java;
    return hotspot_in_code(walk, hotspot_return_address(ref, walk, sp + caller->frame_size, -1)) &&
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
        credible = is_just_above(fp, sp) &&
                   hotspot_in_library(walk, hotspot_return_address(ref, walk, fp, 1));
    else if (hotspot_in_code(walk, pc))
        credible = is_calling_blob(ref, walk, pc, sp, fp);
    else
        credible = !hotspot_of(walk)->current.is_java && hotspot_in_library(walk, pc) &&
                   hotspot_read_text(ref, walk, pc) && hotspot_call_target(walk, pc) != CALL_NONE;
    if (credible)
        walk_return(walk, pc, sp, fp);
    return credible;
}

/* Returns through the two words at the top of a frame, which must lead to generated code. */
WALK_INLINE int hotspot_return(walk_ref ref, struct walk *walk, __u64 saved_fp_at, __u64 sp) {
    __u64 pc, fp;
    WALK_TRY(walk_read_stack(ref, saved_fp_at + WORD_SIZE, &pc));
    pc = walk_strip(walk, pc);
    if (!hotspot_in_code(walk, pc))
        return WALK_RUNTIME_FRAME;
    WALK_TRY(walk_read_stack(ref, saved_fp_at, &fp));
    walk_return(walk, pc, sp, fp);
    return WALK_GO_ON;
}

/* Whether a Java frame below has said where this one's sp is. */
WALK_INLINE bool has_exact_sp(const struct walk *walk) {
    return !walk->position.interrupted && hotspot_sp(walk) == hotspot_of(walk)->exact_sp;
}

/* After the step out of a compiled method. */
WALK_INLINE void hotspot_note_caller(struct walk *walk) {
    const struct hotspot_blob *blob = &hotspot_of(walk)->current;
    hotspot_of(walk)->exact_sp = hotspot_sp(walk);
    if (blob->frame_size == YIELD_FRAME_SIZE && !hotspot_of(walk)->yield_pc)
        hotspot_of(walk)->yield_pc = walk->position.pc;
}
