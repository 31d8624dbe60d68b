/* Captures the Ruby frames of the sampled thread's running fiber; walk/capture.h tells what becomes
 * of them.
 *
 * The frames lie in one array, which YJIT's code keeps as the interpreter does. A run ends with the
 * frame for which rb_vm_exec() was called. A C method belongs to the run of its caller, and so
 * shows just outside the native frames that execute it. */
#pragma once

#include "runtimes/ruby/capture_context.h"
#include "runtimes/ruby/capture_names.h"

#ifdef ARCH_ARM64
#include "runtimes/ruby/capture_jit_arm64.h"
#else
#include "runtimes/ruby/capture_jit_x86_64.h"
#endif

WALK_INLINE int ruby_capture_code(walk_ref ref, struct walk *walk) {
    struct ruby_capture *ruby = ruby_of(walk);
    int status = ruby_push_iseq(ref, ruby->frame.iseq);
    ruby->run_is_open = !(ruby->environment.flags & RUBY_FRAME_FINISH);
    if (status == CAPTURE_GO_ON && !ruby->run_is_open) {
        capture_end_run(walk);
        ruby->words_in_runs = walk->sample.word_count;
    }
    return status;
}

/* Returns an enum capture_status. */
WALK_FUNCTION int ruby_capture_frame(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return CAPTURE_BROKEN;
    struct ruby_capture *ruby = ruby_of(walk);
    if (ruby->frame_at >= ruby->frames_end)
        return ruby->run_is_open ? CAPTURE_BROKEN : CAPTURE_WHOLE;
    /* Up to 3.2 the innermost frame may be linked while it is only half written. */
    int if_invalid = ruby->is_innermost ? CAPTURE_GO_ON : CAPTURE_BROKEN;
    __u64 address = ruby->frame_at;
    ruby->pc_lags =
        ruby->is_innermost && walk->position.pc - ruby->layout.code_start >= ruby->layout.code_size;
    ruby->is_innermost = false;
    ruby->frame_at += ruby->layout.frame_size;
    if (!RUBY_READ(ref, address, ruby->frame) ||
        !RUBY_READ(ref, ruby->frame.environment - 2 * sizeof(__u64), ruby->environment))
        return if_invalid;

    __u64 type = ruby->environment.flags & RUBY_FRAME_TYPE_MASK;
    if (type == RUBY_FRAME_C_METHOD ? ruby->frame.iseq != 0
                                    : type == RUBY_FRAME_METHOD && !ruby->frame.iseq)
        return if_invalid;
    switch (type) {
    case RUBY_FRAME_TOP:
        /* An extension is initialised under one that executes nothing. */
        return ruby->frame.pc ? ruby_capture_code(ref, walk) : CAPTURE_GO_ON;
    case RUBY_FRAME_METHOD:
    case RUBY_FRAME_BLOCK:
    case RUBY_FRAME_CLASS:
    case RUBY_FRAME_EVAL:
        return ruby_capture_code(ref, walk);
    case RUBY_FRAME_C_METHOD:
        return ruby->layout.id_table ? ruby_push_c_method(ref, ruby->environment.method_entry)
                                     : CAPTURE_GO_ON;
    case RUBY_FRAME_RESCUE: /* is a part of the method beyond it */
        ruby_note_rescue(ref, ruby);
        return CAPTURE_GO_ON;
    case RUBY_FRAME_C_BLOCK:
    case RUBY_FRAME_DUMMY:
        return CAPTURE_GO_ON;
    default:
        return if_invalid;
    }
}

WALK_FUNCTION int ruby_capture_frames(walk_ref ref) {
    for (int frames = 0; frames < CAPTURE_MAX_FRAMES; frames++) {
        int status = ruby_capture_frame(ref);
        if (status != CAPTURE_GO_ON)
            return status;
    }
    return CAPTURE_TOO_DEEP;
}

WALK_INLINE int ruby_capture(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    /* This counts only where the native stack shows that the thread runs Ruby code. */
    if (!walk || !ruby_find_context(ref))
        return CAPTURE_BROKEN;
    struct ruby_capture *ruby = ruby_of(walk);
    ruby->path = ruby->run_is_open = ruby->rescue_line = 0;
    ruby->is_innermost = true;
    if (ruby->layout.jit_links_early && ruby_jit_is_filling_frame(ref))
        ruby->frame_at += ruby->layout.frame_size;
    ruby->words_in_runs = walk->sample.word_count;
    int status = ruby_capture_frames(ref);
    /* An Enumerator's fiber starts with C methods, which no run holds. */
    if (status == CAPTURE_WHOLE)
        walk->sample.word_count = ruby->words_in_runs;
    return status;
}
