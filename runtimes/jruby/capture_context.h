/* Finds the ThreadContext of the sampled thread, among its ThreadLocals.
 *
 * A thread has a context for each Ruby runtime that it has served, and the one with frames is the
 * one at work. A table of locals can be large, so the columns that had a context are remembered,
 * for a second or until the table changes. A column is every 64th slot. */
#pragma once

#include "runtimes/jruby/capture_state.h"
#include "runtimes/thread_record.h"

#define JRUBY_COLUMNS 64
#define JRUBY_SEARCH_PAUSE_BITS 30
#define JRUBY_THREAD_MEMO_MARK (1ULL << 60) /* no pc has it */

/* For the object that was loaded last. Returns whether it is a context. */
WALK_INLINE bool jruby_try_context(walk_ref ref, struct walk *walk) {
    struct jruby_capture *jruby = jruby_of(walk);
    const struct jruby_layout *layout = jruby_layout_of(walk);
    const struct jruby_copy *copy = layout->copies;
    while (copy->context_class != jruby->class_id)
        if (++copy == layout->copies + JRUBY_MAX_COPIES)
            return false;

    __s32 index = (__s32)jruby_word(ref, jruby->object + copy->backtrace_index);
    if (index < JRUBY_BLANK_ELEMENTS)
        return true;
    jruby->busy_contexts++;
    jruby->copy = *copy;
    jruby->index = index;
    bool has_elements = jruby_load_from(ref, walk, jruby->object + copy->backtrace);
    jruby->elements = jruby->object + layout->array_references;
    jruby->element_count = has_elements ? (__u32)jruby_field(walk, layout->array_length) : 0;
    return true;
}

/* Looks at `slot`, and moves that down its column. Returns whether there is more of it. */
WALK_FUNCTION int jruby_search_slot(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    struct jruby_capture *jruby = jruby_of(walk);
    const struct jruby_layout *layout = jruby_layout_of(walk);
    if (jruby->slot >= jruby->slot_count)
        return false;
    if (jruby_load_from(ref, walk, jruby->slots + jruby->slot * layout->reference_size) &&
        jruby_load_field(ref, walk, layout->entry_value) &&
        jruby->class_id == layout->soft_reference_class &&
        jruby_load_field(ref, walk, layout->referent) && jruby->class_id &&
        jruby_try_context(ref, walk))
        jruby->columns_found |= 1ULL << jruby->slot % JRUBY_COLUMNS;
    jruby->slot += JRUBY_COLUMNS;
    return jruby->slot < jruby->slot_count;
}

WALK_FUNCTION int jruby_search_column(walk_ref ref, __u64 column) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return 0;
    jruby_of(walk)->slot = column;
    for (int row = 0; row < JRUBY_MAX_SLOTS / JRUBY_COLUMNS; row++)
        if (!jruby_search_slot(ref))
            break;
    return 0;
}

/* Sets `slots` and `slot_count`. Returns how many locals the thread has. */
WALK_FUNCTION int jruby_find_locals(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return 0;
    struct jruby_capture *jruby = jruby_of(walk);
    const struct jruby_layout *layout = jruby_layout_of(walk);
    __u64 java_thread = jruby_word(ref, own_thread_record(ref, walk) + layout->java_thread);
    __u64 thread = jruby_word(ref, java_thread + layout->thread);
    if (!jruby_load(ref, layout->thread_is_handle ? jruby_word(ref, thread) : thread) ||
        !jruby_load_from(ref, walk, jruby->object + layout->thread_locals) ||
        jruby->class_id != layout->map_class)
        return 0;
    int size = (int)jruby_field(walk, layout->map_size);
    if (!jruby_load_field(ref, walk, layout->map_table))
        return 0;
    jruby->slots = jruby->object + layout->array_references;
    jruby->slot_count = (__u32)jruby_field(walk, layout->array_length);
    return size;
}

/* Sets `busy_contexts`, and the members after it. */
WALK_FUNCTION int jruby_find_context(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return 0;
    struct jruby_capture *jruby = jruby_of(walk);
    jruby->busy_contexts = jruby->columns_found = 0;
    __u32 size = jruby_find_locals(ref);
    if (size == 0)
        return 0;
    __u64 place = walk->sample.task.tid | JRUBY_THREAD_MEMO_MARK;
    __u64 version = capture_mix(capture_mix(size, jruby->slot_count << 32),
                                walk->sample.header.time >> JRUBY_SEARCH_PAUSE_BITS);
    struct walk_memo memo = {0};
    bool is_known = walk_recall(ref, place, &memo) && memo.second == version;
    __u64 columns = is_known ? memo.first : ~0ULL;
    for (__u64 column = 0; column < JRUBY_COLUMNS; column++)
        if (columns >> column & 1)
            jruby_search_column(ref, column);
    /* A context that is not where it was has moved, so the next search is a whole one. */
    if (jruby->columns_found != columns)
        walk_remember(ref, place, (struct walk_memo){jruby->columns_found, is_known ? 0 : version});
    return 0;
}
