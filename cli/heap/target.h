/* A process that is to be attached to. */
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
