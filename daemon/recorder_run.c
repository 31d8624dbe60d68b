/* A recorder's turns of work, from the first to the last.
 *
 * A turn drains the kernel's events, takes in finished jobs and indexes, moves the samples on,
 * and only then starts new jobs. Samples that are ready still refer to cgroups and kernel
 * symbols, so those are swept only just after a flush, which has stored them. */
#include <signal.h>

#include "base/log.h"
#include "base/units.h"
#include "daemon/recorder_parts.h"

#define DRAIN_INTERVAL NSEC_PER_SEC
#define MAX_DRAIN_DELAY (250 * NSEC_PER_MSEC)
#define POLLING_DRAIN_INTERVAL (250 * NSEC_PER_MSEC)
/* A flush waits this long for the samples that jobs are naming. */
#define MAX_FLUSH_DELAY (100 * NSEC_PER_MSEC)
/* A wall clock that drifts by less than this between flushes leaves no gap. */
#define MAX_CLOCK_DRIFT (250 * NSEC_PER_MSEC)
/* A stop waits this long for names, and longer only while indexes come at least this often. */
#define STOP_PATIENCE (10 * NSEC_PER_SEC)
#define STOP_POLL_INTERVAL (4 * NSEC_PER_MSEC)
/* A store with a backlog starts its next rewrite no later than this. */
#define BACKLOG_POLL_INTERVAL (20 * NSEC_PER_MSEC)

/* Time that the monotonic clock did not see, a suspend or a step, becomes a gap. */
static int flush(Recorder *recorder, Error *error) {
    pipeline_store_ready(recorder->pipeline);
    nsec_t now = clock_now(CLOCK_MONOTONIC), until = clock_now(CLOCK_REALTIME);
    nsec_t since = until - (now - recorder->flushed_at);
    if (llabs(since - recorder->flushed_at_wall) < MAX_CLOCK_DRIFT)
        since = MIN(recorder->flushed_at_wall, until);
    recorder->flushed_at = now;
    recorder->flushed_at_wall = until;
    intake_tally(recorder->intake);
    return store_writer_flush(recorder->writer, since, until, error);
}

static int keep_house(Recorder *recorder) {
    Error error;
    int r = flush(recorder, &error);
    if (r == STORE_GONE)
        return log_error_errno(r, "%s", error.message);
    if (r < 0 && !recorder->store_fails)
        log_error("%s", error.message);
    else if (r >= 0 && recorder->store_fails)
        log_info("the store takes samples again");
    recorder->store_fails = r < 0;

    process_notes_sweep(&recorder->notes, recorder->drained_at);
    process_table_sweep(recorder->processes);
    cgroup_table_sweep(recorder->cgroups);
    binaries_trim(recorder->binaries);
    recorder_give_back_memory(recorder);
    (void)kernel_symbols_refresh(recorder->kernel);

    r = intake_revive_cpus(recorder->intake, &error);
    if (r >= 0)
        r = intake_renew_cgroups(recorder->intake, recorder->config.scope, &error);
    return r < 0 ? log_error_errno(r, "%s", error.message) : 0;
}

/* One turn of all the work. Events come first, as process_scan() requires. */
static int turn(Recorder *recorder, int inputs) {
    recorder->drained_at = clock_now(CLOCK_MONOTONIC);
    SidebandOutcome sideband = intake_drain(recorder->intake);
    job_pool_complete(recorder->jobs);
    int r = inputs & INPUT_BIT(INPUT_INDEXER) ? binaries_receive(recorder->binaries) : 0;
    mapped_files_advance(recorder->files);
    bool flush_is_next = recorder->drained_at >= recorder->flushed_at + STORE_FLUSH_INTERVAL;
    pipeline_advance(recorder->pipeline,
                     inputs == 0 || (flush_is_next && inputs != INPUT_BIT(INPUT_JOBS)));
    sources_advance(recorder->sources);
    monitor_advance(recorder->monitor);
    recorder->jobs_due_at = job_pool_dispatch(recorder->jobs);
    recorder_keep_memory_cap(recorder);
    if (r < 0)
        return log_error_errno(r, "the process that indexes files is gone");
    if (sideband == SIDEBAND_QUIET && !(inputs & INPUT_BIT(INPUT_SIDEBAND)))
        return 0;
    return cadence_rest_sideband(&recorder->cadence, sideband == SIDEBAND_NEWS);
}

static nsec_t flush_due_at(const Recorder *recorder) {
    return recorder->flushed_at + STORE_FLUSH_INTERVAL +
           (job_pool_is_idle(recorder->jobs) ? 0 : MAX_FLUSH_DELAY);
}

