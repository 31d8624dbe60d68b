/* Captures the sampled thread's Perl frames; walk/capture.h tells what becomes of them.
 *
 * Perl keeps a context for each call, eval, loop and block, on a chain of stacks. Subs and formats
 * are frames, and so are a sort block and the top level of the program, a file or a string. A call
 * without an op to return to was made by native code, and so ends a run.
 *
 * The innermost context may be half pushed or half popped. And contexts do not quite tell which
 * loops are running: a sort block's stays while the sort is merging (`links_before_loop`), and a
 * method in XS that native code calls has a loop and no context (CAPTURE_LOOSE_END). */
#pragma once

#include "runtimes/perl/capture_names.h"
#include "runtimes/perl/capture_thread.h"

#define PERL_CONTEXTS_PER_ROUND 32
#define PERL_ROUNDS 128

/* Each function here that returns an int returns an enum capture_status. */
WALK_INLINE int perl_push_frame(walk_ref ref, struct walk *walk, __u64 id) {
    struct perl_capture *perl = perl_of(walk);
    perl->run_is_open = true;
    perl->saves_at_callback = 0;
    capture_push_line(ref, perl->line);
    return ++perl->frames > CAPTURE_MAX_FRAMES ? CAPTURE_TOO_DEEP
                                               : capture_push(walk, CAPTURED_FRAME, id);
}

WALK_FUNCTION int perl_end_run(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return CAPTURE_BROKEN;
    struct perl_capture *perl = perl_of(walk);
    if (!perl->run_is_open)
        return ++perl->frames > CAPTURE_MAX_FRAMES ? CAPTURE_TOO_DEEP
                                                   : capture_push(walk, CAPTURED_EMPTY_RUN, 0);
    capture_end_run(walk);
    perl->run_is_open = false;
    return CAPTURE_GO_ON;
}

WALK_INLINE int perl_push_sub(walk_ref ref, struct walk *walk) {
    struct perl_capture *perl = perl_of(walk);
    if (perl->context.sub != perl->sub) {
        __u32 type = perl_read_value(ref, perl, perl->context.sub);
        if (type != PERL_VALUE_SUB && type != PERL_VALUE_FORMAT)
            return perl->frames == 0 && perl->index == perl->stack.top ? CAPTURE_GO_ON
                                                                       : CAPTURE_BROKEN;
        perl->sub = perl->context.sub;
        perl->sub_id = perl_capture_sub_names(ref, perl->value.body) ? perl_frame_id(ref, walk) : 0;
    }
    perl->follows_begin_block = perl->sub_id && perl_is_begin_block(walk);
    return perl_push_frame(ref, walk, perl->sub_id);
}

/* Whether `statement` is PL_compiling, which stands in for all code that is being compiled. */
WALK_INLINE bool perl_is_compiling(walk_ref ref, struct perl_capture *perl) {
    return perl->statement && !perl_word(ref, perl, perl->statement + PERL_OP_FUNCTION_AT);
}

/* For code that is no sub, and is known only by the file of its `statement`. */
WALK_FUNCTION int perl_push_unnamed(walk_ref ref, __u32 what) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return CAPTURE_BROKEN;
    struct perl_capture *perl = perl_of(walk);
    /* PL_compiling has the innermost file's name. An outer one's is in its BEGIN block, which was
     * captured last, or else lost. */
    bool has_file =
        perl->follows_begin_block || (!(perl->has_passed_eval && perl_is_compiling(ref, perl)) &&
                                      perl_capture_statement_file(ref, walk, perl->statement));
    perl_clear_text(walk, SENT_FUNCTION, what);
    perl_clear_text(walk, SENT_HINT, 1);
    perl->sub = perl->package = perl->follows_begin_block = 0;
    return perl_push_frame(ref, walk, has_file ? perl_frame_id(ref, walk) : 0);
}

/* The op that was running when native code called the last frame, which had it saved. */
WALK_INLINE __u64 perl_op_before_callback(walk_ref ref, struct perl_capture *perl) {
    __u64 saves = perl_word(ref, perl, perl->interpreter + perl->layout.saves);
    return perl_word(ref, perl,
                     saves + perl->saves_at_callback * sizeof(__u64) - PERL_SAVED_OP_SIZE);
}

