/* Learns a process's mappings from /proc, where events have not told of them all. */
#pragma once

#include "daemon/processes/process.h"

/* Sets `scan` to SCAN_RUNNING until a job has read them. Events must be applied up to the present
 * before that job completes, or an exec in the meantime would go unnoticed. */
void process_scan(Process *process, MappedFiles *files, JobPool *jobs);
