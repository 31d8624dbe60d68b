/* Reads the current process's memory. */
#pragma once

#include "bpf/kernel_types.h"

static __always_inline __u64 user_word(__u64 address) {
    __u64 word;
    bpf_probe_read_user(&word, sizeof(word), (const void *)address); /* zero on failure */
    return word;
}
