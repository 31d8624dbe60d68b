#include "daemon/sources/wait_estimator.h"

#include <math.h>

/* Beside the stacks of a second, this share of as many may open waits, as many again may open
 * routine ones, and as many again may go to closer looks. */
#define EXTRA_SHARE 0.15
#define MAX_CLOSER_LOOKS 60
#define SAMPLES_PER_CLOSER_LOOK 2
/* Waiting has risen where it is this many times what was usual in about the last minute, and is at
 * least this share of a thread. */
#define RISE 2
#define USUAL_SPAN NSEC_PER_MINUTE
#define MIN_RISEN_THREADS 0.25
#define IDLE_IMPORTANCE 0.1
#define MAX_ROUTINE_OPENINGS 32
/* A thread's waits in one place are routine from the second pause, or after so many others. */
#define ROUTINE_REPEATS 8
/* A wait in a thread's usual place is no routine once it has lasted this long. */
#define MAX_ROUTINE_WAIT NSEC_PER_MINUTE
/* However few places there are, one thread gets no sample for less than this part of an interval.
 */
#define MAX_SAMPLES_PER_INTERVAL 4
/* A sample is spread back over the time that its stride took to fill, up to this. */
#define MAX_SPREAD (30 * NSEC_PER_SEC)
/* A sample of a place that is not idle stands for at most this much, or all that the place has had.
 * Otherwise a lucky one could outrank a convoy. */
#define MAX_FIRST_STRIDE (8 * NSEC_PER_SEC)
#define MAX_BUSY_IDLENESS 0.6
#define FEW_SLEEPS 3
#define FIRST_SURVEY 1
#define PLACE_LIFETIME NSEC_PER_MINUTE

typedef struct Thread {
    struct surveyed_thread last;
    nsec_t blocked, runnable; /* owed; below 0 while the scheduler's counts lag */
    nsec_t advance;           /* see allow_for_unseen_time() */
    nsec_t still_since;       /* the first survey that saw its present wait */
    nsec_t open_since;        /* or 0 */
    uint32_t place;
    uint32_t usual_place; /* that of its last open wait */
    uint32_t repeats;     /* how many before that were there too */
    uint32_t survey;
    bool is_newcomer;
} Thread;

typedef struct Place {
    double position, point; /* within the stride, as fractions of it */
    nsec_t owed;            /* in this survey */
    nsec_t total;
    nsec_t first_seen, last_seen;
    double usual_threads;
    double idleness; /* from 0 to 1, by its last samples */
    bool is_blocked, was_sampled;
} Place;

WaitEstimator wait_estimator_new(struct survey_orders *orders, double stacks_per_second,
                                 uint64_t seed) {
    double extra = EXTRA_SHARE * stacks_per_second;
    orders->survey = FIRST_SURVEY;
    return (WaitEstimator){
        .orders = orders,
        .stacks_per_second = stacks_per_second,
        .openings = {WAIT_MAX_THREADS, extra, WAIT_MAX_THREADS},
        .routine_openings = {MAX_ROUTINE_OPENINGS, extra, MAX_ROUTINE_OPENINGS},
        .closer_looks = {MAX_CLOSER_LOOKS, extra, MAX_CLOSER_LOOKS},
        .closer_look_price = 1,
        .seed = {seed, seed >> 16, seed >> 32},
        .threads = TABLE_OF(uint32_t, Thread),
        .places = TABLE_OF(uint32_t, Place),
    };
}

void wait_estimator_clear(WaitEstimator *estimator) {
    table_clear(&estimator->threads);
    table_clear(&estimator->places);
    array_clear(&estimator->choices);
    array_clear(&estimator->ended);
}

static void allowance_renew(Allowance *allowance, nsec_t elapsed) {
    allowance->left = fmin(allowance->left + allowance->per_second * (double)elapsed / NSEC_PER_SEC,
                           allowance->most);
}

static bool allowance_take(Allowance *allowance, double price) {
    bool has_enough = allowance->left >= price;
    allowance->left -= has_enough ? price : 0;
    return has_enough;
}

static bool is_blocked(const struct surveyed_thread *thread) {
    return thread->state < WAIT_RUNNABLE;
}

