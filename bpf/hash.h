/* The hash behind the memos and the filter of what was seen. */
#pragma once

#include "bpf/kernel_types.h"

/* Ids of one owner never share a hash. Its high bits are the well mixed ones. */
static __always_inline __u64 hash_pair(__u64 owner, __u64 id) {
    return (owner * 0xc2b2ae3d27d4eb4fULL + id) * 0x9e3779b97f4a7c15ULL;
}
