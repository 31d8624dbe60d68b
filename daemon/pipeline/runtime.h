/* The runtimes of one process, which walk and name its generated code. That reads the process's
 * files and memory, so runtime_work() runs as a job; the other calls are the event loop's. */
#pragma once

#include "daemon/kernel/programs.h"
#include "daemon/pipeline/process_notes.h"
#include "daemon/pipeline/raw_sample.h"

typedef ARRAY(RawSample *) SampleList;

/* What all processes' runtimes share, a limit on their memory above all. It must outlive them. */
typedef struct Runtimes Runtimes;

/* `unused` has a RUNTIME_BIT for each runtime that is never attached. */
int runtimes_new(unsigned unused, const Programs *programs, ProcessNotes *notes, Runtimes **ret);
void runtimes_free(Runtimes *runtimes);
/* Of the names that they have cached. */
size_t runtimes_memory(const Runtimes *runtimes);
/* Those that have rested longest drop their names, until the rest is within `limit` or at work. */
void runtimes_shrink(Runtimes *runtimes, size_t limit);

typedef struct Runtime Runtime;

/* That of the sample's process, which owns it. It is made on first need; NULL without memory. */
Runtime *runtime_of(Runtimes *runtimes, JobPool *jobs, const RawSample *sample);

/* Finishes each sample's walk as far as its files allow, and fills its `generated`.
 * Those frames last until runtime_end_work(). */
void runtime_begin_work(Runtime *runtime, bool has_ended);
void runtime_work(Runtime *runtime, const SampleList *samples);
void runtime_end_work(Runtime *runtime);

/* The runtime may be at work during these, or NULL. */
/* Whether one of them steps through the process's generated code and names it. All its samples then
 * need it, for their thread's name, and none waits for a perf map that is written at exit. */
bool runtime_steps(const Runtime *runtime);
/* Whether one does so, or may come to. */
bool runtime_may_step(const Runtime *runtime, const AddressSpace *space);
