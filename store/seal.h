/* Rewrites a file's segments in their sealed or thinned form. It works from the file alone, so it
 * runs on any thread, and a journal left by a crash is sealed like any other. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct SealOptions {
    /* Of the events that have stacks, keeps totals and a subset: see store/thinning.h. */
    bool thin;
    uint64_t max_size;       /* of the output, or 0 */
    const atomic_bool *stop; /* may be NULL */
} SealOptions;

/* Appends to `output`. Fails with -EBADMSG if the input is damaged, as a rewrite would hide that;
 * with -EFBIG beyond `max_size`; and with -ECANCELED. An empty journal gives no output. */
int seal_file(int input, int output, const SealOptions *options);
