/* Sets an event's uprobes in the processes of the scope, and takes them out again.
 *
 * A uprobe overwrites a byte of a process's code. Each is tied to one process, so others that share
 * the file are not touched, and to a descriptor of ours, so the kernel removes it when we end,
 * however we end. It outlasts an exec, and a forked child has none until it gets its own.
 *
 * Setting and removing wait for the process's locks, so both are jobs. */
#pragma once

#include "daemon/sources/source.h"

#define PROBES_OUT_OF_MEMORY "there is too little memory"

typedef struct ProbeSite {
    uint64_t address; /* the file's own */
    const char *program;
    bool awaits_probe; /* its process sees to it that nothing is missed */
} ProbeSite;

typedef ARRAY(ProbeSite) ProbeSites;

typedef struct ProbePlan {
    enum event_id event;
    /* The one mapping of a process that may have sites, or NULL. Without this, any may. */
    const Mapping *(*only_mapping)(const AddressSpace *space);
    /* Adds the sites of a file, whose index may be NULL. They are set in that order, and
     * removed in the reverse. Returns NULL, or why the file cannot be probed. */
    const char *(*find_sites)(const SourceConfig *config, const MappedFile *file,
                              ProbeSites *sites);
    /* Its sites are where functions start, and each must fire once in a call. */
    bool counts_entries;
    /* If not 0, a process that BPF counts more traps of is left alone for a while. */
    unsigned max_traps_per_second;
    const char *why_paused, *pause_tally;
    /* If not NULL, counts the processes that start, and the libraries that are loaded, and run
     * before their probes are set. */
    const char *late_tally;
} ProbePlan;

typedef struct Probes {
    const SourceConfig *config;
    const ProbePlan *plan;
    Table processes; /* by pid */
    size_t probed;   /* of those */
    size_t busy;     /* jobs */
    nsec_t started_at, looked_at_all;
} Probes;

Probes probes_of_none(const SourceConfig *config, const ProbePlan *plan);

/* These take a Probes, and fit SourceOps for a source whose state starts with one. */
void probes_clear(void *state);
void probes_advance(void *state);
void probes_stop(void *state);
bool probes_cover(void *state, uint32_t pid);
