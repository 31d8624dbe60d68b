/* What the daemon's side of the event sources works with. All of it outlives them. */
#pragma once

#include "daemon/kernel/opener.h"
#include "daemon/kernel/programs.h"
#include "daemon/pipeline/open_waits.h"
#include "daemon/pipeline/pipeline.h"

typedef struct SourceConfig {
    const Programs *programs;
    Opener *opener;
    JobPool *jobs;
    ProcessTable *processes;
    CgroupTable *cgroups;
    OpenWaits *open_waits;
    Pipeline *pipeline;
    StoreWriter *writer;
} SourceConfig;