static int close_wait(WaitEstimator *estimator, Thread *thread) {
    struct wait_key key = {thread->last.tid, thread->open_since};
    thread->open_since = 0;
    return key.since ? ARRAY_PUSH(&estimator->ended, key) : 0;
}

static void add_interval(Thread *thread, const struct surveyed_thread *found, nsec_t elapsed) {
    const struct surveyed_thread *last = &thread->last;
    nsec_t delay = (nsec_t)(found->run_delay - last->run_delay);
    nsec_t rest = elapsed - (nsec_t)(found->cpu_time - last->cpu_time) - delay;
    thread->runnable += delay;
    /* A thread that never slept lost the rest to a hypervisor, to interrupts or to a CPU limit. */
    *(found->sleeps == last->sleeps && !is_blocked(last) ? &thread->runnable : &thread->blocked) +=
        rest;
}

static int follow(WaitEstimator *estimator, const struct surveyed_thread *found, nsec_t now) {
    Thread *thread = table_get(&estimator->threads, &found->tid);
    if (!thread && estimator->threads.count >= WAIT_MAX_THREADS) {
        estimator->unfollowed++;
        return 0;
    }
    if (!thread && !(thread = table_ensure(&estimator->threads, &found->tid)))
        return -ENOMEM;

    const struct surveyed_thread *last = &thread->last;
    bool is_known = thread->survey && last->started_at == found->started_at &&
                    last->cpu_time <= found->cpu_time;
    bool is_still =
        is_known && is_blocked(last) && is_blocked(found) && last->cpu_time == found->cpu_time;
    int r = is_still ? 0 : close_wait(estimator, thread);
    if (!is_known) {
        bool was_born =
            estimator->surveyed_at && (nsec_t)found->started_at > estimator->surveyed_at;
        *thread = (Thread){.last.state = WAIT_NONE, .is_newcomer = estimator->surveyed_at != 0};
        if (was_born)
            add_interval(thread, found, now - (nsec_t)found->started_at);
    } else if (!thread->open_since) {
        add_interval(thread, found, now - estimator->surveyed_at);
    }
    thread->still_since = is_still ? thread->still_since : now;
    /* Threads that come and go are seldom in the same wait as those that stay, however alike. */
    thread->place = found->place ^ (found->sleeps - last->sleeps > FEW_SLEEPS);
    thread->last = *found;
    thread->survey = estimator->orders->survey;
    return r;
}

static struct thread_mark *mark_of(const WaitEstimator *estimator, const Thread *thread) {
    return &estimator->orders->marks[thread->last.tid % WAIT_MAX_THREADS];
}

static uint32_t fingerprint_of(const Thread *thread) {
    return sleep_fingerprint(thread->last.tid, thread->last.cpu_time);
}

static int forget_the_gone(WaitEstimator *estimator) {
    uint32_t survey = estimator->orders->survey;
    for (size_t i = estimator->threads.count; i-- > 0;) {
        Thread *thread = table_value(&estimator->threads, i);
        struct thread_mark *mark = mark_of(estimator, thread);
        bool has_mark = mark->fingerprint == fingerprint_of(thread);
        if (thread->survey == survey || (thread->open_since && has_mark && mark->survey == survey))
            continue;
        mark->fingerprint = has_mark ? 0 : mark->fingerprint;
        if (close_wait(estimator, thread) < 0)
            return -ENOMEM;
        table_remove_at(&estimator->threads, i);
    }
    return 0;
}

/* Threads that wake every few seconds would otherwise use up the stacks for nothing new. */
static bool may_open(WaitEstimator *estimator, const Thread *thread, nsec_t now) {
    bool is_routine = thread->last.place == thread->usual_place &&
                      (thread->last.pauses || thread->repeats >= ROUTINE_REPEATS) &&
                      now - thread->still_since < MAX_ROUTINE_WAIT;
    return allowance_take(is_routine ? &estimator->routine_openings : &estimator->openings, 1);
}

