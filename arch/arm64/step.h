/* From one arm64 frame to its caller's, by an unwind row or by the frame pointer.
 *
 * x29 points at a record of the caller's x29 and the return address. That record may lie anywhere
 * in its frame, so following it does not give the caller's sp. The caller's own row makes up for
 * that: it says where in its frame its own record is, at which x29 then points. */
#pragma once

#include "arch/step_common.h"

/* In the kernel's signal frame, in bytes: x0 to x30, sp and pc follow each other. */
#define SIGNAL_FRAME_REGISTERS 312

WALK_INLINE int read_register(const struct walk *walk, __u64 number, __u64 *ret) {
    bool is_known = walk->position.interrupted || number == UNWIND_SP || number == UNWIND_FP ||
                    (number == UNWIND_LR && walk->position.kept & KEPT_LINK);
    if (!is_known)
        return WALK_UNSUPPORTED_RULE;
    /* Hides what is known of `number`, so that the compiler keeps the mask for the verifier. */
    __asm__ volatile("" : "+r"(number));
    *ret = walk->position.registers[number % UNWIND_REGISTER_COUNT];
    return WALK_GO_ON;
}

/* `failure` is the status where x29 turns out to be no frame pointer. */
WALK_INLINE int follow_frame_pointer(walk_ref ref, struct walk *walk, int failure) {
    __u64 fp = walk->position.registers[UNWIND_FP], caller_fp, caller_pc;
    if (fp % WORD_SIZE != 0 || fp - walk->position.registers[UNWIND_SP] > FRAME_MAX_SIZE)
        return failure;
    WALK_TRY(walk_read_stack(ref, fp, &caller_fp));
    WALK_TRY(walk_read_stack(ref, fp + WORD_SIZE, &caller_pc));
    if (caller_pc == 0)
        return failure;
    walk_return(walk, caller_pc, fp + 2ULL * WORD_SIZE, caller_fp);
    walk->position.kept = KEPT_NO_SP;
    return WALK_GO_ON;
}

WALK_INLINE int leave_signal_handler(walk_ref ref, struct walk *walk) {
    if (walk->position.kept & KEPT_NO_SP)
        return WALK_NO_RULE;
    __u64 saved = walk->position.registers[UNWIND_SP] + SIGNAL_FRAME_REGISTERS;
    WALK_TRY(
        walk_read_stack(ref, saved + (__u64)UNWIND_REGISTER_COUNT * WORD_SIZE, &walk->position.pc));
    for (__u64 i = 0; i < UNWIND_REGISTER_COUNT; i++)
        WALK_TRY(walk_read_stack(ref, saved + i * WORD_SIZE, &walk->position.registers[i]));
    walk->position.interrupted = 1;
    walk->position.kept = 0;
    return WALK_GO_ON;
}

/* How many bytes above the row's base register a slot is. */
WALK_INLINE __u64 slot_offset(struct unwind_row row, __u64 slot) {
    return (slot < UNWIND_SLOT_BELOW_BASE ? row.offset - slot : slot - UNWIND_SLOT_AT_BASE) *
           WORD_SIZE;
}

WALK_INLINE bool slot_is_on_stack(__u64 slot) {
    return slot != UNWIND_SLOT_UNCHANGED && slot != UNWIND_SLOT_LOST;
}

WALK_INLINE int find_base(const struct walk *walk, struct unwind_row row, __u64 *ret) {
    WALK_TRY(read_register(walk, row.base, ret));
    if (row.base != UNWIND_SP || !(walk->position.kept & KEPT_NO_SP))
        return WALK_GO_ON;
    __u64 sp = walk->position.registers[UNWIND_FP] - slot_offset(row, row.fp_slot);
    if (!slot_is_on_stack(row.fp_slot) || sp - *ret > FRAME_MAX_SIZE)
        return WALK_NO_RULE;
    *ret = sp;
    return WALK_GO_ON;
}

