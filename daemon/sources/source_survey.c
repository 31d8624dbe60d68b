/* Waits at the defaults: runs the surveys that wait_estimator.h works from, and takes the stacks
 * that it chooses. Samples are made after the next drain, when their processes are up to date. */
#include <math.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/units.h"
#include "daemon/sources/stuck_threads.h"
#include "daemon/sources/wait_estimator.h"
#include "daemon/sources/wait_sample.h"
#include "store/format.h"

/* These are for the default frequency, and follow a higher one up to MAX_SPEED_UP. */
#define INTERVAL NSEC_PER_SEC
#define STACKS_PER_SECOND_AND_CPU 0.3
/* Surveys come up to twice as far apart to stay within the first share of the machine, and further
 * still to stay within the second, as they do with many thousands of threads. */
#define USUAL_SHARE 0.0001
#define GREATEST_SHARE 0.00035
/* Closer looks come this many times in a period, as far as this share allows. */
#define HURRY 3
#define HURRIED_SHARE 0.005
#define DEFAULT_FREQUENCY 49.0
#define MAX_SPEED_UP 10.0

#define MIN_CPUS 2
#define MAX_CPUS 32
#define MAX_INTERVAL NSEC_PER_MINUTE
#define BACKLOG_INTERVAL (100 * NSEC_PER_MSEC)
/* An iterator of its own costs a thread about as much as listing some dozens. */
#define MAX_SINGLE_THREADS 6
#define MAX_OUTPUT_SIZE (64 * MIB)

typedef struct SurveySource {
    const SourceConfig *config;
    struct survey_orders *orders;
    WaitEstimator estimator;
    nsec_t period;
    double scale; /* of the shares: the CPUs times the speed-up */
    nsec_t due_at, last_cost;
    Buffer output;
    Table chosen; /* by thread id: a WaitChoice, until its sample is made */
} SurveySource;

static int init(void *state, const SourceConfig *config) {
    void *orders = mmap(NULL, sizeof(struct survey_orders), PROT_READ | PROT_WRITE, MAP_SHARED,
                        programs_map_fd(config->programs, "survey_orders"), 0);
    if (orders == MAP_FAILED)
        return negative_errno();
    double speed_up = MIN(MAX(config->frequency / DEFAULT_FREQUENCY, 1), MAX_SPEED_UP);
    double cpus = MIN(MAX((double)sysconf(_SC_NPROCESSORS_ONLN), MIN_CPUS), MAX_CPUS);
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    *(SurveySource *)state = (SurveySource){
        .config = config,
        .orders = orders,
        .estimator = wait_estimator_new(orders, STACKS_PER_SECOND_AND_CPU * cpus * speed_up, now),
        .period = floor_millisecond((nsec_t)(INTERVAL / speed_up)),
        .scale = cpus * speed_up,
        .due_at = now,
        .chosen = TABLE_OF(uint32_t, WaitChoice),
    };
    return 0;
}

static void clear(void *state) {
    SurveySource *source = state;
    if (source->orders)
        munmap(source->orders, sizeof(*source->orders));
    wait_estimator_clear(&source->estimator);
    buffer_clear(&source->output);
    table_clear(&source->chosen);
}

static int run_iterator(SurveySource *source, bool takes_stacks) {
    source->orders->takes_stacks = takes_stacks;
    source->output.bytes.count = 0;
    CLEANUP(closep) int fd = programs_iterate(source->config->programs, "survey_threads");
    return fd < 0 ? fd : file_read_fd(fd, MAX_OUTPUT_SIZE, &source->output);
}

static int iterate_chosen_threads(SurveySource *source) {
    source->orders->takes_stacks = true;
    int r = 0;
    for (size_t i = 0; r >= 0 && i < source->chosen.count; i++) {
        uint32_t tid = *(const uint32_t *)table_key(&source->chosen, i);
        CLEANUP(closep)
        int fd = programs_iterate_thread(source->config->programs, "survey_threads", tid);
        r = fd < 0 ? fd : file_read_fd(fd, MAX_OUTPUT_SIZE, &source->output);
    }
    return r;
}

static void tally(const SurveySource *source, const char *name, uint64_t amount) {
    if (amount > 0)
        (void)store_writer_tally(source->config->sink.writer, name, amount);
}

static int take_stacks(SurveySource *source) {
    source->output.bytes.count = 0;
    ARRAY_FOREACH(choice, &source->estimator.choices) {
        WaitChoice *kept = table_ensure(&source->chosen, &choice->thread.tid);
        if (!kept)
            return -ENOMEM;
        *kept = *choice;
        source->orders->is_chosen[choice->thread.tid % WAIT_MAX_THREADS] = true;
    }
    int r = source->chosen.count <= MAX_SINGLE_THREADS ? iterate_chosen_threads(source) : -ENOTSUP;
    if (r == -ENOTSUP)
        r = run_iterator(source, true);
    ARRAY_FOREACH(choice, &source->estimator.choices)
        source->orders->is_chosen[choice->thread.tid % WAIT_MAX_THREADS] = false;
    return r;
}

static int survey(SurveySource *source) {
    WaitEstimator *estimator = &source->estimator;
    nsec_t last = estimator->surveyed_at, now = clock_now(CLOCK_MONOTONIC);
    int r = run_iterator(source, false);
    if (r < 0)
        return r;
    r = wait_estimator_survey(estimator, now, (const void *)source->output.bytes.items,
                              source->output.bytes.count / sizeof(struct surveyed_thread),
                              stuck_threads_allowance(source->config));
    ARRAY_FOREACH(key, &estimator->ended)
        open_waits_end(source->config->sink.open_waits, *key, last);
    tally(source, "missed.waits", estimator->unfollowed);
    tally(source, "missed.long_waits", estimator->unopened);
    return r ?: take_stacks(source);
}

