/* The frames that a virtual thread has in the heap.
 *
 * When it yields, the VM freezes its frames: it copies them into a StackChunk. When it goes on,
 * only the innermost few come back, and the last of those returns to a barrier that fetches more.
 * Just above that frame is the thread's Continuation, whose `tail` starts a list of chunks.
 *
 * Frames lie in a chunk as on a stack, but with distances in words where they had addresses. All is
 * read as stack, so the daemon, whose view of the heap would be out of date, finds none of it. */
#pragma once

#include "runtimes/hotspot/walk_words.h"

/* The arguments of the last frame lie between it and the Continuation. */
#define FROZEN_SEARCH_STEPS 64
#define FROZEN_MAX_EMPTY_CHUNKS 4
#define COLOR_BITS 12

/* A field of up to 8 bytes, and what follows it within its word. */
WALK_INLINE __u64 frozen_field(walk_ref ref, __u64 address) {
    return hotspot_stack_word(ref, address & -(__u64)WORD_SIZE, 0) >> address % WORD_SIZE * 8;
}

WALK_INLINE __u64 frozen_reference(walk_ref ref, const struct hotspot_chunks *chunks,
                                   __u64 address) {
    __u64 value = frozen_field(ref, address);
    if (chunks->is_compressed)
        return (__u32)value
                   ? chunks->reference_base + ((__u64)(__u32)value << chunks->reference_shift % 32)
                   : 0;
    if (!chunks->is_colored)
        return value;
    /* Of four bits, ZGC sets the one after which the address starts. */
    __u64 color = value >> COLOR_BITS & 15;
    color &= -color;
    return value >> (COLOR_BITS + 1 + (color >> 1) - (color >> 3));
}

/* Moves to the innermost frame of `chunk`, or past it if it is empty. Returns WALK_GO_ON with the
 * walk's `chunk` set, WALK_WHOLE at the end of the list, or else why it cannot. */
WALK_FUNCTION int hotspot_enter_chunk(walk_ref ref, __u64 chunk) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_RUNTIME_FRAME;
    struct hotspot_walk *hotspot = hotspot_of(walk);
    const struct hotspot_chunks *chunks = &hotspot->layout.chunks;
    if (!chunk)
        return WALK_WHOLE;
    __u64 first = (__u32)frozen_field(ref, chunk + chunks->sp);
    __u64 end = (__u32)frozen_field(ref, chunk + chunks->bottom);
    if (first == 0 || first > end)
        return WALK_RUNTIME_FRAME;
    hotspot->chunk = chunk;
    hotspot->chunk_end = chunk + chunks->stack + end * WORD_SIZE;
    hotspot->exact_sp = chunk + chunks->stack + first * WORD_SIZE;
    if (first == end)
        return WALK_GO_ON;
    /* A chunk notes the pc of its first frame too, so this tells it from any other object. */
    __u64 pc = hotspot_return_address(ref, walk, hotspot->exact_sp, -1);
    if (!hotspot_in_code(walk, pc) || pc != frozen_field(ref, chunk + chunks->pc))
        return WALK_RUNTIME_FRAME;
    walk_return(walk, pc, hotspot->exact_sp, 0);
    return WALK_GO_ON;
}

/* As hotspot_enter_chunk(), for the reference at `address` and any empty chunks that come first. */
WALK_FUNCTION int hotspot_follow_chunks(walk_ref ref, __u64 address) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_RUNTIME_FRAME;
    const struct hotspot_walk *hotspot = hotspot_of(walk);
    for (int i = 0; i < FROZEN_MAX_EMPTY_CHUNKS; i++) {
        WALK_TRY(hotspot_enter_chunk(ref, frozen_reference(ref, &hotspot->layout.chunks, address)));
        if (hotspot->exact_sp != hotspot->chunk_end)
            return WALK_GO_ON;
        address = hotspot->chunk + hotspot->layout.chunks.parent;
    }
    return WALK_RUNTIME_FRAME;
}

/* At the barrier. The frame that entered the thread has a null parent, and then the Continuation.
 */
