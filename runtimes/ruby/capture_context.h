/* Finds the execution context of the sampled thread, and in it the innermost frame. */
#pragma once

#include "runtimes/ruby/capture_state.h"
#include "runtimes/thread_record.h"

#define RUBY_MAX_STACK_WORDS (1ULL << 32)

/* In 2.7 a thread is searched for among this many, and if it is not there, once a second. */
#define RUBY_THREADS_PER_ROUND 16
#define RUBY_SEARCH_ROUNDS 128
#define RUBY_SEARCH_PAUSE_BITS 30
#define RUBY_THREAD_MEMO_MARK (1ULL << 61) /* no pc has it */

/* Sets `frame_at` and `frames_end`, and returns true, if this is a context with a stack. That of a
 * thread that has ended has none. */
WALK_FUNCTION int ruby_try_context(walk_ref ref, __u64 address) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    struct ruby_capture *ruby = ruby_of(walk);
    const struct ruby_context *context = &ruby->context;
    if (!RUBY_READ(ref, address, ruby->context) || context->stack_words > RUBY_MAX_STACK_WORDS)
        return false;
    __u64 size = context->stack_words * sizeof(__u64), end = context->stack + size;
    if (context->frame - context->stack >= size || (end - context->frame) % ruby->layout.frame_size)
        return false;
    ruby->frame_at = context->frame;
    ruby->frames_end = end;
    return true;
}

enum ruby_search {
    RUBY_SEARCH_GO_ON,
    RUBY_SEARCH_FOUND,
    RUBY_SEARCH_OVER,
};

/* Tries the thread at `thread_at`, and else moves on. Returns an enum ruby_search. */
WALK_FUNCTION int ruby_search_step(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return RUBY_SEARCH_OVER;
    struct ruby_capture *ruby = ruby_of(walk);
    if (!RUBY_READ(ref, ruby->thread_at, ruby->thread))
        return RUBY_SEARCH_OVER;
    __u64 next = ruby->thread.next, context = ruby->thread.context;
    if (is_own_thread_record(walk, ruby->thread.pthread) &&
        ruby_word(ref, context + RUBY_2_CONTEXT_THREAD_AT) == ruby->thread_at &&
        ruby_try_context(ref, context))
        return RUBY_SEARCH_FOUND;
    ruby->thread_at = next;
    return next == ruby->first_thread ? RUBY_SEARCH_OVER : RUBY_SEARCH_GO_ON;
}

WALK_FUNCTION int ruby_search_round(walk_ref ref) {
    int outcome = RUBY_SEARCH_GO_ON;
    for (int step = 0; step < RUBY_THREADS_PER_ROUND && outcome == RUBY_SEARCH_GO_ON; step++)
        outcome = ruby_search_step(ref);
    return outcome;
}

/* The global is only that of the thread with the lock, but it leads into the list of all. The memo
 * holds this thread, and when the list was last searched in vain. */
WALK_FUNCTION int ruby_search_threads(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    struct ruby_capture *ruby = ruby_of(walk);
    __u64 place = walk->sample.task.tid | RUBY_THREAD_MEMO_MARK;
    struct walk_memo memo;
    if (!walk_recall(ref, place, &memo))
        memo = (struct walk_memo){0};
    ruby->thread_at = memo.first;
    if (memo.first && ruby_search_step(ref) == RUBY_SEARCH_FOUND)
        return true;

    __u64 moment = (walk->sample.header.time >> RUBY_SEARCH_PAUSE_BITS) + 1;
    ruby->thread_at = ruby->first_thread =
        ruby_word(ref, ruby_word(ref, ruby->layout.context.place) + RUBY_2_CONTEXT_THREAD_AT);
    int outcome = ruby_search_round(ref);
    if (memo.second != moment)
        for (int round = 1; round < RUBY_SEARCH_ROUNDS && outcome == RUBY_SEARCH_GO_ON; round++)
            outcome = ruby_search_round(ref);
    bool found = outcome == RUBY_SEARCH_FOUND;
    walk_remember(ref, place, (struct walk_memo){found ? ruby->thread_at : 0, found ? 0 : moment});
    return found;
}

/* The thread's vector of TLS blocks has two words a module under glibc, and one under musl. */
WALK_INLINE bool ruby_find_in_module(walk_ref ref, const struct walk *walk,
                                     const struct ruby_layout *layout) {
    struct {
        __u64 module, offset;
    } index;
    if (!RUBY_READ(ref, layout->context.place, index))
        return false;
    __u64 blocks = ruby_word(ref, walk->capture.thread_pointer + sizeof(__u64));
    for (__u64 words = 2; words > 0; words--) {
        __u64 block = ruby_word(ref, blocks + index.module * words * sizeof(__u64));
        if (ruby_try_context(ref, ruby_word(ref, block + index.offset + layout->context.offset)))
            return true;
    }
    return false;
}

/* Returns whether the thread is one of Ruby's. */
WALK_FUNCTION int ruby_find_context(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    const struct ruby_layout *layout = &ruby_of(walk)->layout;
    if (layout->context.way == RUBY_CONTEXT_GLOBAL)
        return ruby_search_threads(ref);
    if (layout->context.way == RUBY_CONTEXT_IN_MODULE)
        return ruby_find_in_module(ref, walk, layout);
    __u64 address = walk->capture.thread_pointer + layout->context.offset;
    if (layout->context.way == RUBY_CONTEXT_AT_OFFSET)
        address += ruby_word(ref, layout->context.place);
    return ruby_try_context(ref, ruby_word(ref, address));
}
