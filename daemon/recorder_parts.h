/* What a recorder is made of; only for recorder*.c. */
#pragma once

#include "daemon/cadence.h"
#include "daemon/intake.h"
#include "daemon/kernel/bpf_sizes.h"
#include "daemon/kernel/own_memory.h"
#include "daemon/memory_cap.h"
#include "daemon/recorder.h"

struct Recorder {
    RecorderConfig config;
    nsec_t max_wait; /* of a sample, for its names */
    StoreWriter *writer;

    /* Each uses only those before it. */
    Opener *opener;
    Programs *programs;
    BpfSizes bpf_sizes; /* until `kernel` has them */
    Binaries *binaries;
    KernelSymbols *kernel;
    CgroupTable *cgroups;
    JobPool *jobs;
    MappedFiles *files;
    CodePublisher *publisher;
    ProcessNotes notes;
    Runtimes *runtimes;
    Interpreters *interpreters;
    ProcessTable *processes;
    OpenWaits *open_waits;
    Namer *namer;
    Pipeline *pipeline;
    Sources *sources;
    Cpus *cpus;
    Monitor *monitor;
    Intake *intake;

    sd_event *loop;
    Cadence cadence;
    nsec_t jobs_due_at; /* when the pool wants another look, or 0 */
    nsec_t drained_at, flushed_at, flushed_at_wall;
    OwnMemory memory;
    MemoryCap cap;              /* without a limit under `record` */
    uint64_t least_file_memory; /* what was resident when no index was */
    unsigned flushes;
    bool store_fails;
};

/* Once all its parts are made. */
int recorder_start_memory_cap(Recorder *recorder, Error *error);
/* After each turn. */
void recorder_keep_memory_cap(Recorder *recorder);
/* Within a turn, where nothing else can be given up. The context is the recorder. */
void recorder_check_index_pages(void *context);
/* After each flush. */
void recorder_give_back_memory(Recorder *recorder);
