/* Threads for whatever can block on a profiled process: opening its files, reading its /proc or
 * its memory. The event loop never waits for those. A job that hangs costs one thread, and another
 * is started in its place, up to a limit. */
#pragma once

#include "base/clock.h"
#include "base/macro.h"

#define JOB_POOL_MAX_THREADS 64

typedef struct Job Job;

/* The first member of the job's own struct, which belongs to the pool until `done` is called. */
struct Job {
    void (*run)(Job *job);  /* on a thread of the pool */
    void (*done)(Job *job); /* then on the event loop, from job_pool_complete() */
    Job *next;
};

typedef struct JobPool JobPool;

int job_pool_new(JobPool **ret);
/* Only when job_pool_is_idle(): a job that hangs still uses what it was given. */
void job_pool_free(JobPool *pool);

/* Signals when the threads have run out of jobs. It is never read, so watch its edges. */
int job_pool_fd(const JobPool *pool);
/* The job waits for job_pool_dispatch(), so that one wake-up of one thread serves many. */
void job_pool_submit(JobPool *pool, Job *job);
/* Sets a thread to the jobs that wait, and another if that one is slow or hangs. Returns when to
 * call this again, or 0 if no job waits or no thread is left. */
nsec_t job_pool_dispatch(JobPool *pool);
/* Calls `done` of those that have run. */
void job_pool_complete(JobPool *pool);
bool job_pool_is_idle(const JobPool *pool);
/* Whether so many are unfinished that work which grows with the number of processes should not be
 * submitted. */
bool job_pool_is_full(const JobPool *pool);
/* Whether no job waits for a thread. */
bool job_pool_keeps_up(JobPool *pool);