static int open_long_wait(WaitEstimator *estimator, Thread *thread, nsec_t now,
                          size_t max_openings) {
    if (thread->still_since == now || thread->open_since)
        return 0;
    if (estimator->choices.count >= max_openings) {
        estimator->has_backlog = estimator->openings.left >= 1;
        return 0;
    }
    if (!may_open(estimator, thread, now)) {
        estimator->unopened +=
            thread->still_since == estimator->surveyed_at && !thread->last.pauses;
        return 0;
    }
    thread->open_since = estimator->surveyed_at;
    thread->repeats = thread->last.place == thread->usual_place ? thread->repeats + 1 : 0;
    thread->usual_place = thread->last.place;
    thread->blocked -= now - estimator->surveyed_at;
    return ARRAY_PUSH(&estimator->choices, (WaitChoice){thread->last, thread->open_since});
}

/* What the thread owes to the place that it is in, or NULL. */
static nsec_t *debt_of(Thread *thread) {
    nsec_t *owed = is_blocked(&thread->last) ? &thread->blocked : &thread->runnable;
    return thread->open_since || thread->last.state == WAIT_NONE || *owed <= 0 ? NULL : owed;
}

/* Most short threads are never seen, and one that is stands for those too: its first sight counts
 * as a whole interval. One that lives on loses only the half interval before its end. */
static void allow_for_unseen_time(Thread *thread, nsec_t elapsed) {
    if (thread->is_newcomer && is_blocked(&thread->last)) {
        thread->advance = MAX(elapsed - thread->blocked, 1);
        thread->blocked += thread->advance;
        thread->is_newcomer = false;
    } else if (thread->advance) {
        thread->blocked += elapsed / 2 - thread->advance;
        thread->advance = 0;
    }
}

static int add_to_place(WaitEstimator *estimator, Thread *thread, nsec_t now) {
    allow_for_unseen_time(thread, now - estimator->surveyed_at);
    const nsec_t *owed = debt_of(thread);
    Place *place = owed ? table_ensure(&estimator->places, &thread->place) : NULL;
    if (!place)
        return owed ? -ENOMEM : 0;
    if (!place->last_seen)
        *place = (Place){.point = erand48(estimator->seed),
                         .first_seen = estimator->surveyed_at,
                         .idleness = thread->last.awaits_child,
                         .is_blocked = is_blocked(&thread->last)};
    place->owed = (place->last_seen == now ? place->owed : 0) + *owed;
    place->total += *owed;
    place->last_seen = now;
    return 0;
}

/* Samples for each unit of importance, and for each thread of a rise. */
typedef struct Rates {
    double of_importance, of_rise;
} Rates;

static double threads_in(const Place *place, nsec_t elapsed) {
    return (double)place->owed / (double)elapsed;
}

/* A large pool must not use up all samples. */
static double importance_of(const Place *place, nsec_t elapsed) {
    double threads = threads_in(place, elapsed);
    return fmin(threads, sqrt(threads)) * (1 - place->idleness * (1 - IDLE_IMPORTANCE));
}

static double rise_of(const Place *place, nsec_t elapsed) {
    double threads = threads_in(place, elapsed);
    bool has_risen = threads >= fmax(MIN_RISEN_THREADS, RISE * place->usual_threads);
    return has_risen && place->is_blocked && place->idleness < MAX_BUSY_IDLENESS ? threads : 0;
}

static void update_usual(const WaitEstimator *estimator, Place *place, nsec_t now) {
    nsec_t elapsed = now - estimator->surveyed_at;
    double threads = place->last_seen == now ? threads_in(place, elapsed) : 0;
    /* What the first interval shows has gone on for a long time, for all that is known. */
    double weight = estimator->orders->survey == FIRST_SURVEY + 1
                        ? 1
                        : fmin((double)elapsed / USUAL_SPAN, 1.0 / (2 * RISE));
    place->usual_threads += weight * (threads - place->usual_threads);
}