WALK_FUNCTION int hotspot_find_frozen(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_RUNTIME_FRAME;
    const struct hotspot_walk *hotspot = hotspot_of(walk);
    __u64 entry = hotspot_sp(walk);
    for (int i = 0; i < FROZEN_SEARCH_STEPS; i++, entry += WORD_SIZE) {
        if (hotspot_stack_word(ref, entry, 0) != 0 ||
            hotspot_follow_chunks(ref, hotspot_stack_word(ref, entry, 1) +
                                           hotspot->layout.chunks.tail) != WALK_GO_ON)
            continue;
        /* A freeze that is under way has copied the very frames that were just walked. */
        if (walk->position.pc == hotspot->first_pc || walk->position.pc == hotspot->yield_pc)
            break;
        return WALK_GO_ON;
    }
    WALK_TRY(walk_push(walk, WORD_JAVA_STUB, HOTSPOT_STUB_VIRTUAL_THREAD));
    return hotspot->yield_pc ? WALK_STACK_SWITCH : WALK_RUNTIME_FRAME;
}

/* These two push a frame. They give where its caller's return address ends, or 0 for the last. */
WALK_INLINE int leave_frozen_interpreted(walk_ref ref, struct walk *walk, __u64 *ret_sp) {
    struct hotspot_walk *hotspot = hotspot_of(walk);
    __u64 link = hotspot_sp(walk) - 2ULL * WORD_SIZE;
    __u64 fp = link + hotspot_stack_word(ref, link, 0) * WORD_SIZE;
    if (fp <= hotspot_sp(walk) || fp >= hotspot->chunk_end)
        return WALK_RUNTIME_FRAME;
    WALK_TRY(hotspot_push_interpreted(ref, hotspot_stack_word(ref, fp, INTERPRETER_METHOD), fp,
                                      hotspot_stack_word(ref, fp, hotspot->layout.bytecode_slot)));
    __u64 end = fp + (hotspot_stack_word(ref, fp, INTERPRETER_LOCALS) + 1) * WORD_SIZE;
    hotspot->exact_sp = fp + hotspot_stack_word(ref, fp, INTERPRETER_SENDER_SP) * WORD_SIZE;
    *ret_sp = end < hotspot->chunk_end ? fp + 2ULL * WORD_SIZE : 0;
    return WALK_GO_ON;
}

WALK_INLINE int leave_frozen_compiled(walk_ref ref, struct walk *walk, __u64 *ret_sp) {
    struct hotspot_walk *hotspot = hotspot_of(walk);
    const struct hotspot_blob *blob = &hotspot->current;
    struct walk_memo memo;
    __u64 pc = walk->position.pc;
    if (recall_call_site(ref, walk, &memo)) {
        push_call_site(walk, &memo);
        hotspot->exact_sp += call_site_frame_size(&memo);
    } else {
        if (!hotspot_find_blob(ref, pc) || !hotspot->found.is_java ||
            hotspot->found.frame_size == 0)
            return WALK_RUNTIME_FRAME;
        hotspot->current = hotspot->found;
        if (hotspot_is_deopt_handler(blob, pc))
            pc = hotspot_stack_word(ref, hotspot->exact_sp + blob->original_pc_at, 0);
        else
            remember_call_site(ref, walk);
        WALK_TRY(hotspot_push_compiled(ref, walk, pc - blob->code));
        hotspot->exact_sp += blob->frame_size;
    }
    *ret_sp = hotspot->exact_sp + 2ULL * WORD_SIZE < hotspot->chunk_end ? hotspot->exact_sp : 0;
    return WALK_GO_ON;
}

WALK_FUNCTION int hotspot_step_frozen(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_RUNTIME_FRAME;
    const struct hotspot_walk *hotspot = hotspot_of(walk);
    __u64 sp = 0;
    WALK_TRY(hotspot_in_interpreter(walk, walk->position.pc)
                 ? leave_frozen_interpreted(ref, walk, &sp)
                 : leave_frozen_compiled(ref, walk, &sp));
    if (sp) {
        walk_return(walk, hotspot_return_address(ref, walk, sp, -1), sp, 0);
        return hotspot_in_code(walk, walk->position.pc) ? WALK_GO_ON : WALK_RUNTIME_FRAME;
    }
    int status = hotspot_follow_chunks(ref, hotspot->chunk + hotspot->layout.chunks.parent);
    if (status == WALK_WHOLE)
        WALK_TRY(walk_push(walk, WORD_JAVA_STUB, HOTSPOT_STUB_VIRTUAL_THREAD));
    return status;
}
