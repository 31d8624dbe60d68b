#include "daemon/jobs.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

enum {
    MAX_UNFINISHED = 8192,
    USUAL_THREADS = 2,
    THREAD_STACK_SIZE = 1 << 20
};
/* When no job has started for this long while others wait, an idle thread joins in. */
#define SLOW_AFTER (2 * NSEC_PER_MSEC)
/* And after this long, every thread is taken to hang. */
#define HUNG_AFTER (20 * NSEC_PER_MSEC)

typedef struct JobQueue {
    Job *first, *last;
} JobQueue;

struct JobPool {
    int event_fd;
    size_t unfinished; /* only the event loop counts */
    pthread_t threads[JOB_POOL_MAX_THREADS];
    size_t thread_count;

    pthread_mutex_t lock; /* of all below */
    pthread_cond_t wake;
    JobQueue queued, finished;
    size_t queued_count, idle_threads;
    nsec_t last_start;
    bool closing;
};

static void queue_push(JobQueue *queue, Job *job) {
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
}

static Job *take_job(JobPool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->idle_threads++;
    while (!pool->queued.first && !pool->closing)
        pthread_cond_wait(&pool->wake, &pool->lock);
    pool->idle_threads--;

    Job *job = pool->queued.first;
    if (job) {
        pool->queued.first = job->next;
        pool->queued_count--;
        pool->last_start = clock_now(CLOCK_MONOTONIC);
    }
    pthread_mutex_unlock(&pool->lock);
    return job;
}

static void *work(void *argument) {
    JobPool *pool = argument;
    for (Job *job; (job = take_job(pool));) {
        job->run(job);
        pthread_mutex_lock(&pool->lock);
        queue_push(&pool->finished, job);
        bool is_last = !pool->queued.first;
        pthread_mutex_unlock(&pool->lock);
        if (is_last)
            eventfd_write(pool->event_fd, 1);
    }
    return NULL;
}

/* With the lock held. If a thread cannot start, the next call tries again. */
static void add_thread(JobPool *pool) {
    sigset_t all, old;
    pthread_attr_t attributes;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    if (pthread_create(&pool->threads[pool->thread_count], &attributes, work, pool) == 0)
        pool->thread_count++;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    pthread_attr_destroy(&attributes);
}

int job_pool_new(JobPool **ret) {
    CLEANUP(closep) int event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (event_fd < 0)
        return negative_errno();
    JobPool *pool = malloc(sizeof(*pool));
    if (!pool)
        return -ENOMEM;
    *pool = (JobPool){.event_fd = TAKE_FD(event_fd),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .wake = PTHREAD_COND_INITIALIZER};
    *ret = pool;
    return 0;
}

void job_pool_free(JobPool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    close(pool->event_fd);
    free(pool);
}

int job_pool_fd(const JobPool *pool) {
    return pool->event_fd;
}

void job_pool_submit(JobPool *pool, Job *job) {
    pool->unfinished++;
    pthread_mutex_lock(&pool->lock);
    queue_push(&pool->queued, job);
    pool->queued_count++;
    pthread_mutex_unlock(&pool->lock);
}

nsec_t job_pool_dispatch(JobPool *pool) {
    if (pool->unfinished == 0)
        return 0;
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    pthread_mutex_lock(&pool->lock);
    bool spare = pool->idle_threads > 0;
    /* With all threads there and busy, the first to finish takes what waits. */
    bool waiting = pool->queued_count > 0 && (spare || pool->thread_count < JOB_POOL_MAX_THREADS);
    nsec_t patience = spare || pool->thread_count < USUAL_THREADS ? SLOW_AFTER : HUNG_AFTER;
    bool needs_thread =
        waiting && (pool->idle_threads == pool->thread_count || now - pool->last_start >= patience);
    if (needs_thread)
        pool->last_start = now;
    if (needs_thread && !spare)
        add_thread(pool);
    nsec_t due_at = waiting ? pool->last_start + patience : 0;
    pthread_mutex_unlock(&pool->lock);
    if (needs_thread && spare)
        pthread_cond_signal(&pool->wake);
    return due_at;
}

void job_pool_complete(JobPool *pool) {
    if (pool->unfinished == 0)
        return;
    pthread_mutex_lock(&pool->lock);
    Job *job = TAKE_PTR(pool->finished.first);
    pthread_mutex_unlock(&pool->lock);

    for (Job *next; job; job = next) {
        next = job->next;
        pool->unfinished--;
        job->done(job);
    }
}

bool job_pool_is_idle(const JobPool *pool) {
    return pool->unfinished == 0;
}

bool job_pool_is_full(const JobPool *pool) {
    return pool->unfinished >= MAX_UNFINISHED;
}

bool job_pool_keeps_up(JobPool *pool) {
    pthread_mutex_lock(&pool->lock);
    bool keeps_up = pool->queued_count == 0;
    pthread_mutex_unlock(&pool->lock);
    return keeps_up;
}
