/* Leaves HotSpot's interpreted frames, compiled frames and stubs on x86-64.
 *
 * A return address is always on the stack, or briefly in a register. Where a frame is in doubt,
 * the instructions at the pc suggest its slot, and else the slots are tried in turn. */
#pragma once

#include "runtimes/hotspot/walk_frozen.h"

#define STUB_MAX_PUSHES 6
/* A stub builds a frame of up to this size in one step, and a larger one register by register. */
#define STUB_SMALL_FRAME 64
/* Room for every vector register, which a collector's barrier may save. */
#define HOTSPOT_SEARCH_WORDS 384

/* HotSpot's code keeps no register for its caller. */
WALK_INLINE void hotspot_forget_registers(struct walk *walk) {
    walk->position.rbx_address = 0;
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

/* Between a method's entry and its push of rbp. */
WALK_INLINE bool hotspot_leave_entry(walk_ref ref, struct walk *walk) {
    __u64 sp = hotspot_sp(walk), sender_sp = walk->position.registers[UNWIND_R13];
    return hotspot_try_sender_register(ref, walk) ||
           (is_just_above(sender_sp, sp) && hotspot_stack_word(ref, sp, 0) == hotspot_fp(walk) &&
            hotspot_try_caller(ref, hotspot_stack_word(ref, sp, 1), sender_sp, hotspot_fp(walk)));
}

/* After `leave`, rbx holds the caller's sp, and the return address goes from the stack to r13. */
WALK_INLINE bool hotspot_leave_exit(walk_ref ref, struct walk *walk) {
    __u64 sp = hotspot_sp(walk), sender_sp = walk->position.registers[UNWIND_RBX];
    return is_just_above(sender_sp, sp) &&
           (hotspot_try_caller(ref, walk->position.registers[UNWIND_R13], sender_sp,
                               hotspot_fp(walk)) ||
            hotspot_try_caller(ref, hotspot_stack_word(ref, sp, 0), sender_sp, hotspot_fp(walk)));
}

WALK_INLINE int unwind_interpreted(walk_ref ref, struct walk *walk) {
    const __u64 *registers = walk->position.registers;
    /* Until the frame holds them, the Method is in rbx and the caller's sp in r13. */
    __u64 fp = hotspot_fp(walk), method = registers[UNWIND_RBX], sender_sp = registers[UNWIND_R13];
    __u64 built = fp - hotspot_sp(walk);

    if (walk->position.interrupted && built >= 3ULL * WORD_SIZE) {
        hotspot_of(walk)->current = (struct hotspot_blob){.is_java = true};
        if (hotspot_leave_entry(ref, walk))
            return hotspot_push_interpreted(ref, method, 0, 0);
        if (hotspot_leave_exit(ref, walk))
            return walk_push(walk, WORD_JAVA_STUB, HOTSPOT_STUB_INTERPRETER);
    }
    if (!is_just_above(fp, hotspot_sp(walk))) {
        WALK_TRY(walk_push(walk, WORD_JAVA_STUB, HOTSPOT_STUB_INTERPRETER));
        return WALK_RUNTIME_FRAME;
    }
    if (built >= 1ULL * WORD_SIZE)
        WALK_TRY(walk_read_stack(ref, fp + (__s64)INTERPRETER_SENDER_SP * WORD_SIZE, &sender_sp));
    if (built >= 3ULL * WORD_SIZE)
        WALK_TRY(walk_read_stack(ref, fp + (__s64)INTERPRETER_METHOD * WORD_SIZE, &method));
    /* The interpreter keeps its place in r13, and saves that in the frame for a call. */
    WALK_TRY(walk->position.interrupted
                 ? hotspot_push_interpreted(ref, method, 0, registers[UNWIND_R13])
                 : hotspot_push_interpreted(
                       ref, method, fp,
                       hotspot_stack_word(ref, fp, hotspot_of(walk)->layout.bytecode_slot)));
    hotspot_of(walk)->exact_sp = sender_sp;
    return hotspot_return(ref, walk, fp, sender_sp);
}

WALK_INLINE bool hotspot_leave_doubtful_method(walk_ref ref, struct walk *walk, __u64 depth) {
    __u64 sp = hotspot_sp(walk);
    bool interrupted = walk->position.interrupted;
    return hotspot_try_slot(ref, walk, sp + depth, !interrupted || !hotspot_stores_rbp(walk)) ||
           (interrupted && hotspot_try_code_slot(ref, sp)) ||
           hotspot_search(ref, sp + depth + WORD_SIZE, ~0ULL);
}

WALK_INLINE int unwind_compiled(walk_ref ref, struct walk *walk) {
    const struct hotspot_blob *blob = &hotspot_of(walk)->current;
    __u64 sp = hotspot_sp(walk), pc = walk->position.pc;
    __u64 full = blob->frame_size - WORD_SIZE, depth = full;

    if (hotspot_is_deopt_handler(blob, pc))
        WALK_TRY(walk_read_stack(ref, sp + blob->original_pc_at, &pc));
    if (walk->position.interrupted && hotspot_read_text(ref, walk, walk->position.pc))
        depth = hotspot_frame_depth(walk);
    bool in_body = depth == full && pc >= blob->frame_complete && pc < blob->end;
    WALK_TRY(hotspot_push_compiled(ref, walk, in_body ? pc - blob->code : 0));

    bool exact = has_exact_sp(walk);
    if (exact && in_body && pc == walk->position.pc)
        remember_call_site(ref, walk);
    __u64 top = sp + blob->frame_size;
    if (!(exact && hotspot_return(ref, walk, top - 2ULL * WORD_SIZE, top) == WALK_GO_ON) &&
        !hotspot_leave_doubtful_method(ref, walk, depth))
        WALK_TRY(hotspot_return(ref, walk, top - 2ULL * WORD_SIZE, top));
    hotspot_note_caller(walk);
    return WALK_GO_ON;
}

WALK_INLINE bool hotspot_leave_interrupted_stub(walk_ref ref, struct walk *walk) {
    const struct hotspot_blob *blob = &hotspot_of(walk)->current;
    __u64 sp = hotspot_sp(walk), depth = 0;
    /* Otherwise what an earlier call left in the frame of a routine could pass for its caller. */
    if (blob->frame_size == 0 &&
        (hotspot_try_direct_call(ref, walk, sp) ||
         (is_just_above(hotspot_fp(walk), sp) &&
          hotspot_try_direct_call(ref, walk, hotspot_fp(walk) + WORD_SIZE))))
        return true;
    if (blob->frame_size > 0 && hotspot_read_text(ref, walk, walk->position.pc)) {
        if (walk->position.pc > blob->code && blob->frame_size <= STUB_SMALL_FRAME)
            depth = hotspot_frame_depth(walk);
        /* On its way between two stubs, an exception has the pc that it came from in rdx. */
        if ((walk->position.pc == blob->code || text_at(walk, -1, 1) == POP_RDX) &&
            hotspot_try_caller(ref, walk->position.registers[UNWIND_RDX], sp, hotspot_fp(walk)))
            return true;
    }
    return hotspot_try_slot(ref, walk, sp + depth, true) ||
           (depth > 0 && hotspot_try_code_slot(ref, sp)) || hotspot_try_sender_register(ref, walk);
}

/* It is built like a C function with a frame pointer, and its caller is one. */
WALK_INLINE int hotspot_leave_upcall(walk_ref ref, struct walk *walk) {
    __u64 pushed = walk->position.pc - hotspot_of(walk)->current.code, pc;
    if (walk->position.interrupted && hotspot_read_text(ref, walk, walk->position.pc) &&
        text_at(walk, -1, 2) == 0xc3c9) /* leave; ret */
        pushed = 0;
    if (pushed > 1)
        return follow_frame_pointer(ref, walk, WALK_RUNTIME_FRAME);
    __u64 slot = hotspot_sp(walk) + pushed * WORD_SIZE;
    WALK_TRY(walk_read_stack(ref, slot, &pc));
    walk_return(walk, pc, slot + WORD_SIZE, hotspot_fp(walk));
    return WALK_GO_ON;
}

/* Most stubs have no frame, or one that hangs on rbp. In one without, rbp is some outer frame's. */
WALK_INLINE int unwind_stub(walk_ref ref, struct walk *walk) {
    const struct hotspot_blob *blob = &hotspot_of(walk)->current;
    __u64 sp = hotspot_sp(walk), fp = hotspot_fp(walk), top = sp + blob->frame_size;
    WALK_TRY(hotspot_push_stub(ref, walk));

    if (blob->is_upcall)
        return hotspot_leave_upcall(ref, walk);
    if (walk->position.interrupted) {
        if (hotspot_leave_interrupted_stub(ref, walk))
            return WALK_GO_ON;
    } else if (blob->frame_size > 0 &&
               hotspot_return(ref, walk, top - 2ULL * WORD_SIZE, top) == WALK_GO_ON) {
        return WALK_GO_ON;
    }

    bool has_fp = is_just_above(fp, sp);
    /* The barrier at a method's entry pushes a word before rbp. */
    if (has_fp && !is_interpreted_frame(ref, walk, sp, fp) &&
        (hotspot_try_code_slot(ref, fp + WORD_SIZE) ||
         (hotspot_stack_word(ref, fp, 1) == ~0ULL &&
          hotspot_try_code_slot(ref, fp + 2ULL * WORD_SIZE))))
        return WALK_GO_ON;
    if (hotspot_search(ref, sp, has_fp ? fp : ~0ULL) ||
        (has_fp && hotspot_try_slot(ref, walk, fp + WORD_SIZE, true)))
        return WALK_GO_ON;

    /* The VM calls some stubs itself, and those may use rbp for data once they have pushed it. */
    for (__u64 pushed = 1; pushed <= STUB_MAX_PUSHES; pushed++)
        if (hotspot_try_slot(ref, walk, sp + pushed * WORD_SIZE, true))
            return WALK_GO_ON;
    return WALK_RUNTIME_FRAME;
}
