/* The steps out of V8's builtins and its interrupted code on arm64, where x30 may have
 * the return address. */
#pragma once

#include "runtimes/frame_record_arm64.h"
#include "runtimes/v8/walk_identify.h"

#define V8_CLOSURE_REGISTER 1
/* stp x1, x27, [sp...], which puts the closure and its context into the frame. */
#define V8_STORE_CLOSURE 0xa8006fe1
#define V8_STORE_CLOSURE_MASK 0xfe407fff

WALK_FUNCTION int v8_return_without_frame(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_UNREADABLE_STACK;
    return_without_frame(walk, link_register(walk));
    return WALK_GO_ON;
}

/* A prologue lowers sp first, and until this store the frame has some earlier call's closure. */
WALK_FUNCTION int v8_closure_is_unstored(walk_ref ref) {
    const struct walk *walk = walk_get(ref);
    if (!walk || !frame_trace_of(walk)->is_entering)
        return false;
    for (int at = 0; at < TRACE_AHEAD; at++)
        if ((traced_instruction(walk, at) & V8_STORE_CLOSURE_MASK) == V8_STORE_CLOSURE)
            return true;
    return false;
}

WALK_FUNCTION int v8_step_interrupted_generated(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_UNREADABLE_STACK;
    const __u64 *registers = walk->position.registers;
    const struct frame_trace *trace = frame_trace_of(walk);
    struct v8_identity *found = &v8_of(walk)->found;
    int place = trace_frame(ref);
    bool is_outside = is_outside_frame(trace);
    *found = (struct v8_identity){.kind = V8_STUB};
    if (v8_closure_is_unstored(ref)) {
        v8_identify_closure(ref, registers[V8_CLOSURE_REGISTER]);
    } else if (place != RECORD_UNSEEN && !trace->is_entering && !trace->has_called) {
        /* A frame that is being popped is still there, below the stack pointer. */
        if (v8_identify_frame(ref, registers[UNWIND_SP] + trace->top - FRAME_RECORD_SIZE) !=
                WALK_GO_ON ||
            found->kind == V8_UNREADABLE)
            *found = (struct v8_identity){.kind = V8_STUB};
    } else if (traced_instruction(walk, 0) == TEXT_RET) {
        is_outside = true;
    } else if (!is_outside && v8_has_slots(walk)) {
        WALK_TRY(v8_identify_frame(ref, registers[UNWIND_FP]));
    }
    WALK_TRY(v8_push_generated(ref, walk));
    return is_outside ? v8_return_without_frame(ref) : v8_leave_frame(ref);
}

/* A function's frame is never a builtin's own. So one that stands in it was called from there,
 * unless x30 is still the function's own return address. This overwrites `code`. */
WALK_FUNCTION int v8_is_called_by_function(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk || v8_of(walk)->found.kind != V8_FUNCTION)
        return false;
    __u64 pc = link_register(walk), own = 0;
    if (walk_find_code(ref, pc - 1) != WALK_GO_ON || !code_is_for_stepper(walk->code.kind))
        return false;
    /* Every interpreted call returns to the same builtin, as the handlers of bytecode do. */
    return walk->code.kind == CODE_RUNTIME ||
           (walk_read_stack(ref, walk->position.registers[UNWIND_FP] + WORD_SIZE, &own) ==
                WALK_GO_ON &&
            walk_strip(walk, own) != pc);
}

/* A builtin is a native frame, unless it stands in a function's frame and so interprets that. */
WALK_FUNCTION int v8_step_builtin(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_UNREADABLE_STACK;
    struct v8_identity *found = &v8_of(walk)->found;
    __u64 fp = walk->position.registers[UNWIND_FP], bytecode = 0;
    bool is_outside = false, has_slots = v8_has_slots(walk);
    if (walk->position.interrupted) {
        trace_frame(ref);
        is_outside = is_outside_frame(frame_trace_of(walk));
        has_slots = has_slots && !is_outside && !v8_closure_is_unstored(ref);
    }
    if (!has_slots || v8_identify_frame(ref, fp) != WALK_GO_ON)
        found->kind = V8_STUB;
    if (walk->position.interrupted && v8_is_called_by_function(ref))
        is_outside = true;
    if (!is_outside && found->kind <= V8_FUNCTION) {
        (void)walk_read_stack(ref, fp + V8_FRAME_BYTECODE_AT, &bytecode);
        WALK_TRY(v8_push_found(ref, WORD_V8_INTERPRETED, bytecode));
        return v8_leave_frame(ref);
    }
    WALK_TRY(walk_push(walk, WORD_NATIVE, walk_address(walk)));
    return is_outside ? v8_return_without_frame(ref) : v8_leave_frame(ref);
}
