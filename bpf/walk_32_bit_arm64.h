/* A 32-bit ARM program has no frame layout to rely on, so its stack is only its innermost frame. */
#pragma once

#include "bpf/walk_bpf.h"

/* Returns an enum walk_status. */
__noinline int walk_32_bit(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (walk) {
        walk->sample.is_32_bit = true;
        walk_push(walk, WORD_NATIVE, walk->position.pc);
    }
    return WALK_32_BIT;
}
