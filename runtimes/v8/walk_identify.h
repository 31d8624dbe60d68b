/* Tells what a frame runs, and pushes its words. */
#pragma once

#include "arch/step.h"
#include "runtimes/v8/walk_fingerprint.h"

#define V8_MAX_MARKER 128
/* The daemon reads a compiled function whole, so not each of its places has to wake it. */
#define V8_URGENT_CODE_BITS 10

WALK_INLINE __u64 v8_head_word(const struct v8_walk *v8, __u64 offset) {
    return walk_load_word(v8->bytes + (offset & (V8_HEAD_SIZE - sizeof(__u64))));
}

/* Fills `found` for a closure, and returns its kind. Scripts are numbered for each thread, and
 * functions for each script, so with those numbers an earlier walk's result holds. */
WALK_FUNCTION int v8_identify_closure(walk_ref ref, __u64 closure) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return V8_UNREADABLE;
    struct v8_walk *v8 = v8_of(walk);
    const struct v8_layout *layout = &v8->layout;
    __u64 shared = v8_is_object(closure) ? v8_read(ref, closure, layout->function_shared_at) : 0;
    v8->found = (struct v8_identity){.kind = V8_UNREADABLE};
    if (!v8_is_object(shared) ||
        !walk_read_memory(ref, v8_field(shared, 0), v8->bytes, V8_HEAD_SIZE))
        return V8_UNREADABLE;

    __u64 script = v8_head_word(v8, layout->shared_script_at);
    __u64 place = capture_mix(shared, v8_read(ref, script, V8_SCRIPT_ID_AT));
    place = capture_mix(place, v8_head_word(v8, layout->shared_id_at) >> 32);
    place = capture_mix(place, v8_head_word(v8, layout->shared_name_at));
    place = capture_mix(place, walk->sample.task.tid);
    struct walk_memo memo;
    if (walk_recall(ref, place, &memo)) {
        v8->found =
            (struct v8_identity){.kind = memo.first, .object = shared, .fingerprint = memo.second};
        return (int)memo.first;
    }
    int kind = v8_fingerprint_function(ref, shared);
    if (kind != V8_UNREADABLE)
        walk_remember(ref, place, (struct walk_memo){kind, v8->found.fingerprint});
    return kind;
}

/* Only a pattern that is internalized is sent. Those in the source are, while one that was put
 * together at run time seldom is, may hold a user's data, and is gone as soon. */
WALK_FUNCTION int v8_identify_regexp(walk_ref ref, __u64 fp) {
    struct walk *walk = walk_get(ref);
    __u64 regexp = 0;
    if (!walk || walk_read_stack(ref, fp + V8_FRAME_REGEXP_AT, &regexp) != WALK_GO_ON)
        return false;
    struct v8_walk *v8 = v8_of(walk);
    if (v8_type_of(ref, regexp) != v8->layout.regexp_type)
        return false;
    __u64 pattern = v8_read(ref, regexp, v8->layout.regexp_source_at);
    __u64 digest = v8_string_digest(ref, pattern);
    v8->found = (struct v8_identity){.kind = V8_REGEXP,
                                     .object = (__u32)digest ? pattern : 0,
                                     .fingerprint = digest & V8_FINGERPRINT_MASK};
    return true;
}

/* Fills `found` for the frame at `fp`. Returns an enum walk_status. */
WALK_FUNCTION int v8_identify_frame(walk_ref ref, __u64 fp) {
    struct walk *walk = walk_get(ref);
    __u64 context = 0, closure = 0;
    if (!walk)
        return WALK_UNREADABLE_STACK;
    struct v8_walk *v8 = v8_of(walk);
    const struct v8_layout *layout = &v8->layout;
    WALK_TRY(walk_read_stack(ref, fp + V8_FRAME_CONTEXT_AT, &context));
    v8->found = (struct v8_identity){.kind = V8_UNREADABLE};
    if (v8_is_object(context)) {
        WALK_TRY(walk_read_stack(ref, fp + V8_FRAME_FUNCTION_AT, &closure));
        /* In an old version, a regular expression's frame starts with its subject. */
        if (v8_identify_closure(ref, closure) == V8_UNREADABLE && !layout->regexp_marker)
            v8_identify_regexp(ref, fp);
    } else if (context == layout->wasm_marker) {
        v8->found.kind = V8_WASM;
    } else if (context && context == layout->regexp_marker) {
        v8->found.kind = V8_REGEXP;
        v8_identify_regexp(ref, fp);
    } else if (context < V8_MAX_MARKER) {
        v8->found.kind = V8_STUB;
    } else if (!V8_REGEXP_STARTS_WITH_SUBJECT && !layout->regexp_marker) {
        v8_identify_regexp(ref, fp);
    }
    return WALK_GO_ON;
}

/* Pushes `found`, as a word of this type. Returns an enum walk_status. */
WALK_FUNCTION int v8_push_found(walk_ref ref, __u32 type, __u64 value) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return WALK_UNREADABLE_STACK;
    struct v8_walk *v8 = v8_of(walk);
    const struct v8_identity *found = &v8->found;
    __u64 check = 0, code = 0;
    if (type == WORD_V8_GENERATED && found->kind == V8_FUNCTION &&
        walk_read_memory(ref, value & -(__u64)V8_BLOCK_SIZE, v8->bytes, V8_BLOCK_SIZE)) {
        check = v8_block_check(v8->bytes);
        code = value >> V8_URGENT_CODE_BITS;
    }
    if (found->object)
        walk_note_transient(ref, capture_mix(found->object ^ found->fingerprint, code));
    WALK_TRY(walk_push(walk, type, value));
    WALK_TRY(walk_push(walk, WORD_DETAIL, v8_first_detail(found->object, check)));
    return walk_push(walk, WORD_DETAIL, found->kind << V8_FINGERPRINT_BITS | found->fingerprint);
}

WALK_FUNCTION int v8_leave_frame(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    return walk ? follow_frame_pointer(ref, walk, WALK_GENERATED_CODE) : WALK_UNREADABLE_STACK;
}

WALK_INLINE int v8_push_generated(walk_ref ref, struct walk *walk) {
    return v8_push_found(ref, WORD_V8_GENERATED, walk_address(walk));
}

/* Whether the slots that tell what the frame is are written. They are pushed first. */
WALK_INLINE bool v8_has_slots(const struct walk *walk) {
    const __u64 *registers = walk->position.registers;
    return !walk->position.interrupted ||
           registers[UNWIND_SP] <= registers[UNWIND_FP] + V8_FRAME_FUNCTION_AT;
}
