/* From one frame in HotSpot's code cache to its caller's.
 *
 * A compiled frame has the size that its blob states, with the caller's frame pointer and the
 * return address at the top. An interpreted frame hangs on the frame pointer, and notes its Method
 * and its caller's sp. That is exact for a frame that called another Java frame. For any other, the
 * CPU's walk_frames header guesses, and walk_caller.h tests each guess. */
#pragma once

#ifdef ARCH_ARM64
#include "runtimes/hotspot/walk_frames_arm64.h"
#else
#include "runtimes/hotspot/walk_frames_x86_64.h"
#endif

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

WALK_FUNCTION int unwind_hotspot(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_RUNTIME_FRAME;
    struct hotspot_walk *hotspot = hotspot_of(walk);
    hotspot_forget_registers(walk);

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
