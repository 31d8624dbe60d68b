/* Loads the BPF object, and attaches its programs. */
#pragma once

#include "daemon/events.h"
#include "daemon/kernel/scope.h"

typedef struct Programs Programs;

typedef struct ProgramsConfig {
    const Scope *scope;
    EventSet events;
    unsigned frequency; /* the cpu timer's; it also sets how finely other events are sampled */
    size_t max_waiting_bytes; /* of samples in the pipeline */
    bool skips_lines;
} ProgramsConfig;

/* An event that the kernel cannot offer, here or when attaching, is left out and has a problem. It
 * is a failure only if none remains. */
int programs_load(const ProgramsConfig *config, Programs **ret, Error *error);
void programs_free(Programs *programs);
DEFINE_CLEANUP(Programs *, programs_free)

/* Attaches those that name their own hook; the timer's is attached to each CPU's event.
 * `for_long` defers the one that finds requests under an I/O limit at every context switch. */
int programs_attach(Programs *programs, bool for_long, Error *error);
int programs_attach_deferred(Programs *programs);
void programs_detach(Programs *programs);

/* These change a scope of cgroups. */
int programs_add_cgroup(const Programs *programs, uint64_t id);
void programs_remove_cgroup(const Programs *programs, uint64_t id);

EventSet programs_events(const Programs *programs);
/* Whether an event's uprobes are set as in uprobe_link.h, rather than by the opener. */
bool programs_use_uprobe_links(const Programs *programs, enum event_id event);
/* Why an event that was asked for is off, or NULL. */
const char *programs_problem(const Programs *programs, enum event_id event);

/* The descriptors stay the Programs'. A program's is negative if its event is off. */
int programs_map_fd(const Programs *programs, const char *name);
int programs_program_fd(const Programs *programs, const char *name);
int programs_fault_program_fd(const Programs *programs);

/* Starts an iterator program, and returns the descriptor to read it from. */
int programs_iterate(const Programs *programs, const char *name);
/* The same for a task iterator and one thread; -ENOTSUP before Linux 6.1. */
int programs_iterate_thread(const Programs *programs, const char *name, uint32_t tid);

/* Sums over all CPUs, since loading. */
int programs_read_counters(const Programs *programs, uint64_t ret[COUNTER_COUNT]);
