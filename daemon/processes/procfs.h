/* What /proc tells of a process that ran before the recorder did, or whose events were lost.
 * Reading another process's mappings waits for its locks, so that is for a job's thread. */
#pragma once

#include "base/array.h"
#include "base/clock.h"
#include "daemon/processes/kernel_mapping.h"
#include "walk/records.h"

/* /proc gives start times in these. */
#define PROCFS_TICK (10 * NSEC_PER_MSEC)

/* Without the " (deleted)" that the kernel may have added. */
size_t procfs_path_length(const char *path);

typedef ARRAY(KernelMapping) ProcfsMappings;

/* `id` may be any thread's: the main thread's /proc is empty once that has ended. */
int procfs_read_mappings(uint32_t id, ProcfsMappings *mappings);
void procfs_mappings_clear(ProcfsMappings *mappings);

/* An O_PATH descriptor of the file that the process maps from `start` to `end`. */
int procfs_locate_mapping(uint32_t id, uint64_t start, uint64_t end);
/* The same for the first file that it maps shared and writable, and whose path matches a glob. */
int procfs_locate_written_file(uint32_t id, const char *glob);

typedef struct ProcfsStatus {
    struct task_identity task; /* without its thread, exec and cgroup */
    uint32_t parent_pid, namespace_pid;
    uint32_t gid; /* the effective one */
} ProcfsStatus;

int procfs_read_status(uint32_t pid, ProcfsStatus *ret);

typedef struct ProcfsMemory {
    uint64_t resident, peak;
} ProcfsMemory;

/* Waits for no lock of the process's, so the event loop may call it. -ESRCH if it is gone. */
int procfs_read_memory(uint32_t pid, ProcfsMemory *ret);

/* Whether the thread has let go of its memory, or is gone. It waits for no lock either. */
bool procfs_is_exiting(uint32_t tid);

/* Opens /proc/ID/NAME and returns the descriptor. */
int procfs_open(uint32_t id, const char *name, int flags);
