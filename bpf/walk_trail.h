/* The memos that a thread's last walk read. Its next walk mostly has the same outer frames, but
 * learns of each only from the one before, and so would wait for memory once a frame. Reading the
 * old memos first, all together, waits a few times in all.
 *
 * A trail only warms the caches, and nothing that is read by it is used. So it needs no lock and no
 * check, and one that is stale or another thread's cannot change a stack. */
#pragma once

#include "bpf/walk_cache.h"

#define TRAIL_LENGTH 64
#define TRAIL_COUNT 256

/* Of a longer walk it keeps the outer end, which changes least. */
struct trail {
    __u64 length;
    __u16 places[TRAIL_LENGTH];
};

_Static_assert(MEMO_BITS <= 16, "a place fits");

/* Each at its thread's id's remainder. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, TRAIL_COUNT);
    __type(key, __u32);
    __type(value, struct trail);
} trails SEC(".maps");

static __always_inline struct trail *trail_of(__u32 tid) {
    __u32 index = tid % TRAIL_COUNT;
    return bpf_map_lookup_elem(&trails, &index);
}

static __always_inline void trail_add(struct trail *trail, __u64 key) {
    trail->places[trail->length++ % TRAIL_LENGTH] = memo_place(key);
}

__noinline int trail_follow(__u32 tid) {
    const struct trail *trail = trail_of(tid);
    for (__u32 i = 0; trail && i < TRAIL_LENGTH && i < trail->length; i++) {
        const volatile struct memo_entry *entry = memo_entry_at(trail->places[i]);
        if (!entry)
            break;
        /* It may lie in two cache lines. */
        (void)entry->check;
        (void)entry->memo.second;
    }
    return 0;
}
