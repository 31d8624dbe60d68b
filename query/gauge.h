/* Gauges are not summed over time: a report takes each owner's latest reading, or its highest. A
 * reading is all of an owner's rows with one time, whatever their labels and stacks. */
#pragma once

#include "query/scan.h"

/* A process, else a cgroup, else the host. Its strings are the coverage's, so it can be a key. */
typedef struct GaugeOwner {
    const char *event, *host, *cgroup;
    uint64_t pid;
    nsec_t start_time;
} GaugeOwner;

GaugeOwner gauge_owner(CoverageBuilder *builder, Segment *segment, uint32_t source);

/* At the first segment that has a selected gauge, it looks ahead through the whole window. */
int gauge_find_latest_readings(Scan *scan);
bool gauge_is_latest_reading(Scan *scan, const Row *row);
