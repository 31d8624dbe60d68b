/* Holds each disk sample back until its request completes, which gives its latency. */
#pragma once

#include "daemon/sources/source_config.h"

typedef struct DiskSource {
    const SourceConfig *config;
    Table pending; /* by bio and time of submission */
    size_t bytes;
} DiskSource;

DiskSource disk_source_of(const SourceConfig *config);
void disk_source_clear(DiskSource *source);

/* Takes the sample. */
void disk_source_add(DiskSource *source, RawSample *sample);
void disk_source_complete(DiskSource *source, const struct disk_done_record *record);
/* Passes on what was submitted before `time`. A request that hangs gets its age as its latency. */
void disk_source_expire(DiskSource *source, nsec_t time);
