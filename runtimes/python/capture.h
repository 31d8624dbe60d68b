/* Captures the sampled thread's Python frames; walk/capture.h tells what becomes of them.
 *
 * The thread stands still meanwhile, and only it changes its own frames. But it may have been
 * stopped halfway through linking one, and a heap may be corrupt, so each frame must lead to a
 * code object. */
#pragma once

#include "runtimes/python/capture_lines.h"
#include "runtimes/python/capture_thread.h"

WALK_INLINE bool python_text_is(const struct sent_text *text, __u64 eight_letters) {
    return text->size == sizeof(eight_letters) && walk_load_word(text->bytes) == eight_letters;
}

#define PYTHON_TEXT_INIT 0x5f5f74696e695f5fULL /* "__init__" */
#define PYTHON_TEXT_MAIN 0x5f5f6e69616d5f5fULL /* "__main__" */

/* A path does not tell where a program's packages begin, but its module's __name__ does. That is
 * the first of the module's globals. One that is run with -m has only __package__, the third. */
WALK_INLINE void python_send_name(walk_ref ref, struct walk *walk, __u64 word, __u64 globals) {
    const struct python_layout *layout = &python_of(walk)->layout;
    __u64 keys = python_word(ref, globals + layout->header_size + PYTHON_DICT_KEYS_AT);
    struct python_entries entries =
        python_entries_of(layout, keys, python_word(ref, keys + sizeof(__u64)));
    __u64 first_value = entries.address + entries.size - sizeof(__u64);
    struct sent_text *hint = &walk->capture.name.texts[SENT_HINT];
    bool has_hint = python_capture_text(ref, SENT_HINT, python_word(ref, first_value));
    if (has_hint && python_text_is(hint, PYTHON_TEXT_MAIN))
        has_hint =
            python_capture_text(ref, SENT_HINT, python_word(ref, first_value + 2 * entries.size));
    if (!has_hint)
        hint->size = 0;
    walk->capture.name.word = word;
    walk_send_name(ref);
}

/* Sends the names that were read last if need be, and returns the frame's line or 0. */
WALK_INLINE __u32 python_announce(walk_ref ref, struct walk *walk, __u64 id, __u64 code,
                                  __u64 globals) {
    const struct python_lines *lines = &python_of(walk)->lines;
    __u64 word = capture_word(walk, CAPTURED_FRAME, id);
    __u64 place = capture_line_memo(
        walk, id, capture_mix(capture_mix(lines->table, lines->line), lines->instruction));
    struct walk_memo memo;
    if (!walk->capture.skips_lines && walk_recall(ref, place, &memo))
        return memo.first;
    bool was_sent = walk_name_was_sent(ref, word);
    if (!was_sent)
        python_send_name(ref, walk, word, globals);
    int line = walk->capture.skips_lines ? -1 : python_find_line(ref, code);
    if (line >= 0 && was_sent)
        walk_remember(ref, place, (struct walk_memo){.first = line});
    return line > 0 ? line : 0;
}

/* Returns an enum capture_status, as the next two do. */
WALK_FUNCTION int python_capture_code(walk_ref ref, __u64 code, __u64 globals) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return CAPTURE_BROKEN;
    struct python_capture *python = python_of(walk);
    const struct python_layout *layout = &python->layout;
    if (!walk_read_memory(ref, code, python->bytes, PYTHON_CODE_BYTES) ||
        python_field(python, layout->header_size - sizeof(__u64)) != layout->code_type)
        return CAPTURE_BROKEN;
    __u64 name = python_field(python, layout->code.name), id = 0;
    __u64 file = python_field(python, layout->code.file);
    python->lines.table = python_field(python, layout->code.lines);
    python->lines.line = python_field(python, layout->code.first_line);
    if (file != python->file)
        python->file = python_capture_text(ref, SENT_FILE, file) ? file : 0;
    if (python->file && python_capture_text(ref, SENT_FUNCTION, name)) {
        /* From 3.13 a frame that only checks what __init__ returns lies above it, and has this for
         * its name and for its file's. */
        if (name == file &&
            python_text_is(&walk->capture.name.texts[SENT_FUNCTION], PYTHON_TEXT_INIT))
            return CAPTURE_GO_ON;
        id = capture_frame_id(walk);
        capture_push_line(ref, python_announce(ref, walk, id, code, globals));
    }
    python->run_is_open = true;
    return capture_push(walk, CAPTURED_FRAME, id);
}