WALK_INLINE int follow_row(walk_ref ref, struct walk *walk, struct unwind_row row) {
    __u64 caller_fp = walk->position.registers[UNWIND_FP], caller_pc, base;
    WALK_TRY(find_base(walk, row, &base));
    if (row.kind == UNWIND_IN_REGISTER)
        WALK_TRY(read_register(walk, row.link_slot, &caller_pc));
    else if (row.link_slot == UNWIND_SLOT_UNCHANGED)
        WALK_TRY(read_register(walk, UNWIND_LR, &caller_pc));
    else
        WALK_TRY(walk_read_stack(ref, base + slot_offset(row, row.link_slot), &caller_pc));
    /* The ABI's other mark of the outermost frame, which musl and coroutine libraries use. */
    if (walk_strip(walk, caller_pc) == 0)
        return WALK_WHOLE;

    if (row.fp_slot == UNWIND_SLOT_LOST)
        caller_fp = 0;
    else if (row.fp_slot != UNWIND_SLOT_UNCHANGED)
        WALK_TRY(walk_read_stack(ref, base + slot_offset(row, row.fp_slot), &caller_fp));

    bool has_goroutine = walk->position.interrupted || walk->position.kept & KEPT_GOROUTINE;
    walk_return(walk, caller_pc, base + (__u64)row.offset * WORD_SIZE, caller_fp);
    walk->position.kept = has_goroutine && row.keeps_goroutine ? KEPT_GOROUTINE : 0;
    return WALK_GO_ON;
}

/* The thread's own `g` is in x28. `ret` is 0 where the runtime is at work for itself. */
WALK_INLINE int find_goroutine(walk_ref ref, const struct walk *walk, struct unwind_row row,
                               __u64 *ret) {
    __u64 own = walk->position.registers[UNWIND_GOROUTINE], thread;
    *ret = 0;
    if (row.kind == UNWIND_GO_CALLS_C)
        return walk->position.kept & KEPT_NO_SP
                   ? WALK_STACK_SWITCH
                   : walk_read_stack(ref, walk->position.registers[UNWIND_SP], ret);
    if (!(walk->position.kept & KEPT_GOROUTINE))
        return walk->position.interrupted ? WALK_STACK_SWITCH : WALK_GO_ON;
    WALK_TRY(walk_read_stack(ref, own + (__u64)GO_THREAD_OF_GOROUTINE * WORD_SIZE, &thread));
    WALK_TRY(walk_read_stack(ref, thread, ret));
    if (*ret != own)
        return WALK_STACK_SWITCH;
    return walk_read_stack(ref, thread + (__u64)row.offset * WORD_SIZE, ret);
}

/* A goroutine's `g` tells where it stopped, which may be before its function has a frame. */
WALK_INLINE int return_to_goroutine(walk_ref ref, struct walk *walk, struct unwind_row row) {
    __u64 goroutine, pc, sp;
    WALK_TRY(find_goroutine(ref, walk, row, &goroutine));
    if (goroutine == 0)
        return WALK_WHOLE;
    WALK_TRY(walk_read_stack(ref, goroutine + (__u64)GO_SAVED_SP * WORD_SIZE, &sp));
    WALK_TRY(walk_read_stack(ref, goroutine + (__u64)GO_SAVED_PC * WORD_SIZE, &pc));
    WALK_TRY(walk_read_stack(ref, goroutine + (__u64)row.link_slot * WORD_SIZE,
                             &walk->position.registers[UNWIND_LR]));
    walk_return(walk, pc, sp, 0);
    walk->position.kept = KEPT_LINK;
    return WALK_GO_ON;
}

WALK_INLINE int unwind_native(walk_ref ref, struct walk *walk) {
    struct unwind_row row = walk->code.row;
    /* A signal trampoline is returned to without having called anything. */
    WALK_TRY(walk_push(walk, WORD_NATIVE,
                       row.kind == UNWIND_SIGNAL ? walk->position.pc : walk_address(walk)));
    switch (row.kind) {
    case UNWIND_OFFSET:
    case UNWIND_IN_REGISTER:
        return follow_row(ref, walk, row);
    case UNWIND_SIGNAL:
        return leave_signal_handler(ref, walk);
    case UNWIND_ENTRY:
        return WALK_WHOLE;
    case UNWIND_SWITCH:
        return WALK_STACK_SWITCH;
    case UNWIND_GO_AWAY:
    case UNWIND_GO_CALLS_C:
        return return_to_goroutine(ref, walk, row);
    case UNWIND_NO_RULE:
        return follow_frame_pointer(ref, walk, WALK_NO_RULE);
    default:
        return follow_frame_pointer(ref, walk, WALK_UNSUPPORTED_RULE);
    }
}