/* Between its calls a multicall or a sort block has no op. Code that the caller runs meanwhile,
 * such as an overloaded operator on its result, is not under it. */
WALK_INLINE bool perl_is_between_calls(walk_ref ref, struct perl_capture *perl) {
    return perl->saves_at_callback && !perl_op_before_callback(ref, perl);
}

/* Whether native code made this call. The last op of a sort, defer or regex block has no op to
 * return to either. XS in such a block could be the caller, but that is far rarer. */
WALK_INLINE bool perl_has_own_loop(walk_ref ref, struct perl_capture *perl) {
    if (perl->context.return_op || perl->index == 0)
        return !perl->context.return_op;
    __u8 outer = perl_word(ref, perl, perl->stack.contexts + (perl->index - 1) * PERL_CONTEXT_SIZE);
    __u8 type = outer & PERL_CONTEXT_TYPE_MASK;
    bool is_in_block = type == PERL_CONTEXT_SORT_BLOCK || type == PERL_CONTEXT_DEFER ||
                       (type == PERL_CONTEXT_SUB && outer & PERL_CONTEXT_IS_IN_REGEX);
    perl->is_strict |= is_in_block;
    return !is_in_block;
}

WALK_INLINE int perl_capture_call(walk_ref ref, struct walk *walk) {
    struct perl_capture *perl = perl_of(walk);
    const struct perl_context *context = &perl->context;
    bool is_multicall = context->type & PERL_CONTEXT_IS_MULTICALL;
    if (is_multicall && perl_is_between_calls(ref, perl))
        return CAPTURE_GO_ON;
    /* A sub that is being left is gone from its context, yet may run destructors. */
    bool is_frame = context->sub && !(context->type & PERL_CONTEXT_IS_STAND_IN);
    int status = is_frame ? perl_push_sub(ref, walk) : CAPTURE_GO_ON;
    if (status != CAPTURE_GO_ON || !perl_has_own_loop(ref, perl))
        return status;

    perl->saves_at_callback = is_multicall ? 0 : context->saves_before;
    /* With a last op, the caller may be a method in XS that has a loop of its own. */
    __u64 op = perl->saves_at_callback ? perl_op_before_callback(ref, perl) : 0;
    if (op && !perl_word(ref, perl, op + PERL_OP_NEXT_AT))
        perl->is_strict = true;
    return perl_end_run(ref);
}

WALK_INLINE int perl_capture_eval(walk_ref ref, struct perl_capture *perl) {
    bool has_own_loop = perl_has_own_loop(ref, perl);
    bool is_compiling = perl->follows_begin_block || perl_is_compiling(ref, perl);
    /* Until its first statement starts, the present one is its caller's. */
    bool has_started = is_compiling || perl->statement != perl->context.callers_statement;
    int status = CAPTURE_GO_ON;
    if (has_started && !(has_own_loop && is_compiling)) {
        status = perl_push_unnamed(ref, PERL_TOP_LEVEL);
        if (status == CAPTURE_GO_ON && has_own_loop)
            status = perl_end_run(ref);
    }
    perl->has_passed_eval = true;
    perl->follows_begin_block = false;
    return status;
}

/* A stack's outermost context, if it is a block's. */
WALK_INLINE int perl_capture_bottom(walk_ref ref, struct perl_capture *perl, __u32 type) {
    enum perl_unnamed_code what = PERL_TOP_LEVEL;
    if (type == PERL_CONTEXT_BLOCK && !perl->stack.outer) {
        if (!perl->statement)
            perl->statement = perl->main_statement;
        else if (!perl_is_compiling(ref, perl))
            perl->main_statement = perl->statement;
    } else if (type == PERL_CONTEXT_SORT_BLOCK && perl->stack.type == PERL_STACK_SORT) {
        if (perl_is_between_calls(ref, perl))
            return CAPTURE_GO_ON;
        what = PERL_SORT_BLOCK;
        perl->statement = perl->context.callers_statement;
    } else {
        return CAPTURE_GO_ON;
    }
    perl->follows_begin_block = false;
    int status = perl_push_unnamed(ref, what);
    return status == CAPTURE_GO_ON ? perl_end_run(ref) : status;
}