WALK_FUNCTION int python_capture_frame(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return CAPTURE_BROKEN;
    struct python_capture *python = python_of(walk);
    const struct python_layout *layout = &python->layout;
    __u64 frame = python->frame;
    if (!frame)
        return python->run_is_open ? CAPTURE_BROKEN : CAPTURE_WHOLE;
    bool is_object = layout->run_end == PYTHON_EACH_FRAME;
    if (!walk_read_memory(ref, frame, python->bytes,
                          is_object ? PYTHON_FRAME_OBJECT_BYTES : PYTHON_FRAME_BYTES))
        return CAPTURE_BROKEN;
    __u64 instruction = python_field(python, layout->frame.instruction);
    python->lines.instruction = is_object ? (__u32)instruction : instruction;
    python->lines.copy = (__u32)python_field(python, layout->frame.copy);
    python->frame = python_field(python, layout->frame.caller);
    __u8 mark = python_field(python, layout->frame.mark);

    if (layout->run_end != PYTHON_ENTRY_FRAME || mark < PYTHON_FIRST_ENTRY_OWNER) {
        python->last_frame = frame;
        int status =
            python_capture_code(ref, python_field(python, layout->frame.code) & ~PYTHON_TAG_MASK,
                                python_field(python, layout->frame.globals));
        if (status != CAPTURE_GO_ON || layout->run_end == PYTHON_ENTRY_FRAME ||
            (layout->run_end == PYTHON_MARKED_FRAME && !mark))
            return status;
    } else if (!python->run_is_open) {
        /* From 3.15 every thread's frames end with one more, which stands for no run. */
        return python->frame ? capture_push(walk, CAPTURED_EMPTY_RUN, 0) : CAPTURE_WHOLE;
    }
    capture_end_run(walk);
    python->run_is_open = false;
    return CAPTURE_GO_ON;
}

WALK_INLINE int python_capture_frames(walk_ref ref) {
    for (int frames = 0; frames < CAPTURE_MAX_FRAMES; frames++) {
        int status = python_capture_frame(ref);
        if (status != CAPTURE_GO_ON)
            return status;
    }
    return CAPTURE_TOO_DEEP;
}

WALK_INLINE int python_capture(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return CAPTURE_BROKEN;
    struct python_capture *python = python_of(walk);
    python->file = python->last_frame = python->run_is_open = 0;
    python->lines.bytes_left = PYTHON_TABLE_BYTES_PER_SAMPLE;
    python_find_frame(ref);
    int status = python_capture_frames(ref);
    /* The state that was remembered may be a freed one. */
    if (status == CAPTURE_BROKEN)
        walk_remember(ref, python_thread_memo(walk), (struct walk_memo){0});
    /* This counts only where the native stack shows that the thread runs Python code. */
    if (!python->own_thread)
        status = CAPTURE_BROKEN;

    /* A thread that `threading` has started begins with a method of its Thread object. */
    const struct task_identity *task = &walk->sample.task;
    if (task->tid != task->pid && python->last_frame) {
        __u64 self = python_word(ref, python->last_frame + python->layout.frame.locals);
        capture_push(walk, CAPTURED_THREAD, status == CAPTURE_WHOLE ? self & ~PYTHON_TAG_MASK : 0);
        walk_note_transient(ref, (__u64)task->tid << 32);
    }
    return status == CAPTURE_WHOLE && python->has_subinterpreters ? CAPTURE_INNERMOST : status;
}
