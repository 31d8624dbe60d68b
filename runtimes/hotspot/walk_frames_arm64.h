/* Leaves HotSpot's interpreted frames, compiled frames and stubs on arm64.
 *
 * Each has its frame record at its top. Until that is stored, and in the many stubs that never
 * store it, the return address is in x30. At any other time x30 is left over from some call, so it
 * is believed only where the instructions at the pc or a test of the caller bear it out. */
#pragma once

#include "runtimes/hotspot/walk_frozen.h"

/* HotSpot's registers. */
#define HOTSPOT_THROWING_PC 3
#define HOTSPOT_SCRATCH_2 9
#define HOTSPOT_METHOD 12
#define HOTSPOT_OPERANDS 20
#define HOTSPOT_BYTECODE 22

#define TEXT_POP_RECORD 0xa8c17bfd        /* ldp x29, x30, [sp], #16 */
#define TEXT_POP_THROWER 0xa8c10ffd       /* ldp x29, x3, [sp], #16 */
#define TEXT_MOVE_SCRATCH 0xaa0903f4      /* mov x20, x9 */
#define TEXT_SP_FROM_OPERANDS 0x9100029f  /* mov sp, x20 */
#define TEXT_SP_BELOW_OPERANDS 0x927cee9f /* and sp, x20, #-16 */
/* From the pop of an interpreted frame's record to the change of sp, and from that to the jump. */
#define EXIT_MAX_LENGTH 4
#define THROW_MAX_LENGTH 10

/* The stub by which the VM calls Java has this much below its record, and its code lies this close
 * to its call. */
#define CALL_STUB_FRAME_SIZE 208
#define CALL_STUB_REACH 256ULL

#define STUB_MAX_PUSHES 8
/* Room for every vector register, which a collector's barrier may save. */
#define SEARCH_STEPS 192

WALK_INLINE void hotspot_forget_registers(struct walk *walk) {
}

/* Where the interpreter's entry and the adapters keep the caller's sp. */
WALK_INLINE __u64 hotspot_sender_register(const struct walk *walk) {
    __u64 number = hotspot_of(walk)->layout.sender_register;
    return number <= UNWIND_LR ? walk->position.registers[number] : 0;
}

/* Returns through the frame record that ends at `top`, if that leads to a caller. */
WALK_INLINE bool hotspot_try_record(walk_ref ref, struct walk *walk, __u64 top, __u64 sp) {
    return hotspot_try_caller(ref, hotspot_return_address(ref, walk, top, -1), sp,
                              hotspot_stack_word(ref, top, -2));
}

WALK_FUNCTION int hotspot_try_code_record(walk_ref ref, __u64 top) {
    struct walk *walk = walk_get(ref);
    return walk && hotspot_in_code(walk, hotspot_return_address(ref, walk, top, -1)) &&
           hotspot_try_record(ref, walk, top, top);
}

/* Tries the records that end from `top` up to `end` for a caller in generated code. */
WALK_INLINE bool hotspot_search(walk_ref ref, __u64 top, __u64 end) {
    for (int i = 0; i < SEARCH_STEPS && top <= end; i++, top += FRAME_RECORD_SIZE)
        if (hotspot_try_code_record(ref, top))
            return true;
    return false;
}

/* The exit pops the record, and then takes the caller's sp from x20. Returns whether the pc is
 * within that, and the walk has moved on. */
WALK_FUNCTION int hotspot_leave_exit(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    __s64 pop = 0;
    while (traced_instruction(walk, pop) != TEXT_POP_RECORD)
        if (--pop < -EXIT_MAX_LENGTH || is_jump(traced_instruction(walk, pop)))
            return false;
    const __u64 *registers = walk->position.registers;
    __u64 sender_sp = registers[HOTSPOT_OPERANDS];
    for (__s64 at = pop + 1; at <= pop + EXIT_MAX_LENGTH; at++) {
        __u32 instruction = traced_instruction(walk, at);
        if (instruction == TEXT_MOVE_SCRATCH && at >= 0)
            sender_sp = registers[HOTSPOT_SCRATCH_2];
        if (instruction != TEXT_SP_FROM_OPERANDS && instruction != TEXT_SP_BELOW_OPERANDS)
            continue;
        if (pop == 0)
            return hotspot_try_record(ref, walk, hotspot_sp(walk) + FRAME_RECORD_SIZE, sender_sp);
        return hotspot_try_caller(ref, link_register(walk), at < 0 ? hotspot_sp(walk) : sender_sp,
                                  hotspot_fp(walk));
    }
    return false;
}

