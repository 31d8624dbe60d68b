/* Pushes a frame under the names of its code. Each object's type is checked on the way, so while a
 * compaction has moved one, its frame is pushed without names. */
#pragma once

#include "runtimes/ruby/capture_lines.h"

/* An operator's ID is its serial number. Any other has four bits below that, and is far larger. */
#define RUBY_MAX_OPERATOR_ID 1023
#define RUBY_ID_SERIAL_SHIFT 4
/* The table is an Array of Arrays, each with the name and the Symbol of this many. */
#define RUBY_IDS_PER_ARRAY 512
#define RUBY_STATIC_SYMBOL(id) ((id) << 8 | 0xc)
#define RUBY_DYNAMIC_SYMBOL_ID_AT 32
#define RUBY_ID_MEMO_MARK (3ULL << 60)   /* no pc or thread has it */
#define RUBY_TEXT_MAIN 0x3e6e69616d3cULL /* "<main>" */

/* For the texts that were read last. Returns the word's value. */
WALK_INLINE __u64 ruby_announce(walk_ref ref, struct walk *walk) {
    __u64 value = capture_frame_id(walk), word = capture_word(walk, CAPTURED_FRAME, value);
    if (!walk_name_was_sent(ref, word)) {
        walk->capture.name.word = word;
        walk->capture.name.texts[SENT_HINT].size = 0;
        walk_send_name(ref);
    }
    return value;
}

/* The same for `frame`, whose iseq has this body. It pushes the frame's line. */
WALK_INLINE __u64 ruby_announce_at_line(walk_ref ref, struct walk *walk, __u64 body) {
    struct ruby_capture *ruby = ruby_of(walk);
    if (ruby->rescue_line || ruby->pc_lags || walk->capture.skips_lines) {
        capture_push_line(ref, ruby->rescue_line ? ruby->rescue_line - 1 : 0);
        return ruby_announce(ref, walk);
    }
    __u64 value = capture_frame_id(walk);
    __u64 place = capture_line_memo(
        walk, value, capture_mix(capture_mix(body, ruby->frame.pc), ruby->location.path));
    struct walk_memo memo;
    if (!walk_recall(ref, place, &memo)) {
        memo = (struct walk_memo){.first = ruby_find_line(ref, body)};
        if (walk_name_was_sent(ref, capture_word(walk, CAPTURED_FRAME, value)))
            walk_remember(ref, place, memo);
        else
            ruby_announce(ref, walk);
    }
    capture_push_line(ref, memo.first);
    return value;
}

/* Prefers the real path, which is absolute. Code without a file has nil for that. */
WALK_INLINE bool ruby_capture_path(walk_ref ref, struct walk *walk, __u64 path) {
    if (ruby_capture_text(ref, SENT_FILE, path))
        return true;
    __u64 real_at = ruby_element_at(ref, ruby_of(walk), path, 1), paths[2];
    if (!real_at || !RUBY_READ(ref, real_at - sizeof(__u64), paths))
        return false;
    return ruby_capture_text(ref, SENT_FILE, paths[1]) ||
           ruby_capture_text(ref, SENT_FILE, paths[0]);
}

/* The label of a file's top level lies among the interpreter's constants. A forked process has not
 * touched their pages, and so BPF cannot read them. Returns whether this is such a body. */
WALK_INLINE bool ruby_name_top_level(walk_ref ref, struct walk *walk, __u64 body) {
    __u32 type;
    if (!RUBY_READ(ref, body, type) || (type != RUBY_BODY_TOP && type != RUBY_BODY_MAIN))
        return false;
    struct sent_text *label = &walk->capture.name.texts[SENT_FUNCTION];
    walk_store_word(label->bytes, RUBY_TEXT_MAIN);
    label->hash = capture_mix(walk->capture.seed, RUBY_TEXT_MAIN);
    label->size = sizeof("<main>") - 1;
    label->is_cut = false;
    return true;
}

/* Returns an enum capture_status, as ruby_push_c_method() does. */
WALK_FUNCTION int ruby_push_iseq(walk_ref ref, __u64 iseq) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return CAPTURE_BROKEN;
    struct ruby_capture *ruby = ruby_of(walk);
    __u64 value = 0;
    if (ruby_read_object(ref, ruby, iseq, RUBY_INTERNAL_TYPE_MASK, RUBY_TYPE_ISEQ) &&
        RUBY_READ(ref, ruby->object.body + RUBY_LOCATION_AT, ruby->location)) {
        __u64 body = ruby->object.body;
        if (ruby->location.path != ruby->path)
            ruby->path =
                ruby_capture_path(ref, walk, ruby->location.path) ? ruby->location.path : 0;
        if (ruby->path && (ruby_capture_text(ref, SENT_FUNCTION, ruby->location.label) ||
                           ruby_name_top_level(ref, walk, body)))
            value = ruby_announce_at_line(ref, walk, body);
    }
    ruby->rescue_line = 0;
    return capture_push(walk, CAPTURED_FRAME, value);
}

/* Reads an ID's name into SENT_FUNCTION. The Symbol beside it proves that the entry is this ID's.
 */
WALK_INLINE bool ruby_capture_id(walk_ref ref, struct ruby_capture *ruby, __u64 id) {
    __u64 serial = id > RUBY_MAX_OPERATOR_ID ? id >> RUBY_ID_SERIAL_SHIFT : id;
    __u64 at = ruby_element_at(ref, ruby, ruby_word(ref, ruby->layout.id_table),
                               serial / RUBY_IDS_PER_ARRAY);
    at = ruby_element_at(ref, ruby, ruby_word(ref, at), serial % RUBY_IDS_PER_ARRAY * 2);
    struct {
        __u64 name, symbol;
    } entry;
    return RUBY_READ(ref, at, entry) &&
           (entry.symbol == RUBY_STATIC_SYMBOL(id) ||
            ruby_word(ref, entry.symbol + RUBY_DYNAMIC_SYMBOL_ID_AT) == id) &&
           ruby_capture_text(ref, SENT_FUNCTION, entry.name);
}

/* A C method has a name and no file. A method's ID is never freed, so its word is remembered. */
WALK_FUNCTION int ruby_push_c_method(walk_ref ref, __u64 method_entry) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return CAPTURE_BROKEN;
    struct ruby_capture *ruby = ruby_of(walk);
    if (!ruby_read_object(ref, ruby, method_entry, RUBY_INTERNAL_TYPE_MASK, RUBY_TYPE_METHOD_ENTRY))
        return capture_push(walk, CAPTURED_FRAME, 0);
    __u64 id = ruby_word(ref, ruby->object.definition + RUBY_DEFINITION_ID_AT);
    struct walk_memo memo;
    if (walk_recall(ref, id | RUBY_ID_MEMO_MARK, &memo) &&
        walk_name_was_sent(ref, capture_word(walk, CAPTURED_FRAME, memo.first)))
        return capture_push(walk, CAPTURED_FRAME, memo.first);
    if (!ruby_capture_id(ref, ruby, id))
        return capture_push(walk, CAPTURED_FRAME, 0);

    struct sent_text *file = &walk->capture.name.texts[SENT_FILE];
    ruby->path = file->hash = file->size = file->is_cut = 0;
    memo = (struct walk_memo){.first = ruby_announce(ref, walk)};
    walk_remember(ref, id | RUBY_ID_MEMO_MARK, memo);
    return capture_push(walk, CAPTURED_FRAME, memo.first);
}
