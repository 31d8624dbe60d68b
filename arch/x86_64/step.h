/* From one x86-64 frame to its caller's, by an unwind row or by the frame pointer. */
#pragma once

#include "arch/step_common.h"

/* In the kernel's ucontext, in words. */
#define UCONTEXT_REGISTERS 5
#define UCONTEXT_PC 16

WALK_INLINE __u32 known_registers(const struct walk *walk) {
    return (__u16)-walk->position.interrupted | walk->position.kept | 1U << UNWIND_RSP |
           1U << UNWIND_RBP | 1U << UNWIND_RBX;
}

WALK_INLINE int read_register(walk_ref ref, struct walk *walk, __u64 number, __u64 *ret) {
    if (number == UNWIND_RBX && walk->position.rbx_address)
        return walk_read_stack(ref, walk->position.rbx_address, ret);
    if (!(known_registers(walk) >> number % UNWIND_REGISTER_COUNT & 1))
        return WALK_UNSUPPORTED_RULE;
    /* Hides what is known of `number`, so that the compiler keeps the mask for the verifier. */
    __asm__ volatile("" : "+r"(number));
    *ret = walk->position.registers[number % UNWIND_REGISTER_COUNT];
    return WALK_GO_ON;
}

/* `failure` is the status where rbp turns out to be no frame pointer. */
WALK_INLINE int follow_frame_pointer(walk_ref ref, struct walk *walk, int failure) {
    __u64 fp = walk->position.registers[UNWIND_RBP], caller_fp, caller_pc;
    if (fp % WORD_SIZE != 0 || fp - walk->position.registers[UNWIND_RSP] > FRAME_MAX_SIZE)
        return failure;
    WALK_TRY(walk_read_stack(ref, fp, &caller_fp));
    WALK_TRY(walk_read_stack(ref, fp + WORD_SIZE, &caller_pc));
    if (caller_pc == 0)
        return failure;
    walk_return(walk, caller_pc, fp + 2ULL * WORD_SIZE, caller_fp);
    return WALK_GO_ON;
}

WALK_INLINE int leave_signal_handler(walk_ref ref, struct walk *walk) {
    /* Each DWARF register's place in the kernel's sigcontext, a nibble each. */
    const __u64 places = 0x76543210fa89becdULL;
    __u64 saved = walk->position.registers[UNWIND_RSP] + (__u64)UCONTEXT_REGISTERS * WORD_SIZE;

    WALK_TRY(walk_read_stack(ref, saved + (__u64)UCONTEXT_PC * WORD_SIZE, &walk->position.pc));
    for (int i = 0; i < UNWIND_REGISTER_COUNT; i++)
        WALK_TRY(walk_read_stack(ref, saved + (places >> 4 * i & 15) * WORD_SIZE,
                                 &walk->position.registers[i]));
    walk->position.rbx_address = 0;
    walk->position.interrupted = 1;
    return WALK_GO_ON;
}

WALK_INLINE int find_cfa(walk_ref ref, struct walk *walk, struct unwind_row row, __u64 *ret) {
    if (row.kind == UNWIND_PLT) {
        __u64 pushed = walk->position.pc % 16 >= row.extra;
        *ret = walk->position.registers[UNWIND_RSP] + (1 + pushed) * WORD_SIZE;
        return WALK_GO_ON;
    }
    WALK_TRY(read_register(ref, walk, row.base, ret));
    if (row.kind == UNWIND_INDEXED)
        *ret = walk->position.registers[UNWIND_RSP] + *ret * WORD_SIZE;
    *ret += (__s64)row.offset * WORD_SIZE;
    if (row.kind == UNWIND_INDIRECT || row.kind == UNWIND_INDEXED) {
        WALK_TRY(walk_read_stack(ref, *ret, ret));
        *ret += (__u64)row.extra * WORD_SIZE;
    }
    return WALK_GO_ON;
}

WALK_INLINE __u64 slot_address(__u64 slot, __u64 cfa, __u64 fp) {
    return slot == UNWIND_SLOT_AT_RBP ? fp : cfa - slot * WORD_SIZE;
}

