/* The steps out of V8's builtins and its interrupted code on x86-64. */
#pragma once

#include "runtimes/v8/walk_identify.h"

/* Compiled code starts at V8_CODE_ALIGNMENT, with a few checks and then the prologue:
 * push rbp; mov rbp, rsp; push rsi; push rdi; push rax. The closure is in rdi until then. */
#define V8_PROLOGUE 0x505756e5894855ULL
#define V8_PROLOGUE_SIZE 7
#define V8_PROLOGUE_SETS_FP_AT 1
#define V8_SET_FP 0xe58948U /* its second instruction */

/* It ends with mov rsp, rbp; pop rbp. Then it returns at once, or after it has compared the number
 * of its arguments. The instructions at which the stack is still as it was lie this far on. */
#define V8_EPILOGUE 0x5de58b48U
#define V8_EPILOGUE_PLACES (1 << 0 | 1 << 4 | 1 << 6 | 1 << 9 | 1 << 10 | 1 << 13)
#define V8_EPILOGUE_MAX_SIZE 20
#define V8_COMPARE 0x8348 /* with the lowest bit, which chooses the register, cleared */
#define V8_POP_RBP 0x5d

/* Returns to the address at `at`, from code that has left the frame pointer alone. */
WALK_FUNCTION int v8_return_without_frame(walk_ref ref, __u64 at) {
    struct walk *walk = walk_get(ref);
    __u64 pc = 0;
    if (!walk)
        return WALK_UNREADABLE_STACK;
    WALK_TRY(walk_read_stack(ref, at, &pc));
    walk_return(walk, pc, at + WORD_SIZE, walk->position.registers[UNWIND_RBP]);
    return WALK_GO_ON;
}

/* Where the prologue starts in the aligned block that holds `pc`, or -1. */
WALK_FUNCTION int v8_find_prologue(walk_ref ref, __u64 pc) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return -1;
    __u8 *bytes = v8_of(walk)->bytes;
    if (!walk_read_memory(ref, pc & -(__u64)V8_CODE_ALIGNMENT, bytes, V8_CODE_ALIGNMENT))
        return -1;
    for (int at = 0; at <= V8_CODE_ALIGNMENT - V8_PROLOGUE_SIZE; at++)
        if (walk_load_word(bytes + at) << 8 == V8_PROLOGUE << 8)
            return at;
    return -1;
}

enum v8_exit {
    V8_NOT_LEAVING,
    V8_POPS_FRAME,
    V8_POPPED_FRAME,
};

WALK_FUNCTION int v8_find_exit(walk_ref ref, __u64 pc) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return V8_NOT_LEAVING;
    __u8 *bytes = v8_of(walk)->bytes;
    if (!walk_read_memory(ref, pc - V8_EPILOGUE_MAX_SIZE, bytes, V8_EPILOGUE_MAX_SIZE + 2))
        return V8_NOT_LEAVING;
    if (bytes[V8_EPILOGUE_MAX_SIZE] == V8_POP_RBP)
        return V8_POPS_FRAME;
    for (int place = 0; V8_EPILOGUE_PLACES >> place; place++) {
        __u64 word = walk_load_word(bytes + V8_EPILOGUE_MAX_SIZE - place - sizeof(__u32));
        if ((V8_EPILOGUE_PLACES >> place & 1) && (__u32)word == V8_EPILOGUE &&
            (place == 0 || (word >> 32 & 0xfffe) == V8_COMPARE))
            return V8_POPPED_FRAME;
    }
    return V8_NOT_LEAVING;
}

