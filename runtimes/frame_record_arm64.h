/* Where generated code has its frame record: the pair of its caller's x29 and its return address.
 *
 * A call leaves that pair in x29 and x30. Code stores it somewhere in its prologue, if at all, and
 * loads it again before it returns. No rules say where, but instructions are all of one size, so
 * those around the pc can be read in both directions. They are followed only as far as control
 * falls straight through them, since every way to an instruction leaves the frame in one state. */
#pragma once

#include "arch/step.h"

#define TEXT_SIZE 4 /* of an instruction */
#define FRAME_RECORD_SIZE 16

/* In instructions. The longest way is from HotSpot's store of the pair to the end of the barrier
 * at a method's entry. */
#define TRACE_BEHIND 20
#define TRACE_AHEAD 12
#define TRACE_LENGTH (TRACE_BEHIND + TRACE_AHEAD)

enum record_place {
    RECORD_UNSEEN, /* the pc is far from both ends of its code, or that code has no frame */
    RECORD_IN_REGISTERS,
    RECORD_ON_STACK,
};

struct frame_trace {
    __u32 text[TRACE_LENGTH];
    __u32 place;
    __u32 is_entering; /* the store was seen, and no call since; else the load was */
    __u32 has_set_fp;  /* x29 was pointed at the stored pair */
    __u32 has_called;
    __u32 reaches_return; /* without a load of the pair */
    __s64 top;            /* where the pair ends, or will or did, above sp */
    __s64 moved;          /* sp at the instruction last looked at, above sp */
    __s64 pushed;         /* the most that sp was higher at an instruction behind */
};

_Static_assert(sizeof(struct frame_trace) <= CAPTURE_STATE_SIZE, "the trace must fit");

/* A capture is over before the native walk begins, so its state is free. */
WALK_INLINE struct frame_trace *frame_trace_of(const struct walk *walk) {
    return (struct frame_trace *)walk->capture.state;
}

/* The instruction that lies `at` of them from the pc of the last trace. */
WALK_INLINE __u32 traced_instruction(const struct walk *walk, __s64 at) {
    __u64 index = TRACE_BEHIND + at;
    /* Hides what is known of `index`, so that the compiler keeps the mask for the verifier. */
    __asm__ volatile("" : "+r"(index));
    return frame_trace_of(walk)->text[index % TRACE_LENGTH];
}

/* Meaningful only in an interrupted frame. */
WALK_INLINE __u64 link_register(const struct walk *walk) {
    return walk_strip(walk, walk->position.registers[UNWIND_LR]);
}

WALK_INLINE __s64 signed_field(__u32 instruction, int lowest, int width) {
    return (__s64)((__u64)instruction << (64 - lowest - width)) >> (64 - width);
}

WALK_INLINE bool is_call_by_register(__u32 instruction) {
    return (instruction & 0xfffffc1f) == 0xd63f0000; /* blr */
}

WALK_INLINE bool is_direct_call(__u32 instruction) {
    return instruction >> 26 == 0x25; /* bl */
}

WALK_INLINE bool is_jump(__u32 instruction) {
    return instruction >> 26 == 0x05 ||                                      /* b */
           (instruction >> 25 == 0x6b && !is_call_by_register(instruction)); /* br, ret */
}

/* V8's code starts with a check that jumps away through x17 if it fails. */
#define TEXT_BR_X17 0xd61f0220

enum instruction_effect {
    EFFECT_NONE,
    EFFECT_ENDS_TRACE, /* control does not fall through it, or it sets sp from a register */
    EFFECT_CALLS,
    EFFECT_SETS_FP,
    EFFECT_STORES_RECORD,
    EFFECT_LOADS_RECORD,
};

WALK_FUNCTION int instruction_effect(__u32 instruction) {
    if ((instruction & 0xfe007fff) == 0xa8007bfd) /* stp or ldp x29, x30, [sp...] */
        return instruction >> 22 & 1 ? EFFECT_LOADS_RECORD : EFFECT_STORES_RECORD;
    if ((instruction & 0xff8003ff) == 0x910003fd) /* add x29, sp, #n */
        return EFFECT_SETS_FP;
    if (is_direct_call(instruction) || is_call_by_register(instruction))
        return EFFECT_CALLS;
    if (instruction == TEXT_BR_X17 || (instruction & 0xbf8003ff) == 0x910003ff)
        return EFFECT_NONE;
    bool traps = instruction >> 24 == 0xd4 || instruction >> 16 == 0; /* brk; udf */
    bool sets_sp = (instruction & 0xbf80001f) == 0x9100001f ||        /* add, sub sp, xn, #n */
                   (instruction & 0xbfe0001f) == 0x8b20001f ||        /* add, sub sp, xn, xm */
                   (instruction & 0xff80001f) == 0x9200001f ||        /* and sp, xn, #n */
                   (instruction & 0xbe8003e0) == 0x0c8003e0;          /* st1, ld1 [sp], xm */
    return is_jump(instruction) || traps || sets_sp ? EFFECT_ENDS_TRACE : EFFECT_NONE;
}

