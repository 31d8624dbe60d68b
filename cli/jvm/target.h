/* A process that is to be attached to. */
#pragma once

#include "base/error.h"
#include "daemon/processes/procfs.h"

typedef struct Target {
    int pidfd;
    ProcfsStatus status;
    KernelMapping library; /* libjvm's code */
    uid_t own_uid;
    gid_t own_gid;
} Target;

#define TARGET_INIT ((Target){.pidfd = -1})

/* Refuses what is not a HotSpot JVM. */
int target_open(Target *target, uint32_t pid, Error *error);
void target_clear(Target *target);

/* Returns an O_PATH descriptor of a folder as the JVM sees it, perhaps in another namespace. */
int target_open_folder(const Target *target, const char *path);

/* Its folders are another user's, so their entries are touched only between these two. */
int target_become_its_user(const Target *target);
void target_become_ourselves(const Target *target);
