/* The half of query/scan.h that goes from file to file. */
#pragma once

#include "query/scan.h"

typedef struct Walk {
    SegmentVisitor visit; /* or NULL */
    void *context;
    bool reads_only_indexes; /* so a sum's outlines serve as well as the segments */
} Walk;

int scan_walk(Scan *scan, const Walk *walk);
