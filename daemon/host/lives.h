/* Stores each process's life: when it ends, and now and then while it runs.
 *
 * Processes too short to be sampled draw on a budget, a twentieth of the store over its retention.
 * Past that they are summed up by app, so that a fork storm cannot push profiles out. */
#pragma once

#include "base/table.h"
#include "daemon/processes/process.h"
#include "store/writer.h"

typedef struct Lives {
    StoreWriter *writer;
    nsec_t cost;     /* of one life, in time to earn it back */
    nsec_t spent_to; /* the budget is whole again at this time, in CLOCK_MONOTONIC */
    Table summaries; /* app -> Summary */
} Lives;

void lives_init(Lives *lives, StoreWriter *writer);
void lives_clear(Lives *lives);

/* Sets the budget. */
void lives_fit(Lives *lives, uint64_t max_size, nsec_t max_age);

void lives_store_running(Lives *lives, Process *process, CgroupInfo *cgroup, uint64_t peak_memory);
/* `time` is on the wall clock. `record` is NULL if the exit was missed. */
void lives_store_end(Lives *lives, Process *process, CgroupInfo *cgroup, nsec_t time,
                     const struct exit_record *record);
void lives_store_summaries(Lives *lives);
