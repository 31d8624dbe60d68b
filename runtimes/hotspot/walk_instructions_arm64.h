/* What HotSpot's code on arm64 has in its own places, and how it calls. */
#pragma once

#include "runtimes/frame_record_arm64.h"
#include "runtimes/hotspot/walk_code.h"

/* In an interpreted frame, in words from the frame pointer. */
#define INTERPRETER_MIRROR (-6) /* from JDK 9 on */
#define INTERPRETER_LOCALS (-8)
/* An interpreted caller's sp leaves room for all its operands, and its callee's frame starts within
 * what is unused of that. So the two overlap by up to this many bytes. */
#define INTERPRETER_OVERLAP (512 << 10)

/* A return address may come from x30, and then says nothing of where its frame is. */
#define RETURN_ADDRESS_PLACES_CALLER false
/* A call that cannot reach its target goes by way of a jump at the end of the caller's blob. */
#define CALLS_USE_TRAMPOLINES true

/* Reads the instruction before `pc`. */
WALK_INLINE bool hotspot_read_text(walk_ref ref, struct walk *walk, __u64 pc) {
    return walk_read_memory(ref, pc - TEXT_SIZE, hotspot_of(walk)->text, TEXT_SIZE);
}

/* The target of the call that returns to `pc`, or CALL_INDIRECT, or CALL_NONE. */
WALK_INLINE __u64 hotspot_call_target(const struct walk *walk, __u64 pc) {
    __u32 call = walk_load_word(hotspot_of(walk)->text);
    if (is_direct_call(call))
        return pc + (signed_field(call, 0, 26) - 1) * TEXT_SIZE;
    return is_call_by_register(call) ? CALL_INDIRECT : CALL_NONE;
}