WALK_FUNCTION int v8_step_interrupted_generated(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_UNREADABLE_STACK;
    const __u64 *registers = walk->position.registers;
    __u64 pc = walk->position.pc, sp = registers[UNWIND_RSP];
    int prologue = v8_find_prologue(ref, pc);
    int progress = (int)(pc % V8_CODE_ALIGNMENT) - prologue;
    if (prologue >= 0 && progress < V8_PROLOGUE_SIZE) {
        v8_identify_closure(ref, registers[UNWIND_RDI]);
        WALK_TRY(v8_push_generated(ref, walk));
        if (progress > V8_PROLOGUE_SETS_FP_AT)
            return v8_leave_frame(ref);
        return v8_return_without_frame(ref, progress > 0 ? sp + WORD_SIZE : sp);
    }

    /* A frame that was just popped is still there, below the stack pointer. */
    int exit = v8_find_exit(ref, pc);
    if (exit == V8_POPPED_FRAME) {
        WALK_TRY(v8_identify_frame(ref, sp - WORD_SIZE));
        WALK_TRY(v8_push_generated(ref, walk));
        return v8_return_without_frame(ref, sp);
    }
    v8_of(walk)->found = (struct v8_identity){.kind = V8_STUB};
    if (exit == V8_POPS_FRAME || v8_has_slots(walk))
        WALK_TRY(v8_identify_frame(ref, registers[UNWIND_RBP]));
    WALK_TRY(v8_push_generated(ref, walk));
    return v8_leave_frame(ref);
}

/* Whether the stack's word at `at` is an address in V8's code. This overwrites `code`. */
WALK_FUNCTION int v8_is_return_address(walk_ref ref, __u64 at) {
    struct walk *walk = walk_get(ref);
    __u64 pc = 0;
    return walk && walk_read_stack(ref, at, &pc) == WALK_GO_ON &&
           walk_find_code(ref, pc - 1) == WALK_GO_ON && code_is_for_stepper(walk->code.kind);
}

/* Where an interrupted builtin without a frame has its return address, in words above the stack
 * pointer, or -1. A function's frame is never a builtin's, so that tells where no rule does. */
WALK_FUNCTION int v8_find_builtin_caller(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return -1;
    struct unwind_row row = walk->code.row;
    __u64 sp = walk->position.registers[UNWIND_RSP];
    __u32 next = 0;
    int depth = -1;
    if (walk_read_memory(ref, walk->position.pc, &next, sizeof(next)) && next << 8 == V8_SET_FP
                                                                                          << 8)
        depth = 1;
    else if (row.kind == UNWIND_OFFSET && row.base == UNWIND_RSP &&
             row.rbp_slot == UNWIND_SLOT_UNCHANGED)
        depth = (int)row.offset - 1;
    else if (v8_of(walk)->found.kind == V8_FUNCTION)
        depth = 0;
    return depth >= 0 && v8_is_return_address(ref, sp + (__u64)depth * WORD_SIZE) ? depth : -1;
}

/* A builtin is a native frame, unless it stands in a function's frame and so interprets that. */
WALK_FUNCTION int v8_step_builtin(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_UNREADABLE_STACK;
    struct v8_identity *found = &v8_of(walk)->found;
    __u64 fp = walk->position.registers[UNWIND_RBP], bytecode = 0;
    found->kind = V8_STUB;
    if (v8_has_slots(walk) && v8_identify_frame(ref, fp) != WALK_GO_ON)
        found->kind = V8_STUB;
    int depth = walk->position.interrupted ? v8_find_builtin_caller(ref) : -1;
    if (depth < 0 && found->kind <= V8_FUNCTION) {
        WALK_TRY(walk_read_stack(ref, fp + V8_FRAME_BYTECODE_AT, &bytecode));
        WALK_TRY(v8_push_found(ref, WORD_V8_INTERPRETED, bytecode));
        return v8_leave_frame(ref);
    }
    WALK_TRY(walk_push(walk, WORD_NATIVE, walk_address(walk)));
    if (depth < 0)
        return v8_leave_frame(ref);
    return v8_return_without_frame(ref,
                                   walk->position.registers[UNWIND_RSP] + (__u64)depth * WORD_SIZE);
}
