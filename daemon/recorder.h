/* The whole pipeline from the CPUs' timers to a store writer, beside the caller's event loop.
 * retroprofd runs one on the machine, and `retroprof record` on a command. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/events.h"
#include "daemon/kernel/scope.h"
#include "daemon/pipeline/lines.h"
#include "daemon/pipeline/runtime.h"
#include "store/writer.h"

#define FREQUENCY_MAX 20000
#define MAX_MEMORY_LEAST ((uint64_t)32 << 20)

typedef struct RecorderConfig {
    Scope *scope; /* must outlive the recorder */
    unsigned frequency;
    EventSet events;
    struct CallTargets *calls; /* for the event call; the recorder notes there what it finds */
    unsigned unused_runtimes;  /* RUNTIME_BITs */
    AppPolicy apps;            /* its rules stay the caller's */
    const char *const *debug_folders; /* ends with NULL; may be NULL */
    LinesMode lines;
    uint64_t max_memory; /* 0 for the default */
    bool allow_unsafe_kernel;
    /* Nobody reads the store until the end, so samples may wait for a perf map written at exit. */
    bool one_shot;
} RecorderConfig;

/* Each words what it refuses. */
int recorder_parse_frequency(const char *text, unsigned *ret, Error *error);
int recorder_parse_jvm_mode(const char *text, unsigned *unused_runtimes, Error *error);
int recorder_parse_lines_mode(const char *text, LinesMode *ret, Error *error);
int recorder_parse_max_memory(const char *text, uint64_t *ret, Error *error);

typedef struct Recorder Recorder;

/* Checks the host, loads the programs, and gives up the privileges that recording does not need.
 * It forks, and privileges are a thread's: no thread may exist yet, a store writer's included. */
int recorder_new(const RecorderConfig *config, Recorder **ret, Error *error);
void recorder_free(Recorder *recorder);
DEFINE_CLEANUP(Recorder *, recorder_free)

/* Starts sampling. The writer and the loop must outlive the recorder. */
int recorder_start(Recorder *recorder, sd_event *loop, StoreWriter *writer, Error *error);

/* Records, and serves the loop, until that ends. Returns its exit code, or a negative errno if the
 * recorder breaks. */
int recorder_run(Recorder *recorder);

/* For a process that the caller holds still: whether it has all the probes that its present
 * mappings call for. `held_since` is CLOCK_MONOTONIC. */
bool recorder_has_probed(Recorder *recorder, uint32_t pid, nsec_t held_since);

/* After the loop has ended: stops sampling, names what it holds, and flushes the writer. */
int recorder_stop(Recorder *recorder, Error *error);
