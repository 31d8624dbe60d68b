/* The places in an allocator's code where the malloc event sets its probes, as an index has them.
 */
#pragma once

#include <stdint.h>

#define ALLOCATOR_MAX_SITES 128

typedef enum AllocatorSiteKind {
    SITE_RETURN, /* an instruction that returns from one of the functions that allocate */
    SITE_FILL,   /* one that leaves it for memset() or its like, which returns the block */
    /* The entries of functions, by their arguments. */
    SITE_FREE,
    SITE_MALLOC,
    SITE_CALLOC,
    SITE_REALLOC,
    SITE_MEMALIGN,
    SITE_POSIX_MEMALIGN,
    ALLOCATOR_SITE_KINDS,
} AllocatorSiteKind;

typedef struct AllocatorSite {
    uint64_t address, kind;
} AllocatorSite;
