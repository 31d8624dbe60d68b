/* The capture of an interpreter's frames, which lie in its heap and not on the native stack.
 *
 * They are gone before the daemon could finish a hand-over, so BPF takes them all at once, before
 * the native walk and apart from it. The daemon later splices the two (runtimes/splice.h).
 *
 * A frame's word is a hash of the text of its names, which BPF sends whenever it has not done so
 * lately. So an object that is freed and reused can never get another's name, a process need not
 * outlive its samples, and processes that run the same code share the names. The hash starts from a
 * secret and the user, so that no user can supply the names of another. */
#pragma once

#include "walk/records.h"
#include "walk/words.h"

#define CAPTURE_LAYOUT_WORDS 9
#define CAPTURE_STATE_SIZE 512
/* Bounds what a process that keeps making up names costs. The rest come with later samples. */
#define CAPTURE_MAX_NEW_NAMES 128

/* The kinds of an interpreter's words, which come innermost first. A run is the frames that one
 * native call of the interpreter's loop executes. */
enum captured_kind {
    CAPTURED_FRAME = 8,  /* its value is 0 if its names could not be read */
    CAPTURED_LAST_FRAME, /* the outermost of its run */
    CAPTURED_EMPTY_RUN,
    CAPTURED_THREAD, /* no frame: the object that has the thread's name */
    CAPTURED_LINE,   /* of the frame that comes next, which may also have none */
};

enum capture_status {
    CAPTURE_NOT_TRIED,
    CAPTURE_GO_ON,
    CAPTURE_WHOLE,
    CAPTURE_INNERMOST, /* whole, but the thread may have outer frames in another interpreter */
    CAPTURE_TOO_DEEP,
    CAPTURE_BROKEN,
    /* Whole, but the innermost loop may be calling native code without having a run. */
    CAPTURE_LOOSE_END,
};

/* Of a longer text the end is kept, which says more of a path or a qualified name. */
#define SENT_TEXT_SIZE 256

struct sent_text {
    __u64 hash;
    __u32 size;
    __u16 width; /* of a code point, in bytes */
    __u16 is_cut;
    __u8 bytes[SENT_TEXT_SIZE + sizeof(__u64)];
};

enum sent_text_slot {
    SENT_FUNCTION,
    SENT_FILE,
    SENT_HINT, /* is no part of the hash, and is read only to be sent */
    SENT_TEXT_COUNT,
};

/* RECORD_NAME comes before the first sample that has its word. */
struct name_record {
    struct record_header header;
    __u64 word; /* as a CAPTURED_FRAME */
    struct sent_text texts[SENT_TEXT_COUNT];
};

struct capture {
    __u64 thread_pointer;
    __u64 seed;
    __u64 era;                                       /* of the names that the daemon keeps */
    __u64 names_left;                                /* that this sample may send */
    __u64 skips_lines;                               /* where finding them takes work */
    __u64 state[CAPTURE_STATE_SIZE / sizeof(__u64)]; /* the runtime's; it starts with its layout */
    struct name_record name;
};

/* The kind of a captured word, or 0 for any other. */
static inline __u32 captured_kind(__u64 word) {
    __u32 kind = word_type(word) & 15;
    return kind >= CAPTURED_FRAME ? kind : 0;
}

static inline __u64 capture_mix(__u64 hash, __u64 value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}
