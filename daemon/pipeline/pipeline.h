/* The way of a raw sample to the store. Most lack nothing. One may have to wait, in turn,
 *
 *   for its process's mappings to be read from /proc,
 *   for the index of each file that its walk or its names need,
 *   for the lines of those files, unless it needs its process's runtime, which must be quick,
 *   for the job in which its process's runtime walks and names generated code or a thread,
 *   and, under `record`, for a perf map that is written only at exit.
 *
 * Samples wait independently, so a stalled file delays only those that need it. Waiting is limited
 * in time and in bytes; past either, a sample is stored with what there is, marked and counted. */
#pragma once

#include "daemon/pipeline/namer.h"
#include "daemon/pipeline/runtime.h"
#include "daemon/processes/process_table.h"

typedef struct PipelineConfig {
    Namer *namer;
    const Binaries *binaries;
    ProcessTable *processes;
    CodePublisher *publisher;
    JobPool *jobs;
    Runtimes *runtimes;
    Interpreters *interpreters;
    bool wait_for_exit;
    nsec_t max_wait;
    size_t max_waiting_bytes;
    uint64_t max_awaited_lines; /* as index_lines_size() counts */
    /* Called whenever much of the indexes may have been read; it may release their pages. */
    void (*after_reading)(void *context);
    void *context;
} PipelineConfig;

typedef struct Pipeline Pipeline;

int pipeline_new(const PipelineConfig *config, Pipeline **ret);
void pipeline_free(Pipeline *pipeline);

/* Takes the sample. */
void pipeline_add(Pipeline *pipeline, RawSample *sample);
/* Moves on what can move, and starts the runtimes' jobs: all, or those that should not wait for
 * more samples. Call it after a batch of anything. */
void pipeline_advance(Pipeline *pipeline, bool start_all);

/* Timer samples that lack nothing are stored many at a time, so that each finds in the caches much
 * of what the last one read. They hold on to their process and files, but not to kernel symbols or
 * cgroups. So call this before any of those goes, and before a flush. */
void pipeline_store_ready(Pipeline *pipeline);

/* Samples that wait may take `room` bytes more than they do now, or `least` in all, within the
 * config's limit. Returns whether the last such limit has cut a wait short. */
bool pipeline_limit_growth(Pipeline *pipeline, uint64_t room, size_t least);

/* No sample waits for an exit any more. */
void pipeline_stop_waiting_for_exit(Pipeline *pipeline);
/* Stores all that wait. Returns how many are lost, being in a job that hangs. */
size_t pipeline_give_up(Pipeline *pipeline);
bool pipeline_has_waiting(const Pipeline *pipeline);
/* How many were stored because they could wait no longer. */
size_t pipeline_count_cut_short(const Pipeline *pipeline);
