/* Which BPF programs each event needs, and whether this kernel has their hooks. */
#pragma once

#include "daemon/events.h"

/* Stands in for the fentry program at I/O limits. */
#define HOOK_OF_EVERY_SWITCH "on_throttled_wait"
/* Stands in for the fexit program on the scheduler, on arm64. */
#define HOOK_BY_KPROBE "on_switch_end"

typedef struct Hooks {
    EventSet offered;
    Error problems[EVENT_COUNT]; /* why an event is not */
    uint64_t chosen;             /* among the programs that have a substitute */
    uint32_t bio_queued_flag;    /* BIO_TRACE_COMPLETION as a mask; BPF cannot relocate that enum */
    uint32_t throttle_function;  /* the BTF id of the function that applies I/O limits, or 0 */
    bool throttle_has_prefix;    /* its name begins with __, as from Linux 5.16 */
    bool throttle_is_traceable;
    bool iterates_one_thread;   /* as from Linux 6.1; older kernels would list all */
    uint32_t schedule_function; /* its BTF id, where fexit on it is in doubt; or 0 */
    bool waits_need_kprobe;
    EventSet with_uprobe_links; /* the events whose uprobes are set as in uprobe_link.h */
} Hooks;

/* Needs no privilege. */
void hooks_probe(Hooks *ret);
/* Tries the hooks of `events` that a kernel can have and still refuse. Needs the right to load BPF.
 */
void hooks_try(Hooks *hooks, EventSet events);

/* The events that need a program on this kernel; all for those that follow processes. */
EventSet hooks_events_of(const Hooks *hooks, const char *program);
