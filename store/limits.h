/* What bounds a store's size and age. */
#pragma once

#include "base/error.h"
#include "store/record.h"

#define STORE_DEFAULT_MAX_AGE (14 * NSEC_PER_DAY)
/* The lowest size cap. */
#define STORE_MIN_SIZE ((uint64_t)64 << 10)

/* Zero means the default. */
typedef struct StoreLimits {
    uint64_t max_size; /* of the segments: a tenth of the filesystem, at most 4 GiB */
    nsec_t max_age;
    nsec_t segment_span; /* an hour */
    /* It may be a slip, so what was stored under another age limit keeps that one. */
    bool max_age_is_ambiguous;
    uint64_t samples_per_sum; /* fewer are not worth summing: a million */
} StoreLimits;

/* Logs the history that a writer with these limits would thin or delete because they are new. It
 * changes nothing, and takes no lock. A writer logs the same itself before it acts. */
int store_forecast(const char *folder, const StoreLimits *wanted);

/* The failure of a writer whose folder was removed and cannot be made again. */
#define STORE_GONE (-ENOMEDIUM)
