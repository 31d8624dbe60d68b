/* The words that a walk makes of V8's frames. Each has two details.
 *
 * V8 moves and frees its objects at any time, and closures within milliseconds. So the walk goes on
 * from the closure to its SharedFunctionInfo, which seldom moves, and sends that address with a
 * fingerprint of the names. The daemon reads the names soon after it first meets the pair, and
 * believes them only if they have that fingerprint. */
#pragma once

#include "runtimes/registry_ids.h"
#include "runtimes/v8/cpu.h"
#include "walk/walk.h"

#define WORD_V8_GENERATED WORD_TYPE(RUNTIME_V8, 0)   /* an address in generated code */
#define WORD_V8_INTERPRETED WORD_TYPE(RUNTIME_V8, 1) /* the frame's bytecode */

/* The first detail is an object, above the check of the block of code that the address is in. */
#define V8_CHECK_BITS (63 - V8_ADDRESS_BITS)
#define V8_CHECK_MASK ((1ULL << V8_CHECK_BITS) - 1)
#define V8_BLOCK_SIZE 32

/* The second is the object's fingerprint, below these. */
#define V8_FINGERPRINT_BITS 56
#define V8_FINGERPRINT_MASK ((1ULL << V8_FINGERPRINT_BITS) - 1)
#define V8_KIND_MASK 7
#define V8_WALKED_LATE (1ULL << 59)

enum v8_frame_kind {
    V8_UNREADABLE,
    V8_FUNCTION, /* the object is a SharedFunctionInfo */
    V8_REGEXP,   /* the object is its pattern, or 0 */
    V8_WASM,
    V8_STUB, /* also a builtin that JavaScript can call */
};

static inline __u64 v8_first_detail(__u64 object, __u64 check) {
    return object >> 3 << V8_CHECK_BITS | check;
}

static inline __u64 v8_object_of(__u64 first_detail) {
    return first_detail >> V8_CHECK_BITS << 3 | 1;
}

WALK_INLINE __u64 v8_block_check(const __u8 *block) {
    __u64 hash = 0;
    for (int at = 0; at < V8_BLOCK_SIZE; at += sizeof(__u64))
        hash = capture_mix(hash, walk_load_word(block + at));
    return hash & V8_CHECK_MASK;
}
