/* On x86-64, glibc and musl both make the thread pointer the address of a thread's record. */
#pragma once

#include "walk/walk.h"

/* Where a record leads to the values of the thread's keys. */
#define GLIBC_KEY_BLOCKS_AT 0x510
#define MUSL_KEY_VALUES_AT 128

WALK_INLINE bool is_own_thread_record(const struct walk *walk, __u64 record) {
    return record == walk->capture.thread_pointer;
}

WALK_INLINE __u64 own_thread_record(walk_ref ref, const struct walk *walk) {
    return walk->capture.thread_pointer;
}