static double interval_after(SurveySource *source, double cost) {
    WaitEstimator *estimator = &source->estimator;
    if (estimator->has_backlog && open_waits_unnamed(source->config->sink.open_waits) == 0)
        return BACKLOG_INTERVAL;
    double period = (double)source->period;
    double interval = fmin(fmax(cost / (USUAL_SHARE * source->scale), period), 2 * period);
    interval = fmin(fmax(interval, cost / (GREATEST_SHARE * source->scale)), MAX_INTERVAL);
    double hurried =
        fmax(fmin(interval, 2 * period) / HURRY, cost / (HURRIED_SHARE * source->scale));
    /* Costly ones are fewer, but must still last through a short convoy. */
    estimator->closer_look_price = fmax(sqrt(interval / HURRY / hurried), 1);
    return estimator->wants_closer_look ? fmin(hurried, interval) : interval;
}

static void survey_and_plan(void *state) {
    SurveySource *source = state;
    nsec_t cpu_before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    if (survey(source) < 0) {
        source->output.bytes.count = 0;
        tally(source, "missed.scans_for_waits", 1);
    }
    /* One slow survey must not put off the next. */
    nsec_t latest = clock_now(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    double cost = (double)MIN(latest, source->last_cost * 3 / 2);
    source->last_cost = latest;
    /* At no fixed phase, or it would always meet a periodic program in the same place. */
    double jitter = 0.75 + erand48(source->estimator.seed) / 2;
    source->due_at = clock_now(CLOCK_MONOTONIC) + (nsec_t)(interval_after(source, cost) * jitter);
}

static nsec_t due_at(const void *state) {
    return ((const SurveySource *)state)->due_at;
}

static void before_drain(void *state) {
    if (clock_now(CLOCK_MONOTONIC) >= due_at(state))
        survey_and_plan(state);
}

/* In whole milliseconds, which take less room in a store. */
static struct sample_detail describe(const SurveySource *source, const WaitChoice *choice) {
    struct sample_detail detail = {.wait = {choice->since, .state = choice->thread.state}};
    detail.wait.is_open = choice->value == 0;
    if (detail.wait.is_open)
        return detail;
    detail.value = MAX(floor_millisecond((nsec_t)choice->value + NSEC_PER_MSEC / 2), NSEC_PER_MSEC);
    detail.wait.duration =
        MAX(floor_millisecond(source->estimator.surveyed_at - choice->since), NSEC_PER_MSEC);
    detail.wait.survey_period = source->period;
    detail.wait.place = choice->place;
    return detail;
}

static void add_sample(SurveySource *source, StuckThreads *threads, const WaitChoice *choice,
                       const struct stuck_thread *thread) {
    struct sample_detail detail = describe(source, choice);
    struct wait_key key = {choice->thread.tid, choice->since};
    if (detail.wait.is_open && open_waits_add(source->config->sink.open_waits, key) < 0)
        return;
    struct {
        struct stuck_thread thread;
        __u64 words[KERNEL_MAX_FRAMES];
    } copy = {*thread};
    memcpy(copy.words, thread + 1, thread->sample.word_count * sizeof(__u64));
    /* The thread may have moved on since the survey. */
    struct thread_stop *stop = &copy.thread.stop;
    bool is_alike = detail.wait.is_open
                        ? stop->switches == choice->thread.switches
                        : (stop->state == WAIT_RUNNABLE) == (choice->thread.state == WAIT_RUNNABLE);
    if (!is_alike)
        copy.thread.sample.word_count = copy.thread.sample.kernel_words = 0;
    stop->switches = choice->thread.switches;
    stop->state = choice->thread.state;
    detail.wait.is_futex = is_alike && stop->is_futex && stop->state == WAIT_SLEEPING;
    stuck_threads_add(threads, &copy.thread, &detail);
}

static int store(const EventSink *sink, const RawSample *raw, Sample sample) {
    SurveySource *source = raw->source;
    const struct wait_detail *wait = &raw->detail->wait;
    if (wait->survey_period)
        wait_estimator_learn(&source->estimator, wait->place, wait_sample_is_idle(wait, &sample));
    return wait_sample_store(sink, raw, sample);
}

static void after_drain(void *state, nsec_t stopped_at) {
    SurveySource *source = state;
    CLEANUP(stuck_threads_start)
    StuckThreads threads = {source->config, EVENT_SAMPLED_WAITS, store, source};
    Cursor output = cursor_of(source->output.bytes.items, source->output.bytes.count);
    for (const struct stuck_thread *thread; (thread = stuck_thread_read(&output));) {
        const WaitChoice *choice = table_get(&source->chosen, &thread->sample.task.tid);
        if (choice && choice->thread.started_at == thread->handle.started_at) {
            add_sample(source, &threads, choice, thread);
            table_remove(&source->chosen, &thread->sample.task.tid);
        }
    }
    tally(source, "missed.waits", source->chosen.count); /* they ended in between */
    table_clear(&source->chosen);
    buffer_clear(&source->output);
    if (stopped_at)
        open_waits_cut(source->config->sink.open_waits, stopped_at);
}

const SourceOps survey_source = {
    .events = EVENT_BIT(EVENT_SAMPLED_WAITS),
    .state_size = sizeof(SurveySource),
    .init = init,
    .clear = clear,
    .store = store,
    .due_at = due_at,
    .before_drain = before_drain,
    .after_drain = after_drain,
    .stop = survey_and_plan,
};
