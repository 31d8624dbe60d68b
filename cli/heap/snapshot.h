/* Writes the samples of the event `heap` to a file. */
#pragma once

#include "cli/common/output.h"
#include "daemon/processes/cgroups.h"
#include "daemon/processes/process.h"
#include "store/writer.h"

/* Starts zeroed, and must not move once it has begun. */
typedef struct HeapSnapshot {
    Output output;
    StoreWriter *writer;
    Sample model; /* who, for each sample; the caller sets its time */
    AppPolicy apps;
    ProcessNaming naming;
    Process *process;
    CgroupTable *cgroups;
    ProcessInfo of_file;
} HeapSnapshot;

int heap_snapshot_open(HeapSnapshot *snapshot, const char *path, Error *error);
/* Fits CLEANUP. */
void heap_snapshot_clear(HeapSnapshot *snapshot);

/* One of these says whose heap it is. */
int heap_snapshot_of_process(HeapSnapshot *snapshot, const ProcfsStatus *status);
void heap_snapshot_of_file(HeapSnapshot *snapshot);

/* Fits a visitor of samples. */
int heap_snapshot_add(void *context, const Sample *sample);
int heap_snapshot_commit(HeapSnapshot *snapshot, nsec_t pause, Error *error);
