/* The few x86-64 instructions that tell how far HotSpot's code has built or torn down its frame.
 * Bytes are compared as little-endian words, so constants read from right to left. */
#pragma once

#include "arch/x86_64/step.h"
#include "runtimes/hotspot/walk_code.h"

/* `text` holds this many bytes before the pc, and the rest from it on. */
#define TEXT_BEFORE 16

/* How a stub takes the return address of a call that threw. */
#define POP_RDX 0x5a

/* In an interpreted frame, in words from rbp. */
#define INTERPRETER_MIRROR (-4) /* from JDK 9 on */
#define INTERPRETER_LOCALS (-7)
#define INTERPRETER_OVERLAP 0 /* of a frame and its caller's, in bytes */

/* A return address is on the stack, just below its frame. */
#define RETURN_ADDRESS_PLACES_CALLER true
#define CALLS_USE_TRAMPOLINES false

WALK_INLINE bool hotspot_read_text(walk_ref ref, struct walk *walk, __u64 pc) {
    return walk_read_memory(ref, pc - TEXT_BEFORE, hotspot_of(walk)->text,
                            sizeof(hotspot_of(walk)->text));
}

/* The `size` bytes, at most 4, that lie `at` from the pc. */
WALK_INLINE __u32 text_at(const struct walk *walk, int at, int size) {
    return walk_load_word(hotspot_of(walk)->text + TEXT_BEFORE + at) & ((1ULL << 8 * size) - 1);
}

/* The target of the call that returns to `pc`, or CALL_INDIRECT, or CALL_NONE. */
WALK_INLINE __u64 hotspot_call_target(const struct walk *walk, __u64 pc) {
    if (text_at(walk, -5, 1) == 0xe8) /* call rel32 */
        return pc + (__s32)text_at(walk, -4, 4);
    if (text_at(walk, -3, 3) == 0xd2ff41 && text_at(walk, -13, 2) == 0xba49) /* call r10 = imm64 */
        return walk_load_word(hotspot_of(walk)->text + TEXT_BEFORE - 11);
    if ((text_at(walk, -2, 2) & 0x38ff) == 0x10ff || /* call reg, call [reg] */
        (text_at(walk, -3, 2) & 0xf8ff) == 0x50ff || /* call [reg + disp8] */
        (text_at(walk, -6, 2) & 0x38ff) == 0x10ff)   /* call [reg + disp32] */
        return CALL_INDIRECT;
    return CALL_NONE;
}

/* The steps from the entry are: touch the stack, push rbp, copy rsp to it, lower rsp. Or in a small
 * frame: lower rsp, store rbp. Returns how many bytes lie above sp and below the return address. */
WALK_INLINE __u64 hotspot_prologue_depth(const struct walk *walk, __u64 full) {
    __u32 opcode = text_at(walk, 0, 3);
    if (walk->position.pc <= hotspot_of(walk)->current.entry || text_at(walk, 0, 1) == 0x55 ||
        opcode == 0x248489)
        return 0;
    if (opcode == 0xec8b48 || opcode == 0xe58948)
        return WORD_SIZE;
    if (opcode == 0xec8348 || opcode == 0xec8148)
        return full == (opcode == 0xec8348 ? text_at(walk, 3, 1) : text_at(walk, 3, 4)) ? 0
                                                                                        : WORD_SIZE;
    return full;
}

/* mov [rsp + disp], rbp */
WALK_INLINE bool hotspot_stores_rbp(const struct walk *walk) {
    return text_at(walk, 0, 4) == 0x246c8948 || text_at(walk, 0, 4) == 0x24ac8948;
}

/* After `pop rbp` or `leave` comes a poll for safepoints, in one of its forms, and then `ret`. */
WALK_INLINE bool hotspot_frame_is_gone(const struct walk *walk) {
    const __u32 ret = 0xc3, test_r10_ret = 0xc3028541;
    __u32 opcode = text_at(walk, 0, 3), pair = text_at(walk, 0, 2), before = text_at(walk, -1, 1);

    if (text_at(walk, 0, 1) == ret || text_at(walk, 0, 1) == POP_RDX ||
        text_at(walk, 0, 4) == test_r10_ret)
        return true;
    if (pair == 0x870f || pair == 0x850f || pair == 0x0585) /* ja, jne, test [rip + disp], eax */
        return text_at(walk, 6, 1) == ret;
    if (before != 0x5d && before != 0xc9)
        return false;
    return opcode == 0xa73b49 || opcode == 0x673b49 || /* cmp rsp, [r15 + disp] */
           opcode == 0x7f8149 || opcode == 0x7f8349 || /* cmp [r15 + disp], 0 */
           opcode == 0x578b4d || opcode == 0x978b4d || /* mov r10, [r15 + disp] */
           pair == 0xba49 ||                           /* mov r10, imm64 */
           text_at(walk, 0, 1) == 0xe9;                /* jmp, to pass an exception on */
}

/* The bytes between sp and the return address in the interrupted code, if that is a compiled
 * method or a stub built like one. */
WALK_INLINE __u64 hotspot_frame_depth(const struct walk *walk) {
    const struct hotspot_blob *blob = &hotspot_of(walk)->current;
    if (blob->frame_size == 0)
        return 0;
    if (walk->position.pc < blob->frame_complete)
        return hotspot_prologue_depth(walk, blob->frame_size - WORD_SIZE);
    if (text_at(walk, 0, 1) == 0x5d) /* pop rbp */
        return WORD_SIZE;
    return hotspot_frame_is_gone(walk) ? 0 : blob->frame_size - WORD_SIZE;
}
