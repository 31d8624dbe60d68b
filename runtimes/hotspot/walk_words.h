/* Makes the words of Java frames.
 *
 * Frames are named later, when their code may be gone and other code in its place. So each word
 * comes with a detail that no successor shares: a compile id, or a Method's fingerprint. */
#pragma once

#include "runtimes/hotspot/walk_caller.h"

#define MEMO_ADDRESS_BITS 48
#define MEMO_ADDRESS_MASK ((1ULL << MEMO_ADDRESS_BITS) - 1)
#define METHOD_MEMO_MARK (1ULL << 63) /* no pc has it */
#define METHOD_MEMO_LIFE_BITS 30      /* about a second */

WALK_INLINE __u64 hotspot_read_word(void *ref, __u64 address) {
    __u64 word = 0;
    return walk_read_memory(*(walk_ref *)ref, address, &word, sizeof(word)) ? word : 0;
}

/* A Method gives way to another only after a collection. Not every collector counts those, so a
 * fingerprint is reused only briefly, and while the frame has the same class object. Returns 0 if
 * there is no telling. */
WALK_INLINE __u64 hotspot_method_era(walk_ref ref, struct walk *walk, __u64 mirror) {
    struct hotspot_walk *hotspot = hotspot_of(walk);
    if (!hotspot->collections)
        hotspot->collections = hotspot_count_collections(ref, walk);
    __u64 moment = walk->sample.header.time >> METHOD_MEMO_LIFE_BITS;
    return hotspot->collections ? hotspot_mix(hotspot_mix(mirror, hotspot->collections), moment)
                                : 0;
}

/* `fp` is the frame's, or 0 where that is not built yet. `bytecode` may be 0 too. */
WALK_FUNCTION int hotspot_push_interpreted(walk_ref ref, __u64 method, __u64 fp, __u64 bytecode) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_RUNTIME_FRAME;
    __u64 era =
        fp ? hotspot_method_era(ref, walk, hotspot_stack_word(ref, fp, INTERPRETER_MIRROR)) : 0;
    struct walk_memo memo;
    if (!era || !walk_recall(ref, method | METHOD_MEMO_MARK, &memo) || memo.second != era) {
        memo.first = hotspot_find_method(&hotspot_of(walk)->layout, hotspot_read_word, &ref, method)
                         .fingerprint;
        memo.second = era;
        if (!memo.first)
            return walk_push(walk, WORD_JAVA_STUB, HOTSPOT_STUB_INTERPRETER);
        walk_note_transient(ref, memo.first);
        walk_remember(ref, method | METHOD_MEMO_MARK, memo);
    }
    WALK_TRY(walk_push(walk, WORD_JAVA_INTERPRETED, method));
    WALK_TRY(walk_push(walk, WORD_DETAIL, memo.first));
    return walk_push(walk, WORD_DETAIL, bytecode);
}

WALK_INLINE __u64 compiled_detail(const struct hotspot_blob *blob, __u64 offset) {
    return (__u64)blob->compile_id << HOTSPOT_OFFSET_BITS | (offset & HOTSPOT_OFFSET_MASK);
}

WALK_INLINE int hotspot_push_compiled(walk_ref ref, struct walk *walk, __u64 offset) {
    const struct hotspot_blob *blob = &hotspot_of(walk)->current;
    walk_note_transient(ref, blob->compile_id);
    WALK_TRY(walk_push(walk, WORD_JAVA_COMPILED, blob->start));
    return walk_push(walk, WORD_DETAIL, compiled_detail(blob, offset));
}

WALK_INLINE int hotspot_push_stub(walk_ref ref, struct walk *walk) {
    const struct hotspot_blob *blob = &hotspot_of(walk)->current;
    walk_note_transient(ref, blob->name);
    WALK_TRY(walk_push(walk, WORD_JAVA_STUB, blob->name));
    return walk_push(walk, WORD_DETAIL, walk_address(walk));
}

/* A call site's memo: the frame's size in words above its blob's address, and then its detail. */
WALK_INLINE void remember_call_site(walk_ref ref, const struct walk *walk) {
    const struct hotspot_blob *blob = &hotspot_of(walk)->current;
    __u64 words = blob->frame_size / WORD_SIZE, pc = walk->position.pc;
    if (words >> (64 - MEMO_ADDRESS_BITS) == 0 && blob->start >> MEMO_ADDRESS_BITS == 0)
        walk_remember(ref, pc,
                      (struct walk_memo){words << MEMO_ADDRESS_BITS | blob->start,
                                         compiled_detail(blob, pc - blob->code)});
}

/* Whether an earlier walk left a memo of this call site, and that compilation is still in place. */
WALK_INLINE bool recall_call_site(walk_ref ref, struct walk *walk, struct walk_memo *ret) {
    return walk->position.depth < USER_MAX_FRAMES && walk_recall(ref, walk->position.pc, ret) &&
           hotspot_holds_compilation(ref, hotspot_of(walk), ret->first & MEMO_ADDRESS_MASK,
                                     ret->second >> HOTSPOT_OFFSET_BITS);
}

WALK_INLINE __u64 call_site_frame_size(const struct walk_memo *memo) {
    return (memo->first >> MEMO_ADDRESS_BITS) * WORD_SIZE;
}

WALK_INLINE void push_call_site(struct walk *walk, const struct walk_memo *memo) {
    walk_push(walk, WORD_JAVA_COMPILED, memo->first & MEMO_ADDRESS_MASK);
    walk_push(walk, WORD_DETAIL, memo->second);
}
