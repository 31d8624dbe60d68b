#include "daemon/kernel/still_thread.h"

#include <bpf/bpf.h>
#include <pthread.h>

#include "base/clock.h"

/* A thread that waits in one place again and again is soon back there. */
#define MAX_TRIES 8
#define PAUSE (200 * NSEC_PER_USEC)

/* The program has one place for its answer. */
static pthread_mutex_t answer_lock = PTHREAD_MUTEX_INITIALIZER;

/* False if the thread runs, or is gone. */
static bool look(const StillThread *thread, struct thread_stop *ret) {
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &thread->handle,
                .ctx_size_in = sizeof(thread->handle));
    int program = programs_program_fd(thread->programs, "look_at_thread");
    int answer = programs_map_fd(thread->programs, "thread_stops");
    uint32_t zero = 0;
    pthread_mutex_lock(&answer_lock);
    bool is_still = bpf_prog_test_run_opts(program, &run) == 0 && run.retval &&
                    bpf_map_lookup_elem(answer, &zero, ret) == 0;
    pthread_mutex_unlock(&answer_lock);
    return is_still;
}

static bool will_do(const StillThread *thread, const struct thread_stop *now) {
    const struct thread_stop *found = &thread->stop;
    switch (thread->stand_in) {
    case STAND_IN_SAME_CALL:
        return thread_stops_in_same_call(found, now);
    case STAND_IN_SAME_STATE:
        return (now->state == WAIT_RUNNABLE) == (found->state == WAIT_RUNNABLE);
    default:
        return now->switches == found->switches;
    }
}

bool still_thread_read(StillThread *thread, void (*read)(void *context), void *context) {
    for (int tries = thread->stand_in == STAND_IN_NONE ? 1 : MAX_TRIES; tries > 0; tries--) {
        struct thread_stop before, after;
        if (look(thread, &before) && will_do(thread, &before)) {
            thread->stop = before;
            read(context);
            if (look(thread, &after) && after.switches == before.switches)
                return true;
        } else if (tries > 1) {
            nanosleep(&(struct timespec){.tv_nsec = PAUSE}, NULL);
        }
    }
    return false;
}
