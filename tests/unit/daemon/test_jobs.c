#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/epoll.h>

#include "daemon/jobs.h"
#include "tests/unit/unit.h"

typedef struct Tally {
    sem_t gate; /* a job that hangs waits here */
    atomic_size_t started;
    size_t done;
} Tally;

typedef struct TestJob {
    Job job;
    Tally *tally;
} TestJob;

typedef struct Fixture {
    JobPool *pool;
    Tally quick, hung;
} Fixture;

static void run_quickly(Job *job) {
    ((TestJob *)job)->tally->started++;
}

static void hang(Job *job) {
    run_quickly(job);
    sem_wait(&((TestJob *)job)->tally->gate);
}

static void finish(Job *job) {
    ((TestJob *)job)->tally->done++;
    free(job);
}

static void submit(Fixture *fixture, Tally *tally, size_t count) {
    for (size_t i = 0; i < count; i++) {
        TestJob *job = malloc(sizeof(*job));
        assert_non_null(job);
        *job = (TestJob){{tally == &fixture->hung ? hang : run_quickly, finish}, tally};
        job_pool_submit(fixture->pool, &job->job);
    }
}

static void take_turn(Fixture *fixture) {
    job_pool_dispatch(fixture->pool);
    poll(NULL, 0, 1);
    job_pool_complete(fixture->pool);
}

static void release_all(Fixture *fixture) {
    for (int i = 0; i < JOB_POOL_MAX_THREADS; i++)
        sem_post(&fixture->hung.gate);
    while (!job_pool_is_idle(fixture->pool))
        take_turn(fixture);
}

static int set_up(void **state) {
    Fixture *fixture = *state = calloc(1, sizeof(*fixture));
    return fixture && sem_init(&fixture->hung.gate, 0, 0) == 0 ? job_pool_new(&fixture->pool) : -1;
}

static int tear_down(void **state) {
    CLEANUP(freep) Fixture *fixture = *state;
    release_all(fixture);
    job_pool_free(fixture->pool);
    return 0;
}

/* A lost wake-up hangs this test. */
static void test_every_batch_ends_with_a_signal(void **state) {
    Fixture *fixture = *state;
    CLEANUP(closep) int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    assert_int_equal(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, job_pool_fd(fixture->pool), &event), 0);

    uint64_t seed = 1;
    for (size_t submitted = 0; submitted < 1000;) {
        size_t count = 1 + random_below(&seed, 8);
        submit(fixture, &fixture->quick, count);
        submitted += count;
        while (!job_pool_is_idle(fixture->pool)) {
            epoll_wait(epoll_fd, &event, 1, job_pool_dispatch(fixture->pool) ? 1 : -1);
            job_pool_complete(fixture->pool);
        }
        assert_int_equal(fixture->quick.started, submitted);
        assert_int_equal(fixture->quick.done, submitted);
    }
}

static void test_jobs_get_past_those_that_hang(void **state) {
    Fixture *fixture = *state;
    submit(fixture, &fixture->hung, 3);
    submit(fixture, &fixture->quick, 10);
    while (fixture->quick.done < 10)
        take_turn(fixture);
    assert_true(job_pool_keeps_up(fixture->pool));
    assert_false(job_pool_is_idle(fixture->pool));
    assert_int_equal(fixture->hung.done, 0);
}

static void test_with_all_threads_hung_it_rests_fills_and_recovers(void **state) {
    Fixture *fixture = *state;
    submit(fixture, &fixture->hung, JOB_POOL_MAX_THREADS);
    while (fixture->hung.started < JOB_POOL_MAX_THREADS)
        take_turn(fixture);

    size_t waiting = 0;
    for (; !job_pool_is_full(fixture->pool); waiting++)
        submit(fixture, &fixture->quick, 1);
    assert_int_equal(job_pool_dispatch(fixture->pool), 0);
    assert_false(job_pool_keeps_up(fixture->pool));
    assert_int_equal(fixture->quick.started, 0);

    release_all(fixture);
    assert_int_equal(fixture->quick.done, waiting);
    assert_false(job_pool_is_full(fixture->pool));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_every_batch_ends_with_a_signal, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_jobs_get_past_those_that_hang, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_with_all_threads_hung_it_rests_fills_and_recovers,
                                        set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
