/* Makes samples of the threads that an iterator has found waiting. A job copies their stacks, one
 * for each process, and the samples then enter the pipeline as hand-overs do. */
#pragma once

#include "base/cursor.h"
#include "daemon/sources/source.h"

/* Their stacks must fit among the samples that wait in the pipeline, or they stay incomplete for as
 * long as the wait lasts. Returns how many more waits may be opened now. */
size_t stuck_threads_allowance(const SourceConfig *config);

/* The next of an iterator's output, with its kernel frames after it; NULL at the end. */
const struct stuck_thread *stuck_thread_read(Cursor *output);

/* Start with all but `copies`. */
typedef struct StuckThreads {
    const SourceConfig *config;
    enum event_id event;
    EventStore *store;
    void *source;
    ARRAY(struct StackCopy *) copies;
} StuckThreads;

/* `detail` says which wait the sample is of. If that is an open one, it must have been added to the
 * open waits. */
void stuck_threads_add(StuckThreads *threads, const struct stuck_thread *thread,
                       const struct sample_detail *detail);
/* Submits the jobs, and leaves it empty. Fits CLEANUP. */
void stuck_threads_start(StuckThreads *threads);
