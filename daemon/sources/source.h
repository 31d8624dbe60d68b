/* The daemon's side of an event other than cpu. A new one is a bpf/source_*.h, a source_*.c with
 * these operations, and a row each in sources.c, events.c and kernel/hooks.c. */
#pragma once

#include "daemon/kernel/opener.h"
#include "daemon/kernel/programs.h"
#include "daemon/pipeline/open_waits.h"
#include "daemon/pipeline/pipeline.h"

/* All of it outlives the sources. */
typedef struct SourceConfig {
    const Programs *programs;
    Opener *opener;
    JobPool *jobs;
    ProcessTable *processes;
    CgroupTable *cgroups;
    KernelSymbols *kernel;
    Pipeline *pipeline;
    EventSink sink;
    struct CallTargets *calls;
    unsigned frequency; /* the cpu timer's, by which other events are sampled more finely too */
} SourceConfig;

/* The event loop calls these, with `state_size` bytes of the source's own. All but `store` may be
 * NULL. */
typedef struct SourceOps {
    EventSet events; /* it runs if any of them is recorded */
    bool polls; /* it has rounds of its own to make, and so wants the ring drained more often */
    size_t state_size;
    int (*init)(void *state, const SourceConfig *config);
    /* Only when no job runs. It follows a failed init() too. */
    void (*clear)(void *state);

    /* Takes a sample, to add it to the pipeline later. */
    void (*hold)(void *state, RawSample *sample);
    /* For a record that is no sample. Returns whether it was this source's. */
    bool (*take_record)(void *state, const struct record_header *record);
    EventStore *store;

    /* These three end with stop(). The first says when the next drain should begin. */
    nsec_t (*due_at)(const void *state);
    void (*before_drain)(void *state);
    void (*advance)(void *state);
    /* `stopped_at` is 0 until stop(). */
    void (*after_drain)(void *state, nsec_t stopped_at);
    void (*stop)(void *state);
    /* Stores what it still holds, once the pipeline is empty. */
    void (*finish)(void *state);

    /* As recorder_has_probed(). */
    bool (*has_probed)(void *state, uint32_t pid);
} SourceOps;