WALK_INLINE int follow_row(walk_ref ref, struct walk *walk, struct unwind_row row) {
    __u64 fp = walk->position.registers[UNWIND_RBP], caller_fp = fp, caller_pc, cfa;
    WALK_TRY(find_cfa(ref, walk, row, &cfa));
    if (row.kind == UNWIND_IN_REGISTER)
        WALK_TRY(read_register(ref, walk, row.extra, &caller_pc));
    else
        WALK_TRY(walk_read_stack(ref, cfa - WORD_SIZE, &caller_pc));
    /* The ABI's other mark of the outermost frame, which coroutine libraries use. */
    if (caller_pc == 0)
        return WALK_WHOLE;

    if (row.rbp_slot == UNWIND_SLOT_LOST)
        caller_fp = 0;
    else if (row.rbp_slot != UNWIND_SLOT_UNCHANGED)
        WALK_TRY(walk_read_stack(ref, slot_address(row.rbp_slot, cfa, fp), &caller_fp));

    if (row.rbx_slot == UNWIND_SLOT_LOST)
        walk->position.rbx_address = walk->position.registers[UNWIND_RBX] = 0;
    else if (row.rbx_slot != UNWIND_SLOT_UNCHANGED)
        walk->position.rbx_address = slot_address(row.rbx_slot, cfa, fp);

    /* Any function may overwrite the registers below r12. A caller keeps its CFA in one only where
     * it knows that this one does not, as hand-written assembly can. */
    __u32 keeps = row.kind == UNWIND_OFFSET ? row.extra : 0;
    __u32 kept = known_registers(walk) & (keeps << UNWIND_R12 | ((1U << UNWIND_R12) - 1));
    walk_return(walk, caller_pc, cfa, caller_fp);
    walk->position.kept = kept;
    return WALK_GO_ON;
}

/* Go grows a goroutine's stack from the thread's own, whose `g` is in r14. The goroutine's `g`
 * tells where it stopped. Without one the runtime is at work for itself, and its stack is whole. */
WALK_INLINE int leave_go_growth(walk_ref ref, struct walk *walk, struct unwind_row row) {
    __u64 own = walk->position.registers[UNWIND_R14], thread, word, sp;
    if (!(walk->position.kept >> UNWIND_R14 & 1))
        return WALK_WHOLE;
    WALK_TRY(walk_read_stack(ref, own + (__u64)GO_THREAD_OF_GOROUTINE * WORD_SIZE, &thread));
    WALK_TRY(walk_read_stack(ref, thread, &word));
    if (word != own)
        return WALK_STACK_SWITCH;
    WALK_TRY(walk_read_stack(ref, thread + (__s64)row.offset * WORD_SIZE, &word));
    if (word == 0)
        return WALK_WHOLE;
    WALK_TRY(walk_read_stack(ref, word + (__u64)GO_SAVED_SP * WORD_SIZE, &sp));
    WALK_TRY(walk_read_stack(ref, word + (__u64)GO_SAVED_PC * WORD_SIZE, &word));
    walk_return(walk, word, sp, 0);
    return WALK_GO_ON;
}

WALK_INLINE int unwind_native(walk_ref ref, struct walk *walk) {
    struct unwind_row row = walk->code.row;
    /* A signal trampoline is returned to without having called anything. */
    WALK_TRY(walk_push(walk, WORD_NATIVE,
                       row.kind == UNWIND_SIGNAL ? walk->position.pc : walk_address(walk)));
    switch (row.kind) {
    case UNWIND_OFFSET:
    case UNWIND_INDIRECT:
    case UNWIND_INDEXED:
    case UNWIND_IN_REGISTER:
    case UNWIND_PLT:
        return follow_row(ref, walk, row);
    case UNWIND_SIGNAL:
        return leave_signal_handler(ref, walk);
    case UNWIND_ENTRY:
        return WALK_WHOLE;
    case UNWIND_SWITCH:
        return WALK_STACK_SWITCH;
    case UNWIND_GO_GROWTH:
        return leave_go_growth(ref, walk, row);
    case UNWIND_NO_RULE:
        return follow_frame_pointer(ref, walk, WALK_NO_RULE);
    default:
        return follow_frame_pointer(ref, walk, WALK_UNSUPPORTED_RULE);
    }
}
