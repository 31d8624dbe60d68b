/* Keeps named samples that cannot be stored yet. What they have in common is kept once, and
 * nothing goes until all does. */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "store/record.h"

typedef struct Stash {
    Table texts, processes, cgroups, frames, nodes;
    ARRAY(Frame *) stack;
    ARRAY(uint32_t) lines;
} Stash;

/* Who, when, the value and the stack. */
typedef struct Stashed {
    nsec_t time;
    uint64_t value;
    const char *thread;
    uint32_t process, cgroup, node, tid, cpu;
} Stashed;

Stash stash_of_none(void);
/* It stays usable. */
void stash_clear(Stash *stash);

/* The sample must have a process and a cgroup. Returns 0 or -ENOMEM. */
int stash_put(Stash *stash, const Sample *sample, Stashed *ret);
/* Valid until the next call of any of these. */
Sample stash_get(Stash *stash, const Stashed *stashed);

/* The number of frames and of places in the tree of stacks, which bounds its memory. */
static inline size_t stash_size(const Stash *stash) {
    return stash->frames.count + stash->nodes.count;
}
