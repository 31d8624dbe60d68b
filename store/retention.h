/* Decides from a folder's catalogue what to thin and what has expired. It touches no file. */
#pragma once

#include "store/format.h"

typedef struct CatalogEntry {
    uint64_t number, size;
    SegmentHeader header; /* of the file's first segment; zeroed if that cannot be read */
    bool is_stuck;        /* it cannot be rewritten, so it stays as it is until it is deleted */
} CatalogEntry;

/* Oldest first. */
typedef ARRAY(CatalogEntry) Catalog;

/* What a file takes of the size cap: whole blocks, so that `du` agrees. */
uint64_t retention_charge(uint64_t size);
uint64_t retention_used(const Catalog *catalog);

/* How much of the cap files with all their samples may take; the rest is for thinned ones. */
static inline uint64_t retention_room_in_full(uint64_t max_size) {
    return max_size / 2;
}

/* The oldest file that is not thinned, if such files take more than their room. Else NULL. */
CatalogEntry *retention_next_to_thin(const Catalog *catalog, uint64_t max_size);

/* How many of the oldest files have expired. `boot` has this boot's ID and uptime.
 *
 * A file must be too old by two clocks: the wall clock, and the time that machines have been up
 * since it was written. So a step of the wall clock erases nothing, and neither does an import of
 * old samples or a move to a machine with a long uptime. */
size_t retention_expired(const Catalog *catalog, nsec_t max_age, nsec_t now,
                         const SegmentHeader *boot);
