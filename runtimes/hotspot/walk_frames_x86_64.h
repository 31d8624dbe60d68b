/* From one frame in HotSpot's code cache to its caller's.
 *
 * A compiled frame has the size that its blob states, with the caller's rbp and the return address
 * at the top. An interpreted frame hangs on rbp, and notes its Method and its caller's sp. That is
 * exact for a frame that called another Java frame. For any other, walk_caller.h tests
 * the answer and looks further.
 */
#pragma once

#include "runtimes/hotspot/walk_frozen.h"

#define STUB_MAX_PUSHES 6
/* A stub builds a frame of up to this size in one step, and a larger one register by register. */
#define STUB_SMALL_FRAME 64
/* No compiled method has so small a frame as the one by which a virtual thread yields. */
#define YIELD_FRAME_SIZE (2ULL * WORD_SIZE)

/* Returns through the two words at the top of a frame, which must lead to generated code. */
WALK_INLINE int hotspot_return(walk_ref ref, struct walk *walk, __u64 saved_fp_at, __u64 sp) {
    __u64 pc, fp;
    WALK_TRY(walk_read_stack(ref, saved_fp_at + WORD_SIZE, &pc));
    if (!hotspot_in_code(walk, pc))
        return WALK_RUNTIME_FRAME;
    WALK_TRY(walk_read_stack(ref, saved_fp_at, &fp));
    walk_return(walk, pc, sp, fp);
    return WALK_GO_ON;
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

/* Whether a Java frame below has said where this one's sp is. */
WALK_INLINE bool has_exact_sp(const struct walk *walk) {
    return !walk->position.interrupted && hotspot_sp(walk) == hotspot_of(walk)->exact_sp;
}

/* Takes the step that an earlier walk took from here, if the same compilation is still in place.
 * Returns whether it did. */
WALK_INLINE bool repeat_call_site(walk_ref ref, struct walk *walk) {
    struct walk_memo memo;
    if (!has_exact_sp(walk) || !recall_call_site(ref, walk, &memo))
        return false;
    __u64 top = hotspot_sp(walk) + call_site_frame_size(&memo);
    if (hotspot_return(ref, walk, top - 2ULL * WORD_SIZE, top) != WALK_GO_ON)
        return false;
    push_call_site(walk, &memo);
    hotspot_of(walk)->exact_sp = top;
    return true;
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
    hotspot_of(walk)->exact_sp = hotspot_sp(walk);
    if (blob->frame_size == YIELD_FRAME_SIZE && !hotspot_of(walk)->yield_pc)
        hotspot_of(walk)->yield_pc = walk->position.pc;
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
    walk_note_transient(ref, blob->name);
    WALK_TRY(walk_push(walk, WORD_JAVA_STUB, blob->name));
    WALK_TRY(walk_push(walk, WORD_DETAIL, walk_address(walk)));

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

WALK_FUNCTION int unwind_hotspot(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_RUNTIME_FRAME;
    struct hotspot_walk *hotspot = hotspot_of(walk);
    walk->position.rbx_address = 0;

    if (hotspot_in_interpreter(walk, walk->position.pc))
        return unwind_interpreted(ref, walk);
    if (walk->position.pc == hotspot->layout.call_stub_return) {
        WALK_TRY(walk_push(walk, WORD_JAVA_STUB, HOTSPOT_STUB_CALL));
        return follow_frame_pointer(ref, walk, WALK_RUNTIME_FRAME);
    }
    if (!hotspot_find_blob(ref, walk->position.pc)) {
        WALK_TRY(walk_push(walk, WORD_GENERATED, walk_address(walk)));
        return WALK_RUNTIME_FRAME;
    }

    /* The VM is moving a virtual thread's frames between the stack and the heap. */
    if (hotspot->found.serves_continuations) {
        WALK_TRY(walk_push(walk, WORD_JAVA_STUB, HOTSPOT_STUB_VIRTUAL_THREAD));
        /* A Java frame returns here only where the layout does not lead to the rest. */
        return has_exact_sp(walk) ? WALK_RUNTIME_FRAME : WALK_WHOLE;
    }
    hotspot->current = hotspot->found;
    return hotspot->current.is_java ? unwind_compiled(ref, walk) : unwind_stub(ref, walk);
}

WALK_INLINE void hotspot_begin(walk_ref ref, struct walk *walk) {
    struct hotspot_walk *hotspot = hotspot_of(walk);
    hotspot->collections = hotspot->exact_sp = hotspot->chunk = hotspot->first_pc =
        hotspot->yield_pc = 0;
    /* A thread's name can be read only while it lives. */
    walk_note_transient(ref, (__u64)walk->sample.task.tid << 32);
}

WALK_INLINE bool hotspot_owns(const struct walk *walk) {
    return hotspot_in_code(walk, walk->position.pc);
}

WALK_INLINE int hotspot_step(walk_ref ref, struct walk *walk) {
    struct hotspot_walk *hotspot = hotspot_of(walk);
    if (hotspot->chunk)
        return hotspot_step_frozen(ref);
    if (!hotspot->first_pc)
        hotspot->first_pc = walk->position.interrupted ? ~0ULL : walk->position.pc;
    if (walk->position.pc == hotspot->layout.chunks.return_barrier && !walk->position.interrupted)
        return hotspot_find_frozen(ref);
    return repeat_call_site(ref, walk) ? WALK_GO_ON : unwind_hotspot(ref);
}

WALK_INLINE __u64 hotspot_stamp(walk_ref ref, struct walk *walk) {
    return hotspot_count_collections(ref, walk);
}
