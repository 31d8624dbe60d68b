/* The state of a capture of PHP's frames, and how it makes a word of a function. */
#pragma once

#include "runtimes/php/layout.h"
#include "walk/capture_steps.h"

/* Unlike other runtimes' hints, it is part of a frame's hash. */
#define PHP_SENT_CLASS SENT_HINT

struct php_capture {
    struct php_layout layout;
    __u64 next_frame;
    __u64 file, class;     /* what the slots for them hold, or 0 */
    __u64 words_in_runs;   /* the count of words when the last run ended */
    __u64 generator_frame; /* the frame that was captured last, if it is a generator's */
    __u64 delegator;       /* the next generator to capture in a chain of `yield from`, or 0 */
    __u64 first_delegator; /* the place of that chain's first word */
    struct php_frame frame;
    struct php_function function;
    struct php_string string;
    struct php_source source;
} __attribute__((may_alias));

_Static_assert(sizeof(struct php_layout) <= CAPTURE_LAYOUT_WORDS * sizeof(__u64), "it must fit");
_Static_assert(sizeof(struct php_capture) <= CAPTURE_STATE_SIZE, "it must fit");

WALK_INLINE struct php_capture *php_of(struct walk *walk) {
    return (struct php_capture *)walk->capture.state;
}

/* The word at `address`, or 0. */
WALK_INLINE __u64 php_word(walk_ref ref, __u64 address) {
    __u64 word = 0;
    return walk_read_memory(ref, address, &word, sizeof(word)) ? word : 0;
}

/* Reads a string into a slot. Returns whether it could. */
WALK_FUNCTION int php_capture_text(walk_ref ref, __u64 slot, __u64 address) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    struct php_string *string = &php_of(walk)->string;
    return walk_read_memory(ref, address, string, sizeof(*string)) &&
           (string->type & PHP_TYPE_MASK) == PHP_TYPE_STRING && string->length >> 32 == 0 &&
           capture_text(ref, slot, address + sizeof(*string), string->length, 1);
}

WALK_INLINE void php_clear_text(struct walk *walk, enum sent_text_slot slot) {
    struct sent_text *text = &walk->capture.name.texts[slot];
    text->hash = walk->capture.seed;
    text->size = text->is_cut = 0;
}

/* Fills the slots from `function`, which was read at `address`. Returns whether it could. A caller
 * is often in the same file and class, which are then not read again. */
WALK_INLINE bool php_capture_names(walk_ref ref, struct walk *walk, __u64 address) {
    struct php_capture *php = php_of(walk);
    if (php->function.type == PHP_BUILT_IN) {
        php->file = 0;
        php_clear_text(walk, SENT_FILE);
    } else {
        if (!walk_read_memory(ref, address + php->layout.at.function_file, &php->source,
                              sizeof(php->source)))
            return false;
        __u64 file = php->source.file;
        if (file != php->file)
            php->file = php_capture_text(ref, SENT_FILE, file) ? file : 0;
        if (!php->file)
            return false;
    }

    /* A file's top level has the class of the method that included it. */
    __u64 class = php->function.name ? php->function.class : 0;
    if (!class) {
        php_clear_text(walk, PHP_SENT_CLASS);
    } else if (class != php->class) {
        php->class = 0;
        if (!php_capture_text(ref, PHP_SENT_CLASS, php_word(ref, class + PHP_CLASS_NAME_AT)))
            return false;
    }
    php->class = class;

    if (php->function.name)
        return php_capture_text(ref, SENT_FUNCTION, php->function.name);
    php_clear_text(walk, SENT_FUNCTION);
    return true;
}

/* Or 0, also for one that cannot be of the function that was read last. */
WALK_INLINE __u32 php_line_of(walk_ref ref, const struct php_capture *php, __u64 instruction) {
    if (!instruction || php->function.type == PHP_BUILT_IN)
        return 0;
    __u32 line = php_word(ref, instruction + PHP_INSTRUCTION_LINE_AT);
    return line >= php->source.first_line && line <= php->source.last_line ? line : 0;
}

/* Pushes `function`, which was read at `address`, and is at `instruction` unless that is 0. Returns
 * an enum capture_status. */
WALK_FUNCTION int php_push_function(walk_ref ref, __u64 address, __u64 instruction) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return CAPTURE_BROKEN;
    if (!php_capture_names(ref, walk, address))
        return capture_push(walk, CAPTURED_FRAME, 0);
    if (!walk->capture.skips_lines)
        capture_push_line(ref, php_line_of(ref, php_of(walk), instruction));
    __u64 class_hash = walk->capture.name.texts[PHP_SENT_CLASS].hash;
    __u64 id = capture_mix(capture_frame_id(walk), class_hash) >> 8 | 1;
    __u64 word = capture_word(walk, CAPTURED_FRAME, id);
    if (!walk_name_was_sent(ref, word)) {
        walk->capture.name.word = word;
        walk_send_name(ref);
    }
    return capture_push(walk, CAPTURED_FRAME, id);
}

/* Reads `function`. Returns whether it is one. */
WALK_INLINE bool php_read_function(walk_ref ref, struct php_capture *php, __u64 address) {
    if (!walk_read_memory(ref, address, &php->function, sizeof(php->function)))
        return false;
    __u8 type = php->function.type;
    return type == PHP_BUILT_IN || type == PHP_USER_CODE || type == PHP_EVALUATED_CODE;
}

WALK_INLINE void php_end_run(struct walk *walk) {
    capture_end_run(walk);
    php_of(walk)->words_in_runs = walk->sample.word_count;
}
