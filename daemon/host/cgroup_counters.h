/* CPU throttling and memory of the cgroups that have run lately. Throttling is counted where the
 * quota is set, so that is read for the cgroups above them too. */
#pragma once

#include "daemon/host/readings.h"
#include "daemon/processes/cgroups.h"

typedef struct CgroupCounters {
    Table throttling; /* cgroup id -> Odometer, for those that have had a quota */
    nsec_t read_at;
} CgroupCounters;

#define CGROUP_COUNTERS_INIT ((CgroupCounters){.throttling = TABLE_OF(uint64_t, Odometer)})

/* For each cgroup that is there when recording starts, so that its past is not taken for news. */
void cgroup_counters_baseline(CgroupCounters *counters, uint64_t id, int folder_fd);

void cgroup_counters_read(CgroupCounters *counters, CgroupTable *cgroups, const Subject *host);
void cgroup_counters_clear(CgroupCounters *counters);