/* The constant that it adds to sp. */
WALK_FUNCTION int instruction_sp_change(__u32 instruction) {
    if ((instruction & 0xbf8003ff) == 0x910003ff) { /* add, sub sp, sp, #n */
        int amount = (int)(instruction >> 10 & 0xfff) << (instruction >> 22 & 1) * 12;
        return instruction >> 30 & 1 ? -amount : amount;
    }
    if ((instruction & 0x3a8003e0) == 0x288003e0) { /* stp, ldp, writing sp back */
        __u32 size = instruction >> 30, is_vector = instruction >> 26 & 1;
        return (int)signed_field(instruction, 15, 7) * (4 << (size >> (is_vector ^ 1)));
    }
    if ((instruction & 0x3b2007e0) == 0x380007e0) /* str, ldr, likewise */
        return (int)signed_field(instruction, 12, 9);
    return 0;
}

/* Where the pair that it stores or loads ends, above sp as that was before. */
WALK_INLINE __s64 record_top(__u32 instruction) {
    bool adds_afterwards = (instruction >> 23 & 3) == 1;
    return FRAME_RECORD_SIZE + (adds_afterwards ? 0 : signed_field(instruction, 15, 7) * WORD_SIZE);
}

/* Both return whether the trace goes on. */
WALK_FUNCTION int trace_ahead(walk_ref ref, __s64 at) {
    const struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    struct frame_trace *trace = frame_trace_of(walk);
    __u32 instruction = traced_instruction(walk, at);
    int effect = instruction_effect(instruction);
    if (effect == EFFECT_STORES_RECORD || effect == EFFECT_LOADS_RECORD) {
        trace->is_entering = effect == EFFECT_STORES_RECORD;
        trace->place = trace->is_entering ? RECORD_IN_REGISTERS : RECORD_ON_STACK;
        trace->top = trace->moved + record_top(instruction);
    }
    trace->moved += instruction_sp_change(instruction);
    trace->reaches_return = instruction == TEXT_RET;
    return effect == EFFECT_NONE;
}

WALK_FUNCTION int trace_behind(walk_ref ref, __s64 at) {
    const struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    struct frame_trace *trace = frame_trace_of(walk);
    __u32 instruction = traced_instruction(walk, at);
    int effect = instruction_effect(instruction);
    if (effect == EFFECT_ENDS_TRACE || (effect == EFFECT_LOADS_RECORD && trace->has_called))
        return false;
    trace->moved -= instruction_sp_change(instruction);
    if (effect == EFFECT_STORES_RECORD || effect == EFFECT_LOADS_RECORD) {
        trace->is_entering = effect == EFFECT_STORES_RECORD && !trace->has_called;
        trace->place = effect == EFFECT_STORES_RECORD ? RECORD_ON_STACK : RECORD_IN_REGISTERS;
        trace->top = trace->moved + record_top(instruction);
        return false;
    }
    trace->has_called |= effect == EFFECT_CALLS;
    trace->has_set_fp |= effect == EFFECT_SETS_FP;
    if (trace->moved > trace->pushed)
        trace->pushed = trace->moved;
    return true;
}

/* Code may start with its mapping, and then what lies behind is left out. */
WALK_INLINE bool read_traced_text(walk_ref ref, struct frame_trace *trace, __u64 pc) {
    const __u32 behind = TRACE_BEHIND * TEXT_SIZE;
    return walk_read_memory(ref, pc - behind, trace->text, sizeof(trace->text)) ||
           walk_read_memory(ref, pc, trace->text + TRACE_BEHIND, sizeof(trace->text) - behind);
}

/* Fills the trace for the walk's position. Returns its enum record_place. */
WALK_FUNCTION int trace_frame(walk_ref ref) {
    const struct walk *walk = walk_get(ref);
    if (!walk)
        return RECORD_UNSEEN;
    struct frame_trace *trace = frame_trace_of(walk);
    *trace = (struct frame_trace){0};
    if (!read_traced_text(ref, trace, walk->position.pc))
        return RECORD_UNSEEN;
    for (__s64 at = 0; at < TRACE_AHEAD; at++)
        if (!trace_ahead(ref, at))
            break;
    if (trace->place != RECORD_UNSEEN)
        return (int)trace->place;
    trace->moved = 0;
    for (__s64 at = -1; at >= -TRACE_BEHIND; at--)
        if (!trace_behind(ref, at))
            break;
    return (int)trace->place;
}

/* For code that keeps a frame pointer: whether x29 and x30 are still, or again, its caller's. */
WALK_INLINE bool is_outside_frame(const struct frame_trace *trace) {
    return trace->place == RECORD_IN_REGISTERS || (trace->is_entering && !trace->has_set_fp);
}

/* Returns from code that has left x29 alone, and may have moved sp by any amount. */
WALK_INLINE void return_without_frame(struct walk *walk, __u64 pc) {
    walk_return(walk, pc, walk->position.registers[UNWIND_SP], walk->position.registers[UNWIND_FP]);
    walk->position.kept = KEPT_NO_SP;
}

/* Whether `pc` follows a call through a register. */
WALK_INLINE bool follows_call_by_register(walk_ref ref, __u64 pc) {
    __u32 instruction = 0;
    return walk_read_memory(ref, pc - TEXT_SIZE, &instruction, sizeof(instruction)) &&
           is_call_by_register(instruction);
}
