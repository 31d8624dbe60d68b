/* Captures the PHP frames of a process's main thread; walk/capture.h tells what becomes of them.
 *
 * Without opcache a request's functions are freed at its end, and the next request's take their
 * addresses. So nothing is remembered from one sample to the next. */
#pragma once

#include "runtimes/php/capture_generators.h"
#include "runtimes/php/capture_running.h"

/* Returns an enum capture_status, as the next two do. */
WALK_FUNCTION int php_capture_frame(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return CAPTURE_BROKEN;
    struct php_capture *php = php_of(walk);
    if (php->delegator)
        return php_capture_delegator(ref, walk);
    __u64 address = php->next_frame;
    struct php_frame *frame = &php->frame;
    if (!address)
        return CAPTURE_WHOLE;
    if (!walk_read_memory(ref, address, frame, sizeof(*frame)))
        return CAPTURE_BROKEN;
    php->next_frame = frame->caller;
    if (!frame->function) {
        if ((frame->flags & PHP_TYPE_MASK) == PHP_TYPE_OBJECT)
            php_begin_delegators(walk);
        return CAPTURE_GO_ON;
    }

    if (!php_read_function(ref, php, frame->function))
        return CAPTURE_BROKEN;
    /* A nameless built-in is where a fiber starts, and beyond it lies the code that resumed it.
     * Nameless user code only gives the constructor of an attribute a place to be called from. */
    if (!php->function.name && !(frame->flags & PHP_FRAME_RUNS_FILE))
        return php->function.type == PHP_BUILT_IN ? CAPTURE_WHOLE : CAPTURE_GO_ON;
    bool is_innermost = walk->sample.word_count == walk->sample.kernel_words;
    int status =
        php_push_function(ref, frame->function, php_instruction_of(walk, address, is_innermost));
    php->generator_frame = frame->flags & PHP_FRAME_IS_GENERATOR ? address : 0;
    /* A built-in needs no loop, whoever calls it. */
    if (status == CAPTURE_GO_ON && php->function.type != PHP_BUILT_IN &&
        frame->flags & PHP_FRAME_ENTERED_FROM_C)
        php_end_run(walk);
    return status;
}

WALK_INLINE int php_capture_frames(walk_ref ref) {
    for (int frames = 0; frames < CAPTURE_MAX_FRAMES; frames++) {
        int status = php_capture_frame(ref);
        if (status != CAPTURE_GO_ON)
            return status;
    }
    return CAPTURE_TOO_DEEP;
}

WALK_INLINE int php_capture(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    /* Another thread is a library's, and must not get the main one's frames. This status counts
     * only where the native stack shows that it does run PHP code. */
    if (!walk || walk->sample.task.tid != walk->sample.task.pid)
        return CAPTURE_BROKEN;
    struct php_capture *php = php_of(walk);
    php->file = php->class = php->generator_frame = php->delegator = 0;
    php->words_in_runs = walk->sample.word_count;
    if (!walk_read_memory(ref, php->layout.globals + php->layout.at.current_frame, &php->next_frame,
                          sizeof(php->next_frame)))
        return CAPTURE_BROKEN;
    int status = php_capture_frames(ref);
    /* Without its inner end, a chain of delegators would seem to call the running generator. */
    if (php->delegator)
        walk->sample.word_count = php->first_delegator;
    /* Built-ins that no PHP code has called, as at shutdown, show by their native frames. */
    else if (status == CAPTURE_WHOLE)
        walk->sample.word_count = php->words_in_runs;
    return status;
}