/* It also forgets the places that are out of use. */
static Rates share_out_samples(WaitEstimator *estimator, nsec_t now) {
    nsec_t elapsed = now - estimator->surveyed_at;
    double importance = 0, rise = 0;
    for (size_t i = estimator->places.count; i-- > 0;) {
        Place *place = table_value(&estimator->places, i);
        update_usual(estimator, place, now);
        if (place->last_seen == now) {
            importance += importance_of(place, elapsed);
            rise += rise_of(place, elapsed);
        } else if (now - place->last_seen > PLACE_LIFETIME ||
                   estimator->places.count > WAIT_MAX_THREADS) {
            table_remove_at(&estimator->places, i);
        }
    }
    estimator->wants_closer_look =
        rise > 0 && allowance_take(&estimator->closer_looks, estimator->closer_look_price);
    double samples = estimator->stacks_per_second * (double)elapsed / NSEC_PER_SEC;
    return (Rates){fmin(samples / importance, MAX_SAMPLES_PER_INTERVAL),
                   estimator->wants_closer_look ? SAMPLES_PER_CLOSER_LOOK / fmax(rise, 1) : 0};
}

/* Moves on by less than a stride, and returns how many points that passes. */
static unsigned advance(WaitEstimator *estimator, Place *place, double fraction) {
    double end = place->position + fraction;
    unsigned points = place->position <= place->point && place->point < end;
    if (end >= 1) {
        end -= 1;
        place->point = erand48(estimator->seed);
        points += place->point < end;
    }
    place->position = end;
    return points;
}

static int settle_debt(WaitEstimator *estimator, Thread *thread, nsec_t now, Rates rates) {
    nsec_t *owed = debt_of(thread), elapsed = now - estimator->surveyed_at;
    Place *place = owed ? table_get(&estimator->places, &thread->place) : NULL;
    if (!place)
        return 0;
    double samples = rates.of_importance * importance_of(place, elapsed) +
                     rates.of_rise * rise_of(place, elapsed);
    if (place->idleness < MAX_BUSY_IDLENESS)
        samples = fmax(samples, (double)place->owed / (double)MAX(place->total, MAX_FIRST_STRIDE));
    double stride = (double)place->owed / samples;
    double fraction = (double)*owed / stride;
    uint64_t value =
        fraction >= 1 ? (uint64_t)*owed : (uint64_t)(advance(estimator, place, fraction) * stride);
    *owed = 0;
    nsec_t spread = (nsec_t)fmin(fmax((double)elapsed / samples, (double)elapsed), MAX_SPREAD);
    nsec_t since = MAX(now - spread, place->first_seen);
    return value ? ARRAY_PUSH(&estimator->choices,
                              (WaitChoice){thread->last, since, value, thread->place})
                 : 0;
}

int wait_estimator_survey(WaitEstimator *estimator, nsec_t now, const struct surveyed_thread *found,
                          size_t count, size_t max_openings) {
    estimator->choices.count = estimator->ended.count = estimator->unfollowed =
        estimator->unopened = 0;
    estimator->has_backlog = false;
    allowance_renew(&estimator->openings, now - estimator->surveyed_at);
    allowance_renew(&estimator->closer_looks, now - estimator->surveyed_at);
    allowance_renew(&estimator->routine_openings, now - estimator->surveyed_at);
    int r = 0;
    for (size_t i = 0; r >= 0 && i < count; i++)
        r = follow(estimator, &found[i], now);
    r = r ?: forget_the_gone(estimator);

    for (size_t i = 0; r >= 0 && i < count; i++) {
        Thread *thread = table_get(&estimator->threads, &found[i].tid);
        if (!thread)
            continue;
        r = open_long_wait(estimator, thread, now, max_openings)
                ?: add_to_place(estimator, thread, now);
        if (thread->open_since)
            mark_of(estimator, thread)->fingerprint = fingerprint_of(thread);
    }
    Rates rates = share_out_samples(estimator, now);
    for (size_t i = 0; r >= 0 && i < count; i++) {
        Thread *thread = table_get(&estimator->threads, &found[i].tid);
        r = thread ? settle_debt(estimator, thread, now, rates) : 0;
    }
    estimator->surveyed_at = now;
    estimator->orders->survey++;
    return r;
}

void wait_estimator_learn(WaitEstimator *estimator, uint32_t place, bool is_idle) {
    Place *known = table_get(&estimator->places, &place);
    if (!known)
        return;
    known->idleness = known->was_sampled ? (known->idleness + is_idle) / 2 : is_idle;
    known->was_sampled = true;
}