static nsec_t next_turn_at(const Recorder *recorder) {
    if (!cadence_rests_sideband(&recorder->cadence) && !cpus_sideband_is_empty(recorder->cpus))
        return 0;
    bool polls = sources_poll(recorder->sources);
    nsec_t next = recorder->drained_at + (polls ? POLLING_DRAIN_INTERVAL : DRAIN_INTERVAL);
    /* A source's own round takes the place of a drain that is due a little earlier. */
    nsec_t round = sources_due_at(recorder->sources);
    if (round && round <= next + (polls ? 0 : MAX_DRAIN_DELAY))
        next = round;
    if (store_writer_has_backlog(recorder->writer))
        next = recorder->drained_at + BACKLOG_POLL_INTERVAL;
    /* Even while a job hangs, the last samples get theirs started before the flush. */
    nsec_t on_time = recorder->flushed_at + STORE_FLUSH_INTERVAL;
    next = MIN(next, recorder->drained_at < on_time ? on_time : flush_due_at(recorder));
    return recorder->jobs_due_at ? MIN(next, recorder->jobs_due_at) : next;
}

/* Returns whether the caller's loop goes on. */
static int serve_caller(sd_event *loop) {
    int r;
    while ((r = sd_event_run(loop, 0)) > 0 && sd_event_get_state(loop) != SD_EVENT_FINISHED)
        continue;
    return r < 0 ? r : sd_event_get_state(loop) != SD_EVENT_FINISHED;
}

int recorder_run(Recorder *recorder) {
    int inputs = INPUT_BIT(INPUT_CALLER);
    while (inputs >= 0) {
        int r = inputs & INPUT_BIT(INPUT_CALLER) ? serve_caller(recorder->loop) : 1, code = 0;
        if (r == 0)
            return sd_event_get_exit_code(recorder->loop, &code) ?: code;
        if (r > 0)
            r = turn(recorder, inputs);
        if (r >= 0 && recorder->drained_at >= flush_due_at(recorder))
            r = keep_house(recorder);
        else if (r >= 0 && store_writer_has_backlog(recorder->writer))
            store_writer_tend(recorder->writer);
        if (r >= 0)
            r = cadence_resume(&recorder->cadence);
        inputs = r < 0 ? r : cadence_wait(&recorder->cadence, next_turn_at(recorder));
    }
    return inputs;
}

/* The caller blocks these for its loop, which has ended and reads them no more. */
static bool is_told_to_end(void) {
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1);
}

static bool may_wait_longer(const Recorder *recorder, nsec_t stopped_at, nsec_t last_index_at) {
    return pipeline_has_waiting(recorder->pipeline) &&
           recorder->drained_at - last_index_at < STOP_PATIENCE &&
           recorder->drained_at - stopped_at < recorder->max_wait && !is_told_to_end();
}

static void finish_waiting_samples(Recorder *recorder) {
    nsec_t stopped_at = clock_now(CLOCK_MONOTONIC), last_index_at = stopped_at;
    bool announced = false;
    int inputs = 0;
    while (inputs >= 0 && turn(recorder, inputs) >= 0 &&
           (pipeline_has_waiting(recorder->pipeline) || !job_pool_is_idle(recorder->jobs))) {
        if (inputs & INPUT_BIT(INPUT_INDEXER))
            last_index_at = recorder->drained_at;
        if (recorder->drained_at - stopped_at >= STOP_PATIENCE) {
            if (!may_wait_longer(recorder, stopped_at, last_index_at))
                return;
            if (!announced)
                log_info("still indexing files; interrupt to go without their names");
            announced = true;
        }
        inputs = cadence_resume(&recorder->cadence)
                     ?: cadence_wait(&recorder->cadence, recorder->drained_at + STOP_POLL_INTERVAL);
    }
}

int recorder_stop(Recorder *recorder, Error *error) {
    cadence_forget(&recorder->cadence, INPUT_CALLER);
    cpus_stop_sampling(recorder->cpus);
    sources_stop(recorder->sources);
    programs_detach(recorder->programs);
    pipeline_stop_waiting_for_exit(recorder->pipeline);

    intake_drain(recorder->intake);
    monitor_stop(recorder->monitor);
    int r = flush(recorder, error);
    finish_waiting_samples(recorder);
    /* A uprobe fires until its job has removed it. */
    intake_drain(recorder->intake);
    intake_tally(recorder->intake);
    size_t lost = pipeline_give_up(recorder->pipeline);
    sources_finish(recorder->sources);
    if (lost > 0)
        (void)store_writer_tally(recorder->writer, "lost.process_stalled", lost);
    size_t cut_short = pipeline_count_cut_short(recorder->pipeline) + lost;
    if (recorder->config.one_shot && cut_short > 0)
        log_warning("files or processes could not be read in time; samples that lack frames or "
                    "names for it: %zu",
                    cut_short);
    return r;
}
