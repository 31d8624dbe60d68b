/* Tells what BPF has not met lately, so that only that wakes the daemon. It is a Bloom filter: a
 * race or a collision costs or saves one wake-up. */
#pragma once

#include "bpf/hash.h"

#define SEEN_SLOTS 8192
/* A slot's bits count for 2^40 ns, 18 minutes, so that the filter never fills up. */
#define SEEN_ERA_SHIFT 40
#define SEEN_BITS 56

/* Each is an era above SEEN_BITS bits. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SEEN_SLOTS);
    __type(key, __u32);
    __type(value, __u64);
} seen SEC(".maps");

static __always_inline bool is_first_sight(__u64 owner, __u64 id, __u64 now) {
    __u64 hash = hash_pair(owner, id);
    hash = hash_pair(0, hash ^ hash >> 32);
    __u32 index = (hash >> 32) % SEEN_SLOTS;
    __u64 *slot = bpf_map_lookup_elem(&seen, &index);
    if (!slot)
        return false;
    __u64 era = now >> SEEN_ERA_SHIFT << SEEN_BITS, bit = 1ULL << (hash >> 48) % SEEN_BITS;
    __u64 known = (*slot ^ era) >> SEEN_BITS ? era : *slot;
    if (known & bit)
        return false;
    *slot = known | bit;
    return true;
}
