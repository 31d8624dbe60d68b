/* Finds the innermost Python frame of the sampled thread.
 *
 * Each interpreter lists its thread states, and each of those has the pthread_self() of its thread,
 * which glibc and musl both keep at the thread pointer. So this needs to know nothing of the C
 * library or of thread-local storage. A thread with frames in several interpreters gets those of
 * the newest, which comes first. */
#pragma once

#include "runtimes/python/capture_state.h"
#include "runtimes/thread_record.h"

/* A thread's state is searched for among this many. One that has none, or runs no Python code,
 * would go through them all at every sample. So that is done once a second, and in between only the
 * newest are looked at, which come first. */
#define PYTHON_THREADS_PER_ROUND 16
#define PYTHON_SEARCH_ROUNDS 128
#define PYTHON_SEARCH_PAUSE_BITS 30
#define PYTHON_THREAD_MEMO_MARK (1ULL << 61) /* no pc has it */

/* Leaves the state in `bytes`, and sets `frame` if it is this thread's and has one. Returns whether
 * it could be read. */
WALK_FUNCTION int python_try_thread(walk_ref ref, __u64 thread) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    struct python_capture *python = python_of(walk);
    const struct python_layout *layout = &python->layout;
    if (!walk_read_memory(ref, thread, python->bytes, PYTHON_THREAD_BYTES))
        return false;
    if (!is_own_thread_record(walk, python_field(python, layout->thread.id)))
        return true;

    python->own_thread = thread;
    __u64 frame = python_field(python, layout->thread.frame);
    if (layout->thread.has_cframe)
        frame = python_word(ref, frame + layout->thread.frame_in_cframe);
    /* A frame with code has at least its entry frame above it. */
    if (layout->run_end != PYTHON_ENTRY_FRAME || python_word(ref, frame + layout->frame.caller))
        python->frame = frame;
    return true;
}

/* Returns whether the search goes on. */
WALK_FUNCTION int python_search_step(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    struct python_capture *python = python_of(walk);
    const struct python_layout *layout = &python->layout;
    if (python->thread) {
        bool readable = python_try_thread(ref, python->thread);
        python->thread = readable ? python_field(python, layout->thread.next) : 0;
        return !python->frame;
    }
    if (!python->interpreter)
        return false;
    python->thread = python_word(ref, python->interpreter + layout->interpreter.threads);
    python->interpreter = python_word(ref, python->interpreter + layout->interpreter.next);
    return true;
}

WALK_FUNCTION int python_search_round(walk_ref ref) {
    for (int step = 0; step < PYTHON_THREADS_PER_ROUND; step++)
        if (!python_search_step(ref))
            return false;
    return true;
}

WALK_INLINE void python_search_rest(walk_ref ref) {
    for (int round = 1; round < PYTHON_SEARCH_ROUNDS; round++)
        if (!python_search_round(ref))
            break;
}

WALK_INLINE __u64 python_thread_memo(const struct walk *walk) {
    return walk->sample.task.tid | PYTHON_THREAD_MEMO_MARK;
}

/* Sets `frame`, to 0 if the thread runs no Python code. The memo holds the thread's state, and when
 * all were last searched. */
WALK_FUNCTION int python_find_frame(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return 0;
    struct python_capture *python = python_of(walk);
    struct walk_memo memo;
    python->frame = python->thread = python->own_thread = 0;
    python->interpreter = python_word(ref, python->layout.interpreters);
    python->has_subinterpreters =
        python_word(ref, python->interpreter + python->layout.interpreter.next);
    bool is_known = walk_recall(ref, python_thread_memo(walk), &memo);
    if (!is_known)
        memo.second = 0;
    if (is_known && !python->has_subinterpreters)
        python_try_thread(ref, memo.first);
    if (python->frame)
        return 0;

    __u64 moment = (walk->sample.header.time >> PYTHON_SEARCH_PAUSE_BITS) + 1;
    bool has_more = python_search_round(ref);
    if (has_more && is_known && python->has_subinterpreters)
        python_try_thread(ref, memo.first);
    if (has_more && !python->frame && memo.second != moment) {
        python_search_rest(ref);
        memo.second = moment;
    }
    memo.first = python->own_thread;
    walk_remember(ref, python_thread_memo(walk), memo);
    return 0;
}
