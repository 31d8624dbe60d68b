/* What recent walks found out about a place in the code. Between two samples the profiled programs
 * push all of ours out of the caches, so a walk costs what it reads; a memo is one read in place
 * of a search.
 *
 * A key is the hash_pair() of an owner and a place. All CPUs share the memos without a lock. An
 * entry's check covers its key and its content, so one that is half written, or another key's, is
 * just not found. */
#pragma once

#include "bpf/hash.h"
#include "walk/walk.h"

#define MEMO_BITS 15

struct memo_entry {
    __u64 check;
    struct walk_memo memo;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << MEMO_BITS);
    __type(key, __u32);
    __type(value, struct memo_entry);
} memos SEC(".maps");

static __always_inline __u32 memo_place(__u64 key) {
    return key >> (64 - MEMO_BITS);
}

static __always_inline volatile struct memo_entry *memo_entry_at(__u32 place) {
    return bpf_map_lookup_elem(&memos, &place);
}

static __always_inline bool memo_get(__u64 key, struct walk_memo *ret) {
    const volatile struct memo_entry *entry = memo_entry_at(memo_place(key));
    if (!entry)
        return false;
    *ret = (struct walk_memo){entry->memo.first, entry->memo.second};
    return (entry->check ^ ret->first ^ ret->second) == key;
}

static __always_inline void memo_put(__u64 key, struct walk_memo memo) {
    volatile struct memo_entry *entry = memo_entry_at(memo_place(key));
    if (!entry)
        return;
    entry->memo.first = memo.first;
    entry->memo.second = memo.second;
    entry->check = key ^ memo.first ^ memo.second;
}
