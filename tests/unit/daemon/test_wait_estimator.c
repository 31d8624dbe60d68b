/* Surveys a simulated process whose threads' times are known, a millisecond at a time. */
#include <math.h>

#include "daemon/sources/wait_estimator.h"
#include "tests/unit/unit.h"

#define MAX_THREADS 400
#define START (1000 * NSEC_PER_SEC)

enum {
    RUNNING,
    IN_LOCK,
    IN_SLEEP,
    IN_POOL,
    PLACES,
    ABSENT = PLACES,
};

/* Where thread `index` is in that millisecond. */
typedef int Script(unsigned index, int64_t millisecond);

typedef struct World {
    struct survey_orders *orders;
    WaitEstimator estimator;
    struct surveyed_thread threads[MAX_THREADS];
    int places[MAX_THREADS];
    nsec_t open_since[MAX_THREADS];
    int open_place[MAX_THREADS];
    double truth[PLACES], found[PLACES];
    size_t stacks, lines;
} World;

static void step(World *world, unsigned index, int place, nsec_t now) {
    struct surveyed_thread *thread = &world->threads[index];
    if (world->places[index] == ABSENT && place != ABSENT)
        *thread = (struct surveyed_thread){.tid = index + 1, .started_at = now};
    if (place != world->places[index] && place != ABSENT) {
        thread->sleeps += place != RUNNING;
        thread->cpu_time++;
    }
    world->places[index] = place;
    if (place == ABSENT)
        return;
    thread->place = place << 8;
    thread->state = place == RUNNING ? WAIT_NONE : WAIT_SLEEPING;
    thread->cpu_time += place == RUNNING ? NSEC_PER_MSEC : 0;
    world->truth[place] += NSEC_PER_MSEC;
}

static void close_wait(World *world, unsigned index, nsec_t until) {
    assert_true(world->open_since[index] > 0);
    world->found[world->open_place[index]] += (double)(until - world->open_since[index]);
    world->open_since[index] = 0;
}

/* As bpf/source_wait_survey.h does it. */
static void survey(World *world, unsigned count, nsec_t now) {
    struct surveyed_thread lines[MAX_THREADS];
    size_t line_count = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct surveyed_thread *thread = &world->threads[i];
        struct thread_mark *mark = &world->orders->marks[thread->tid];
        if (world->places[i] == ABSENT)
            continue;
        if (thread->state != WAIT_NONE &&
            mark->fingerprint == sleep_fingerprint(thread->tid, thread->cpu_time))
            mark->survey = world->orders->survey;
        else
            lines[line_count++] = *thread;
    }
    world->lines = line_count;
    nsec_t last = world->estimator.surveyed_at;
    assert_int_equal(wait_estimator_survey(&world->estimator, now, lines, line_count, 256), 0);
    ARRAY_FOREACH(key, &world->estimator.ended)
        close_wait(world, key->tid - 1, last);
    ARRAY_FOREACH(choice, &world->estimator.choices) {
        unsigned index = choice->thread.tid - 1;
        int place = world->places[index];
        world->stacks++;
        world->found[place] += (double)choice->value;
        if (choice->value) {
            wait_estimator_learn(&world->estimator, choice->place, place == IN_POOL);
        } else {
            world->open_since[index] = choice->since;
            world->open_place[index] = place;
        }
    }
}

/* The caller frees it. */
static World *play(uint64_t seed, Script *script, unsigned count, int64_t seconds) {
    World *world = calloc(1, sizeof(*world));
    world->orders = calloc(1, sizeof(*world->orders));
    world->estimator = wait_estimator_new(world->orders, 0.6, random_next(&seed));
    for (unsigned i = 0; i < count; i++)
        world->places[i] = ABSENT;
    int64_t next = 0, end = seconds * 1000;
    for (int64_t millisecond = 0; millisecond <= end; millisecond++) {
        nsec_t now = START + millisecond * NSEC_PER_MSEC;
        for (unsigned i = 0; i < count; i++)
            step(world, i, script(i, millisecond), now);
        if (millisecond < next && millisecond < end)
            continue;
        survey(world, count, now);
        int64_t interval = 750 + (int64_t)random_below(&seed, 500);
        next = millisecond + (world->estimator.wants_closer_look ? interval / 3 : interval);
    }
    for (unsigned i = 0; i < count; i++)
        if (world->open_since[i])
            close_wait(world, i, world->estimator.surveyed_at);
    wait_estimator_clear(&world->estimator);
    free(world->orders);
    return world;
}

static void assert_near(double found, double truth, double share) {
    if (fabs(found - truth) > share * truth)
        fail_msg("found %.1f s of %.1f s", found / NSEC_PER_SEC, truth / NSEC_PER_SEC);
}

/* A pool of a hundred works now and then. From second 20 to 35, eight more queue for a lock. */
static int convoy_in_a_pool(unsigned index, int64_t millisecond) {
    if (index >= 8)
        return (millisecond + index) % 100 == 0 ? RUNNING : IN_POOL;
    if (millisecond < 20000 || millisecond >= 35000)
        return IN_POOL;
    return millisecond / 10 % 8 == index ? IN_SLEEP : IN_LOCK;
}

static void test_a_convoy_shows_beside_a_large_pool(void **state) {
    for (uint64_t seed = 1; seed <= 5; seed++) {
        CLEANUP(freep) World *world = play(seed, convoy_in_a_pool, 108, 45);
        assert_near(world->found[IN_LOCK], world->truth[IN_LOCK], 0.1);
        assert_true(world->stacks < 160);
    }
}

static int periodic(unsigned index, int64_t millisecond) {
    return millisecond % 1000 < 200 ? IN_LOCK : millisecond % 1000 < 700 ? IN_SLEEP : RUNNING;
}

static void test_a_period_of_a_second_hides_nothing(void **state) {
    CLEANUP(freep) World *world = play(1, periodic, 1, 5000);
    assert_near(world->found[IN_LOCK], world->truth[IN_LOCK], 0.1);
    assert_near(world->found[IN_SLEEP], world->truth[IN_SLEEP], 0.1);
}

static int short_lived(unsigned index, int64_t millisecond) {
    return millisecond % 130 < 100 ? IN_SLEEP : ABSENT;
}

static void test_threads_that_no_survey_sees_are_allowed_for(void **state) {
    CLEANUP(freep) World *world = play(1, short_lived, 1, 2000);
    assert_near(world->found[IN_SLEEP], world->truth[IN_SLEEP], 0.05);
}

static int stuck(unsigned index, int64_t millisecond) {
    return index == 0 && millisecond > 10000 ? ABSENT : IN_LOCK;
}

static void test_stuck_threads_take_one_stack_and_end_with_their_thread(void **state) {
    CLEANUP(freep) World *world = play(1, stuck, MAX_THREADS, 20);
    assert_near(world->found[IN_LOCK], world->truth[IN_LOCK], 0.02);
    assert_in_range(world->stacks, MAX_THREADS, MAX_THREADS + 5);
    assert_int_equal(world->lines, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_convoy_shows_beside_a_large_pool),
        cmocka_unit_test(test_a_period_of_a_second_hides_nothing),
        cmocka_unit_test(test_threads_that_no_survey_sees_are_allowed_for),
        cmocka_unit_test(test_stuck_threads_take_one_stack_and_end_with_their_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