/* Within a method, x30 is the method's own return address or else leads into the interpreter. So
 * any other is that of an entry that has no frame yet. An entry from the interpreter cannot be told
 * in this way, and counts for its caller. */
WALK_INLINE bool hotspot_leave_entry(walk_ref ref, struct walk *walk) {
    __u64 pc = link_register(walk), fp = hotspot_fp(walk), sp = hotspot_sp(walk);
    __u64 sender_sp = hotspot_sender_register(walk);
    if (!is_just_above(sender_sp, sp))
        return false;
    if (!is_just_above(fp, sp) || pc != hotspot_return_address(ref, walk, fp, 1))
        return !hotspot_in_interpreter(walk, pc) && hotspot_try_caller(ref, pc, sender_sp, fp);
    /* The fixed part of the frame ends just below the bytecode's slot. It is linked before it has
     * the caller's sp. */
    return fp + (hotspot_of(walk)->layout.bytecode_slot - 1LL) * WORD_SIZE == sp &&
           sender_sp > fp && hotspot_try_record(ref, walk, fp + FRAME_RECORD_SIZE, sender_sp);
}

WALK_INLINE int unwind_interpreted(walk_ref ref, struct walk *walk) {
    __u64 sp = hotspot_sp(walk), fp = hotspot_fp(walk), bytecode = 0;
    if (walk->position.interrupted) {
        __u64 method = walk->position.registers[HOTSPOT_METHOD];
        bytecode = walk->position.registers[HOTSPOT_BYTECODE];
        hotspot_of(walk)->current = (struct hotspot_blob){.is_java = true};
        trace_frame(ref);
        if (hotspot_leave_exit(ref))
            return walk_push(walk, WORD_JAVA_STUB, HOTSPOT_STUB_INTERPRETER);
        if (hotspot_leave_entry(ref, walk))
            return hotspot_push_interpreted(ref, method, 0, 0);
    }
    /* A collector's barrier makes a frame of its own, below the method's. */
    if (!is_interpreted_frame(ref, walk, sp, fp)) {
        fp = is_just_above(fp, sp) ? hotspot_stack_word(ref, fp, 0) : 0;
        if (!is_interpreted_frame(ref, walk, sp, fp)) {
            WALK_TRY(walk_push(walk, WORD_JAVA_STUB, HOTSPOT_STUB_INTERPRETER));
            return WALK_RUNTIME_FRAME;
        }
    }
    if (!bytecode)
        bytecode = hotspot_stack_word(ref, fp, hotspot_of(walk)->layout.bytecode_slot);
    WALK_TRY(hotspot_push_interpreted(ref, hotspot_stack_word(ref, fp, INTERPRETER_METHOD), fp,
                                      bytecode));
    /* An interpreted caller needs no sp, and the one that it had may lie below this frame. */
    hotspot_of(walk)->exact_sp =
        hotspot_in_interpreter(walk, hotspot_return_address(ref, walk, fp, 1))
            ? fp + FRAME_RECORD_SIZE
            : hotspot_stack_word(ref, fp, INTERPRETER_SENDER_SP);
    return hotspot_return(ref, walk, fp, hotspot_of(walk)->exact_sp);
}

/* For a compiled frame whose sp no Java frame has given. Fills the trace, and makes it say where
 * the record is even where the instructions do not. */
WALK_INLINE void hotspot_trace_method(walk_ref ref, struct walk *walk) {
    const struct hotspot_blob *blob = &hotspot_of(walk)->current;
    struct frame_trace *trace = frame_trace_of(walk);
    int place = trace_frame(ref);
    if (!walk->position.interrupted && place == RECORD_IN_REGISTERS)
        place = RECORD_UNSEEN;
    if (place != RECORD_UNSEEN)
        return;
    bool has_frame = blob->frame_size > 0 &&
                     (!walk->position.interrupted ||
                      (walk->position.pc >= blob->frame_complete && !trace->reaches_return));
    trace->place = has_frame ? RECORD_ON_STACK : RECORD_IN_REGISTERS;
    trace->top = has_frame ? trace->pushed + (__s64)blob->frame_size : 0;
}

