/* A process that is to be attached to, and what can be learnt of it without disturbing it. */
#pragma once

#include "base/error.h"
#include "daemon/processes/procfs.h"

typedef struct Target {
    int pidfd;
    ProcfsStatus status;
    KernelMapping library; /* libjvm's code */
} Target;

#define TARGET_INIT ((Target){.pidfd = -1})

/* Refuses what is not a HotSpot JVM. */
int target_open(Target *target, uint32_t pid, Error *error);
void target_clear(Target *target);

/* Refuses unless SIGQUIT would make it start its attach listener. That signal kills a JVM that is
 * starting or runs with -Xrs, and has others print every thread's stack into their own output.
 * It forks, so no thread may exist yet. */
int target_check_signal_is_safe(const Target *target, Error *error);
