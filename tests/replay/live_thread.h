/* A thread of a running process, as the source of samples. This parses the process's files without
 * a sandbox, so use it on the tests' own workloads only. */
#pragma once

#include "tests/replay/saved_sample.h"

/* One at a time. The indexes of files are kept from one to the next. */
int live_thread_open(uint32_t pid, uint32_t tid, SavedSample *ret);
/* Attaches to the thread with ptrace, and reads its registers. */
int live_thread_stop(SavedSample *sample);
int live_thread_read_registers(SavedSample *sample);