WALK_INLINE bool hotspot_leave_doubtful_method(walk_ref ref, struct walk *walk) {
    const struct frame_trace *trace = frame_trace_of(walk);
    __u64 sp = hotspot_sp(walk), top = sp + trace->top;
    if (trace->place == RECORD_ON_STACK) {
        if (hotspot_try_code_record(ref, top))
            return true;
        top = sp;
    }
    /* Without a frame, as in the stub by which a return stops for a safepoint, x30 leads away. */
    const struct hotspot_blob *blob = &hotspot_of(walk)->current;
    __u64 pc = link_register(walk);
    if (walk->position.interrupted &&
        (trace->place == RECORD_IN_REGISTERS || pc - blob->start >= blob->end - blob->start) &&
        hotspot_try_caller(ref, pc, top, hotspot_fp(walk)))
        return true;
    return blob->frame_size > 0 && hotspot_search(ref, sp + blob->frame_size, ~0ULL);
}

WALK_INLINE int unwind_compiled(walk_ref ref, struct walk *walk) {
    const struct hotspot_blob *blob = &hotspot_of(walk)->current;
    __u64 sp = hotspot_sp(walk), pc = walk->position.pc, top = sp + blob->frame_size;
    bool exact = has_exact_sp(walk);
    if (hotspot_is_deopt_handler(blob, pc))
        WALK_TRY(walk_read_stack(ref, sp + blob->original_pc_at, &pc));
    if (!exact)
        hotspot_trace_method(ref, walk);
    bool in_body = (exact || frame_trace_of(walk)->place == RECORD_ON_STACK) &&
                   pc >= blob->frame_complete && pc < blob->end;
    WALK_TRY(hotspot_push_compiled(ref, walk, in_body ? pc - blob->code : 0));

    if (exact && in_body && pc == walk->position.pc)
        remember_call_site(ref, walk);
    if (exact || !hotspot_leave_doubtful_method(ref, walk))
        WALK_TRY(in_body ? hotspot_return(ref, walk, top - FRAME_RECORD_SIZE, top)
                         : WALK_RUNTIME_FRAME);
    hotspot_note_caller(walk);
    return WALK_GO_ON;
}

/* For a stub's return address, with an sp that may be too low: the stub may have pushed something,
 * or its caller some arguments. */
WALK_FUNCTION int hotspot_try_stub_caller(walk_ref ref, __u64 pc, __u64 sp, __u64 fp) {
    struct walk *walk = walk_get(ref);
    if (!walk || !(hotspot_in_code(walk, pc) || hotspot_in_library(walk, pc)))
        return false;
    if (hotspot_try_caller(ref, pc, sp, fp))
        return true;
    for (int pushes = 1; pushes <= STUB_MAX_PUSHES; pushes++)
        if (hotspot_try_caller(ref, pc, sp += FRAME_RECORD_SIZE, fp)) {
            hotspot_of(walk)->exact_sp = sp;
            return true;
        }
    return false;
}

WALK_INLINE bool hotspot_try_stub_record(walk_ref ref, struct walk *walk, __u64 top) {
    return hotspot_try_stub_caller(ref, hotspot_return_address(ref, walk, top, -1), top,
                                   hotspot_stack_word(ref, top, -2));
}

/* In a stub without a frame, x29 is data, or belongs to an interpreted frame or the call stub
 * further out. Those frames are told by their least size. */
WALK_INLINE bool may_have_own_frame(walk_ref ref, const struct walk *walk) {
    __u64 sp = hotspot_sp(walk), fp = hotspot_fp(walk);
    const struct hotspot_layout *layout = &hotspot_of(walk)->layout;
    if (!is_just_above(fp, sp))
        return false;
    if (!hotspot_in_code(walk, hotspot_return_address(ref, walk, fp, 1)))
        return fp - sp < CALL_STUB_FRAME_SIZE ||
               walk->position.pc - layout->call_stub_return + CALL_STUB_REACH < 2 * CALL_STUB_REACH;
    return fp - sp < (__u64)-layout->bytecode_slot * WORD_SIZE ||
           !is_interpreted_frame(ref, walk, sp, fp);
}

