/* On arm64 a thread's record ends at the thread pointer. Its size depends on the C library and on
 * that one's version. */
#pragma once

#include "walk/walk.h"

/* Where a record leads to the values of the thread's keys. */
#define GLIBC_KEY_BLOCKS_AT 0x310
#define MUSL_KEY_VALUES_AT 112

#define GLIBC_FIRST_KEY_BLOCK_AT 0x110
#define GLIBC_RECORD_MIN_SIZE 1728
#define MUSL_RECORD_SIZE 200
#define THREAD_RECORD_ALIGNMENT 16
/* No two threads' are this close, as each but the first lies on its thread's stack. */
#define THREAD_RECORD_MAX_SIZE 2560
#define THREAD_RECORD_MEMO_MARK (1ULL << 59) /* no pc has it */

WALK_INLINE bool is_own_thread_record(const struct walk *walk, __u64 record) {
    return walk->capture.thread_pointer - record - 1 < THREAD_RECORD_MAX_SIZE;
}

/* Either library's record points into itself. */
WALK_FUNCTION int thread_record_has_size(walk_ref ref, __u64 size) {
    const struct walk *walk = walk_get(ref);
    if (!walk)
        return false;
    __u64 record = walk->capture.thread_pointer - size, word = 0;
    bool is_musl = size == MUSL_RECORD_SIZE;
    return walk_read_memory(ref, record + (is_musl ? 0 : GLIBC_KEY_BLOCKS_AT), &word,
                            sizeof(word)) &&
           word == record + (is_musl ? 0 : GLIBC_FIRST_KEY_BLOCK_AT);
}

/* Or 0. */
WALK_FUNCTION int thread_record_size(walk_ref ref) {
    struct walk_memo memo;
    if (walk_recall(ref, THREAD_RECORD_MEMO_MARK, &memo))
        return (int)memo.first;
    int size = MUSL_RECORD_SIZE;
    while (!thread_record_has_size(ref, size)) {
        size = size == MUSL_RECORD_SIZE ? GLIBC_RECORD_MIN_SIZE : size + THREAD_RECORD_ALIGNMENT;
        if (size > THREAD_RECORD_MAX_SIZE)
            return 0;
    }
    walk_remember(ref, THREAD_RECORD_MEMO_MARK, (struct walk_memo){.first = size});
    return size;
}

WALK_INLINE __u64 own_thread_record(walk_ref ref, const struct walk *walk) {
    return walk->capture.thread_pointer - thread_record_size(ref);
}