WALK_INLINE int perl_capture_context(walk_ref ref, struct walk *walk) {
    struct perl_capture *perl = perl_of(walk);
    const struct perl_context *context = &perl->context;
    __u32 type = context->type & PERL_CONTEXT_TYPE_MASK;
    bool is_sub = type == PERL_CONTEXT_SUB || type == PERL_CONTEXT_FORMAT;
    bool is_eval = type == PERL_CONTEXT_EVAL && !(context->type & PERL_CONTEXT_IS_EVAL_BLOCK);
    if (type == PERL_CONTEXT_DEFER)
        return perl_end_run(ref);
    /* Until a call's first statement starts, the present one is its caller's. */
    bool has_line =
        is_sub || is_eval ? perl->statement != context->callers_statement : perl->index == 0;
    perl->line = has_line && perl->statement && !walk->capture.skips_lines
                     ? perl_word(ref, perl, perl->statement + PERL_STATEMENT_LINE_AT)
                     : 0;
    if (!is_sub && !is_eval)
        return perl->index == 0 ? perl_capture_bottom(ref, perl, type) : CAPTURE_GO_ON;

    /* It is half pushed, with what an earlier one left, or half popped. */
    if (perl->index > perl->stack.top_call) {
        if (perl->statement != context->callers_statement)
            perl->statement = 0;
        return CAPTURE_GO_ON;
    }
    int status = is_sub ? perl_capture_call(ref, walk) : perl_capture_eval(ref, perl);
    perl->statement = context->callers_statement;
    return status;
}

WALK_FUNCTION int perl_capture_step(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return CAPTURE_BROKEN;
    struct perl_capture *perl = perl_of(walk);
    if (perl->index < 0) {
        if (!perl->stack.outer)
            return perl->run_is_open ? CAPTURE_BROKEN : CAPTURE_WHOLE;
        if (!walk_read_memory(ref, perl->stack.outer, &perl->stack, sizeof(perl->stack)))
            return CAPTURE_BROKEN;
        perl->index = perl->stack.top;
        return CAPTURE_GO_ON;
    }
    if (perl->index > perl->stack.capacity ||
        !walk_read_memory(ref, perl->stack.contexts + perl->index * PERL_CONTEXT_SIZE,
                          &perl->context, sizeof(perl->context)))
        return CAPTURE_BROKEN;
    int status = perl_capture_context(ref, walk);
    perl->index--;
    return status;
}

WALK_FUNCTION int perl_capture_round(walk_ref ref) {
    for (int step = 0; step < PERL_CONTEXTS_PER_ROUND; step++) {
        int status = perl_capture_step(ref);
        if (status != CAPTURE_GO_ON)
            return status;
    }
    return CAPTURE_GO_ON;
}

/* The memo holds the interpreter that the thread last ran, and its `main_statement`. */
WALK_INLINE int perl_capture(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return CAPTURE_BROKEN;
    struct perl_capture *perl = perl_of(walk);
    struct walk_memo memo;
    if (!walk_recall(ref, perl_thread_memo(walk), &memo))
        memo = (struct walk_memo){0};
    /* Either counts only where the native stack shows that the thread runs Perl code. */
    int activity = perl_find_interpreter(ref, memo.first);
    if (activity != PERL_RUNNING)
        return activity == PERL_IDLE ? CAPTURE_WHOLE : CAPTURE_BROKEN;

    perl->main_statement = memo.first == perl->interpreter ? memo.second : 0;
    perl->sub = perl->package = perl->saves_at_callback = perl->frames = 0;
    perl->run_is_open = perl->has_passed_eval = perl->follows_begin_block = perl->is_strict = false;
    int status = CAPTURE_GO_ON;
    for (int round = 0; round < PERL_ROUNDS && status == CAPTURE_GO_ON; round++)
        status = perl_capture_round(ref);
    walk_remember(ref, perl_thread_memo(walk),
                  (struct walk_memo){perl->interpreter, perl->main_statement});
    if (status == CAPTURE_WHOLE && perl->frames > 0 && !perl->is_strict)
        return CAPTURE_LOOSE_END;
    return status == CAPTURE_GO_ON ? CAPTURE_TOO_DEEP : status;
}