/* The stub that finds an exception's handler pops its record into x29 and x3, and soon jumps. */
WALK_FUNCTION int hotspot_has_popped_thrower(walk_ref ref) {
    const struct walk *walk = walk_get(ref);
    for (int at = -1; walk && at >= -THROW_MAX_LENGTH; at--)
        if (traced_instruction(walk, at) == TEXT_POP_THROWER)
            return true;
    return false;
}

WALK_INLINE bool hotspot_leave_interrupted_stub(walk_ref ref, struct walk *walk, bool has_fp) {
    const struct hotspot_blob *blob = &hotspot_of(walk)->current;
    const struct frame_trace *trace = frame_trace_of(walk);
    __u64 sp = hotspot_sp(walk), fp = hotspot_fp(walk), pc = link_register(walk);
    int place = trace_frame(ref);
    if (place == RECORD_ON_STACK)
        return hotspot_try_stub_record(ref, walk, sp + trace->top);
    if (place == RECORD_IN_REGISTERS)
        return hotspot_try_stub_caller(ref, pc, sp + trace->top, fp);
    if (hotspot_has_popped_thrower(ref))
        return hotspot_try_stub_caller(
            ref, walk_strip(walk, walk->position.registers[HOTSPOT_THROWING_PC]), sp, fp);
    /* After a call of its own, or within one, x30 leads back into the stub's blob. */
    if (pc - blob->start < blob->end - blob->start ||
        (has_fp && pc == hotspot_return_address(ref, walk, fp, 1)))
        return false;
    return hotspot_try_stub_caller(ref, pc, sp + trace->pushed, fp);
}

/* It is built like a C function with a frame pointer, and its caller is one. */
WALK_INLINE int hotspot_leave_upcall(walk_ref ref, struct walk *walk) {
    if (walk->position.interrupted && trace_frame(ref) != RECORD_UNSEEN &&
        is_outside_frame(frame_trace_of(walk))) {
        walk_return(walk, link_register(walk), hotspot_sp(walk) + frame_trace_of(walk)->top,
                    hotspot_fp(walk));
        return WALK_GO_ON;
    }
    return follow_frame_pointer(ref, walk, WALK_RUNTIME_FRAME);
}

WALK_INLINE int unwind_stub(walk_ref ref, struct walk *walk) {
    const struct hotspot_blob *blob = &hotspot_of(walk)->current;
    __u64 sp = hotspot_sp(walk), fp = hotspot_fp(walk);
    WALK_TRY(hotspot_push_stub(ref, walk));
    if (blob->is_upcall)
        return hotspot_leave_upcall(ref, walk);

    bool has_fp = may_have_own_frame(ref, walk);
    if (walk->position.interrupted && hotspot_leave_interrupted_stub(ref, walk, has_fp))
        return WALK_GO_ON;
    /* A frame that is only partly built has its record lower than its size says. These are not
     * tested for a call, as the stub for a safepoint returns to a poll. */
    __u64 top = sp + blob->frame_size;
    bool is_within = has_fp && fp + FRAME_RECORD_SIZE <= top;
    if (is_within)
        top = fp + FRAME_RECORD_SIZE;
    if (blob->frame_size > 0 && (is_within || !walk->position.interrupted) &&
        hotspot_return(ref, walk, top - FRAME_RECORD_SIZE, top) == WALK_GO_ON)
        return WALK_GO_ON;
    if (blob->frame_size > 0 && hotspot_try_code_record(ref, top))
        return WALK_GO_ON;
    if (has_fp && hotspot_try_stub_record(ref, walk, fp + FRAME_RECORD_SIZE))
        return WALK_GO_ON;
    return hotspot_search(ref, sp + FRAME_RECORD_SIZE, is_just_above(fp, sp) ? fp : ~0ULL)
               ? WALK_GO_ON
               : WALK_RUNTIME_FRAME;
}
