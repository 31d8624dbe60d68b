/* pthread_getspecific() from outside. In the wrong library these give 0 or garbage. */
#pragma once

#include "runtimes/perl/capture_state.h"
#include "runtimes/thread_record.h"

/* glibc has an array of blocks, whose entries are a sequence number and the value. */
#define PERL_GLIBC_KEYS_PER_BLOCK 32

WALK_INLINE __u64 perl_glibc_specific(walk_ref ref, struct walk *walk, __u64 key) {
    __u64 blocks = own_thread_record(ref, walk) + GLIBC_KEY_BLOCKS_AT;
    __u64 block =
        perl_word(ref, perl_of(walk), blocks + key / PERL_GLIBC_KEYS_PER_BLOCK * sizeof(__u64));
    return perl_word(ref, perl_of(walk),
                     block + (key % PERL_GLIBC_KEYS_PER_BLOCK * 2 + 1) * sizeof(__u64));
}

WALK_INLINE __u64 perl_musl_specific(walk_ref ref, struct walk *walk, __u64 key) {
    __u64 values = perl_word(ref, perl_of(walk), own_thread_record(ref, walk) + MUSL_KEY_VALUES_AT);
    return perl_word(ref, perl_of(walk), values + key * sizeof(__u64));
}
