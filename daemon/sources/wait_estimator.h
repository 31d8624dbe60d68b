/* Estimates where threads wait, from surveys that list them about once a second.
 *
 * How long a thread was blocked, and how long ready, follows exactly from the scheduler's counts.
 * Only where is sampled: the time is owed until a survey finds the thread in that state, and then
 * goes to the place that it is in. A survey comes at a random moment, so it finds each place as
 * often as its share of the time.
 *
 * A stack costs far more than a line of a survey, so few are taken. The time of each place is laid
 * end to end and cut into strides, with one point at random in each; the thread under a point is
 * chosen, and stands for the stride. So a place's total is off by one stride at most. The length of
 * the strides biases nothing, and so can follow what is worth knowing: they are longer where
 * threads have been seen to wait for work, and for a while much shorter where other waiting has
 * just risen.
 *
 * A thread that has not run between two surveys is in one long wait. That is opened with a stack of
 * its own, and counts from the first survey that saw it to the last. It then costs next to nothing.
 *
 * Each nanosecond counts in just one of the two ways. This module makes no system call. */
#pragma once

#include "base/array.h"
#include "base/clock.h"
#include "base/table.h"
#include "bpf/source_records.h"

/* A thread whose stack is wanted. */
typedef struct WaitChoice {
    struct surveyed_thread thread;
    nsec_t since;
    uint64_t value; /* what it stands for from then until the survey; 0 to open its wait */
    uint32_t place;
} WaitChoice;

/* So many a second, saved up to a limit. */
typedef struct Allowance {
    double left, per_second, most;
} Allowance;

typedef struct WaitEstimator {
    struct survey_orders *orders;
    double stacks_per_second;
    Allowance openings, routine_openings, closer_looks;
    double closer_look_price; /* the caller raises it where surveys cost much */
    unsigned short seed[3];
    nsec_t surveyed_at;
    Table threads, places;

    /* What the last survey came to. */
    ARRAY(WaitChoice) choices;
    ARRAY(struct wait_key) ended; /* open waits, whose end is the survey before */
    size_t unfollowed;            /* threads beyond WAIT_MAX_THREADS */
    size_t unopened;              /* new long waits that are left to the estimates */
    bool has_backlog;             /* more waits could have been opened */
    bool wants_closer_look;       /* so the next survey should come soon */
} WaitEstimator;

WaitEstimator wait_estimator_new(struct survey_orders *orders, double stacks_per_second,
                                 uint64_t seed);
void wait_estimator_clear(WaitEstimator *estimator);

/* Takes what BPF found at `now`, and readies the orders for the next survey. Returns 0 or -ENOMEM.
 */
int wait_estimator_survey(WaitEstimator *estimator, nsec_t now, const struct surveyed_thread *found,
                          size_t count, size_t max_openings);
/* Tells it what a sample of the place has turned out to be. */
void wait_estimator_learn(WaitEstimator *estimator, uint32_t place, bool is_idle);
