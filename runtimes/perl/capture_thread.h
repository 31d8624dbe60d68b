/* Finds the interpreter that the sampled thread runs. */
#pragma once

#include "runtimes/perl/capture_state.h"
#include "runtimes/perl/thread_key.h"

#define PERL_THREAD_MEMO_MARK (1ULL << 61) /* no pc has it */

enum perl_activity {
    PERL_NO_INTERPRETER,
    PERL_IDLE,
    PERL_RUNNING,
};

/* Starts the capture at this interpreter's innermost context. Returns an enum perl_activity. */
WALK_FUNCTION int perl_try_interpreter(walk_ref ref, __u64 interpreter) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return PERL_NO_INTERPRETER;
    struct perl_capture *perl = perl_of(walk);
    const struct perl_layout *layout = &perl->layout;
    __u64 main_package = perl_word(ref, perl, interpreter + layout->main_package);
    if (perl_read_value(ref, perl, main_package) != PERL_VALUE_HASH ||
        !walk_read_memory(ref, perl_word(ref, perl, interpreter + layout->stack_info), &perl->stack,
                          sizeof(perl->stack)))
        return PERL_NO_INTERPRETER;
    perl->interpreter = interpreter;
    perl->index = perl->stack.top;
    perl->statement = perl_word(ref, perl, interpreter + layout->statement);
    return perl->stack.top >= 0 || perl->stack.outer ? PERL_RUNNING : PERL_IDLE;
}

/* Returns an enum perl_activity. `known` is the interpreter that the thread last ran, or 0.
 *
 * While a thread clones an interpreter for a new one, or uses a variable of threads::shared, its
 * key leads to an interpreter that runs nothing. Its frames are then in the one from before. */
WALK_FUNCTION int perl_find_interpreter(walk_ref ref, __u64 known) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return PERL_NO_INTERPRETER;
    struct perl_capture *perl = perl_of(walk);
    if (!perl->layout.thread_key)
        return walk->sample.task.tid == walk->sample.task.pid ? perl_try_interpreter(ref, 0)
                                                              : PERL_NO_INTERPRETER;

    __u32 key = perl_word(ref, perl, perl->layout.thread_key);
    int activity = perl_try_interpreter(ref, perl_glibc_specific(ref, walk, key));
    if (activity == PERL_NO_INTERPRETER)
        activity = perl_try_interpreter(ref, perl_musl_specific(ref, walk, key));
    if (activity != PERL_RUNNING && known && perl_try_interpreter(ref, known) == PERL_RUNNING)
        return PERL_RUNNING;
    return activity;
}

WALK_INLINE __u64 perl_thread_memo(const struct walk *walk) {
    return walk->sample.task.tid | PERL_THREAD_MEMO_MARK;
}
