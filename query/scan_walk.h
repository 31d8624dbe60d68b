/* The half of query/scan.h that goes from file to file. */
#pragma once

#include "query/scan.h"

typedef struct Walk {
    SegmentVisitor visit; /* or NULL */
    void *context;
    bool reads_only_indexes; /* so a sum's outlines serve as well as the segments */
} Walk;

int scan_walk(Scan *scan, const Walk *walk);

/* Whether the segment with this header is to be visited. */
static inline bool scan_wants(const Scan *scan, const SegmentHeader *header) {
    if (scan->only && header->flags & SEGMENT_SEALED &&
        spans_length_within(scan->only, (Span){header->first, header->last}) == 0)
        return false;
    return header->version > 0 &&
           (scan->seeks_lives ? header->last + LIFE_RUNNING_SPAN > scan->since
                              : scan_overlaps(scan, header->first, header->last));
}
