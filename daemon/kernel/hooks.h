/* Which BPF programs each event needs, and whether this kernel has their hooks. Needs no privilege.
 */
#pragma once

#include "daemon/events.h"

typedef struct Hooks {
    EventSet offered;
    Error problems[EVENT_COUNT]; /* why an event is not */
    uint32_t chosen;             /* among the programs that have a substitute */
} Hooks;

void hooks_probe(Hooks *ret);

/* The events that need a program on this kernel; all for those that follow processes. */
EventSet hooks_events_of(const Hooks *hooks, const char *program);
