/* pipeline.h says what a sample may wait for.
 *
 * - A sample is in exactly one list: `waiting`, `ready`, `held` or one of a job's two batches.
 *   It leaves only through store(), so `count` and `bytes` always add up, and one that cannot be
 *   put into a list is stored at once.
 * - All of this runs on the event loop, but for run_runtime_job(). While that runs, its batch is
 *   the job's alone, even when the pipeline gives up.
 * - A sample takes its process's mappings once, and again only after a new scan. So later events
 *   do not change what its addresses mean. */
#include "daemon/pipeline/pipeline.h"

#include "daemon/pipeline/walker.h"

#define MAX_JOB_TIME (20 * NSEC_PER_SEC)
/* A runtime's job costs two wake-ups, so its samples gather for this long, or until they are so
 * many. */
#define BATCH_TIME (500 * NSEC_PER_MSEC)
#define BATCH_SIZE 512
#define MIN_TIME_BETWEEN_SCANS (5 * NSEC_PER_SEC)
#define MIN_TIME_BETWEEN_VAIN_SCANS (60 * NSEC_PER_SEC)
#define MAX_READY 1024
/* Of those that BPF has walked, whose code is mostly known. */
#define SAMPLES_PER_READING 64
/* A ready sample may come to be the only owner of its mappings, which no limit counts. */
#define MAX_READY_MAPPINGS 256

/* A runtime does one batch at a time, since each may void the frames that the last one gave out. */
typedef struct RuntimeJob {
    Job job;
    Pipeline *pipeline;
    Process *process;
    Runtime *runtime;
    bool running;
    bool is_urgent; /* the next batch has to read the process while it lives */
    nsec_t start_time;
    bool after_exit; /* the batch began after the process's last word */
    SampleList batch, next_batch;
} RuntimeJob;

struct Pipeline {
    PipelineConfig config;
    SampleList waiting; /* for a scan or a file */
    SampleList ready;   /* to be stored together */
    Table runtime_jobs; /* Process * -> RuntimeJob *, while it has samples */
    Table held;         /* Process * -> SampleList that waits for its exit */
    size_t count, bytes, max_bytes;
    nsec_t now;
    size_t stored_count, cut_short_count;
    bool giving_up, lacked_room;
};

int pipeline_new(const PipelineConfig *config, Pipeline **ret) {
    Pipeline *pipeline = malloc(sizeof(*pipeline));
    if (!pipeline)
        return -ENOMEM;
    *pipeline = (Pipeline){.config = *config,
                           .max_bytes = config->max_waiting_bytes,
                           .runtime_jobs = TABLE_OF(Process *, RuntimeJob *),
                           .held = TABLE_OF(Process *, SampleList)};
    *ret = pipeline;
    return 0;
}

void pipeline_free(Pipeline *pipeline) {
    if (!pipeline)
        return;
    pipeline_give_up(pipeline);
    array_clear(&pipeline->waiting);
    array_clear(&pipeline->ready);
    table_clear(&pipeline->runtime_jobs);
    table_clear(&pipeline->held);
    free(pipeline);
}

static void charge(Pipeline *pipeline, RawSample *sample, size_t bytes) {
    pipeline->bytes += bytes - sample->charge;
    sample->charge = bytes;
}

static bool has_room(const Pipeline *pipeline) {
    return !pipeline->giving_up && pipeline->bytes <= pipeline->max_bytes;
}

/* Held samples stay for long, so they leave room for those that only wait for a file. */
static bool has_room_to_hold(const Pipeline *pipeline) {
    return has_room(pipeline) && pipeline->bytes <= pipeline->max_bytes / 8 * 7;
}

static bool may_wait(const Pipeline *pipeline, const RawSample *sample) {
    return has_room(pipeline) &&
           pipeline->now - (nsec_t)sample->record.header.time < pipeline->config.max_wait;
}

static void take_space(RawSample *sample) {
    address_space_unref(sample->space);
    sample->space = address_space_ref(sample->process->space);
    sample->has_space = true;
    if (sample->process->stale.inode)
        raw_sample_cut_at_stale_code(sample);
}

static DaemonWalk walk_without_words(Pipeline *pipeline, const RawSample *sample) {
    Process *process = sample->process;
    DaemonWalk walk = {.task = &sample->record.task,
                       .has_stepper = runtime_may_step(process->runtime, process->space)};
    interpreters_lay_out(pipeline->config.interpreters, process, &walk);
    return walk;
}

/* Publishes what the walk needed, and drops the copy of the stack. */
static void end_walk(Pipeline *pipeline, RawSample *sample) {
    if (sample->record.status == WALK_NEEDS_DAEMON)
        walker_abandon(sample, WALK_RULES_LATE);
    else if (sample->record.status == WALK_UNMAPPED_CODE)
        walker_abandon(sample, WALK_UNMAPPED_CODE);
    DaemonWalk walk = walk_without_words(pipeline, sample);
    walk.words = sample->words + sample->first_new_word;
    walk.word_count = sample->record.word_count - sample->first_new_word;
    walk.met_dead_end = sample->record.status == WALK_UNMAPPED_CODE;
    /* A survey meets every idle process, whose rules BPF may never need. */
    if (sample->record.event != EVENT_SAMPLED_WAITS)
        code_publisher_publish(pipeline->config.publisher, sample->process, &walk);
    hand_over_free(TAKE_PTR(sample->hand_over));
    charge(pipeline, sample, raw_sample_size(sample));
}

static void store(Pipeline *pipeline, RawSample *sample) {
    if (!sample->has_space)
        take_space(sample);
    if (sample->hand_over)
        end_walk(pipeline, sample);
    namer_store(pipeline->config.namer, sample);
    if (++pipeline->stored_count % SAMPLES_PER_READING == 0 || sample->first_new_word != SIZE_MAX)
        pipeline->config.after_reading(pipeline->config.context);
    charge(pipeline, sample, 0);
    pipeline->count--;
    raw_sample_free(sample);
}

static void enlist(Pipeline *pipeline, SampleList *list, RawSample *sample) {
    if (!list || ARRAY_PUSH(list, sample) < 0)
        store(pipeline, sample);
}

void pipeline_store_ready(Pipeline *pipeline) {
    ARRAY_FOREACH(sample, &pipeline->ready)
        store(pipeline, *sample);
    pipeline->ready.count = 0;
}

/* Other events go at once, as the scan for waits counts on their samples' progress. */
static bool may_stay_ready(const RawSample *sample) {
    return !sample->detail &&
           (!sample->space || sample->space->mappings.count <= MAX_READY_MAPPINGS);
}

static void store_soon(Pipeline *pipeline, RawSample *sample) {
    if (sample->hand_over)
        end_walk(pipeline, sample);
    enlist(pipeline, may_stay_ready(sample) ? &pipeline->ready : NULL, sample);
    if (pipeline->ready.count == MAX_READY)
        pipeline_store_ready(pipeline);
}

static void cut_short(Pipeline *pipeline, RawSample *sample) {
    pipeline->cut_short_count++;
    pipeline->lacked_room |= pipeline->bytes > pipeline->max_bytes &&
                             pipeline->bytes <= pipeline->config.max_waiting_bytes;
    store(pipeline, sample);
}

static void wait_if_allowed(Pipeline *pipeline, RawSample *sample) {
    if (may_wait(pipeline, sample))
        enlist(pipeline, &pipeline->waiting, sample);
    else
        cut_short(pipeline, sample);
}

/* Whether the sample has to wait for the mapping's file, which is then on its way. */
static bool awaits_file(Pipeline *pipeline, RawSample *sample, const Mapping *mapping) {
    if (!mapping || !mapping->file || mapped_file_index(mapping->file))
        return false;
    process_table_open_file(pipeline->config.processes, sample->process, mapping);
    sample->awaited = mapped_file_is_settled(mapping->file) ? NULL : mapping;
    if (!sample->awaited || !sample->hand_over)
        return sample->awaited;
    /* BPF may take this code for a dead end or a lost file, and would not hand other walks over
     * while the index is made. And an interpreter's frames are lost until BPF has its layout. */
    DaemonWalk walk = walk_without_words(pipeline, sample);
    if (sample->process->is_published ? mapping->file->state == FILE_OPENED : walk.interpreter)
        code_publisher_publish(pipeline->config.publisher, sample->process, &walk);
    return sample->awaited;
}

/* BPF hands over at any file worth a wait, so just the frames it did not walk are in doubt. */
static bool awaits_names(Pipeline *pipeline, RawSample *sample) {
    size_t first = sample->record.is_32_bit ? sample->record.kernel_words : sample->first_new_word;
    for (size_t i = first; i < sample->record.word_count; i++)
        if (word_type(sample->words[i]) == WORD_NATIVE &&
            awaits_file(pipeline, sample, address_space_find(sample->space, sample->words[i])))
            return true;
    return false;
}

/* Where walks often end at a return address that is none, a scan seldom finds anything. */
static nsec_t time_between_scans(const RawSample *sample) {
    return process_has_dead_ends(sample->process) && !sample->hand_over->position.interrupted
               ? MIN_TIME_BETWEEN_VAIN_SCANS
               : MIN_TIME_BETWEEN_SCANS;
}

/* Code outside all known mappings may mean an event that never came, as after mremap(). */
static bool starts_rescan(Pipeline *pipeline, RawSample *sample) {
    Process *process = sample->process;
    if (!sample->hand_over || sample->record.status != WALK_UNMAPPED_CODE || process->end_time)
        return false;
    if (process->scan != SCAN_RUNNING) {
        if (process->scan_time && pipeline->now - process->scan_time < time_between_scans(sample)) {
            if (process->early_scans == 0 ||
                (nsec_t)sample->record.header.time < process->scan_time)
                return false;
            process->early_scans--;
        }
        process_table_scan(pipeline->config.processes, process);
    }
    sample->record.status = WALK_NEEDS_DAEMON;
    sample->has_space = false;
    return true;
}

static bool awaits_capture(const RawSample *sample) {
    unsigned id;
    return sample->thread_pointer && sample->hand_over &&
           (address_space_find_interpreter(sample->space, &id) ||
            runtime_may_step(sample->process->runtime, sample->space));
}

static void begin_capture(Pipeline *pipeline, RawSample *sample) {
    const struct task_identity *task = &sample->record.task;
    if (awaits_capture(sample) && (sample->capture = malloc(sizeof(RemoteCapture))))
        *sample->capture =
            (RemoteCapture){task->pid, task->tid, sample->thread_pointer,
                            interpreters_seed(pipeline->config.interpreters, task->uid)};
}

static void end_capture(Pipeline *pipeline, RawSample *sample) {
    CLEANUP(freep) RemoteCapture *capture = TAKE_PTR(sample->capture);
    if (!capture)
        return;
    ARRAY_FOREACH(name, &capture->names)
        interpreters_learn_name(pipeline->config.interpreters, name);
    remote_capture_clear(capture);
}

static bool needs_runtime(const RawSample *sample) {
    if (sample->record.status == WALK_NEEDS_DAEMON || runtime_steps(sample->process->runtime) ||
        raw_sample_thread_word(sample) || awaits_capture(sample))
        return true;
    for (size_t i = sample->record.kernel_words; i < sample->record.word_count; i++)
        if (word_is_generated(sample->words[i]))
            return true;
    return false;
}

static bool has_unnamed_run(const FrameList *generated) {
    for (size_t i = 0; i < generated->count; i++)
        if (!generated->items[i].frame && (i == 0 || !generated->items[i - 1].frame))
            return true;
    return false;
}

/* The runtime's frames are valid only now, so a sample that waits again gives them up. */
static void take_back(Pipeline *pipeline, const RuntimeJob *job, RawSample *sample) {
    end_capture(pipeline, sample);
    bool unfinished = sample->record.status == WALK_NEEDS_DAEMON || starts_rescan(pipeline, sample);
    bool hold = !unfinished && pipeline->config.wait_for_exit && !job->after_exit &&
                has_room_to_hold(pipeline) && !runtime_steps(job->runtime) &&
                has_unnamed_run(&sample->generated);
    if (!unfinished && !hold) {
        store(pipeline, sample);
        return;
    }

    array_clear(&sample->generated);
    sample->thread_name = NULL;
    if (unfinished) {
        awaits_file(pipeline, sample, sample->awaited);
        wait_if_allowed(pipeline, sample);
        return;
    }
    if (sample->hand_over)
        end_walk(pipeline, sample);
    enlist(pipeline, table_ensure(&pipeline->held, &sample->process), sample);
}

static void run_runtime_job(Job *base) {
    RuntimeJob *job = (RuntimeJob *)base;
    runtime_work(job->runtime, &job->batch);
}

static void finish_runtime_job(Job *base) {
    RuntimeJob *job = (RuntimeJob *)base;
    ARRAY_FOREACH(sample, &job->batch)
        take_back(job->pipeline, job, *sample);
    array_clear(&job->batch);
    runtime_end_work(job->runtime);
    job->running = false;
}

static RuntimeJob *runtime_job_for(Pipeline *pipeline, const RawSample *sample) {
    Process *process = sample->process;
    RuntimeJob **entry = table_get(&pipeline->runtime_jobs, &process);
    if (entry)
        return *entry;
    if (!runtime_of(pipeline->config.runtimes, pipeline->config.jobs, sample))
        return NULL;

    CLEANUP(freep) RuntimeJob *job = malloc(sizeof(*job));
    if (!job || !(entry = table_ensure(&pipeline->runtime_jobs, &process)))
        return NULL;
    *job = (RuntimeJob){
        {run_runtime_job, finish_runtime_job}, pipeline, process_ref(process), process->runtime};
    return *entry = TAKE_PTR(job);
}

static void queue_for_runtime(Pipeline *pipeline, RawSample *sample) {
    RuntimeJob *job = pipeline->giving_up ? NULL : runtime_job_for(pipeline, sample);
    /* A runtime that keeps up gets its samples even when stalled files have used up the room. */
    bool hung =
        job && job->running &&
        pipeline->now - job->start_time > (has_room(pipeline) ? MAX_JOB_TIME : NSEC_PER_SEC);
    if (job)
        job->is_urgent |= sample->record.is_urgent || sample->hand_over;
    if (job && !hung)
        enlist(pipeline, &job->next_batch, sample);
    else
        cut_short(pipeline, sample);
}

static bool batch_is_due(const RuntimeJob *job, nsec_t now) {
    const SampleList *batch = &job->next_batch;
    return job->is_urgent || job->process->end_time || batch->count >= BATCH_SIZE ||
           now - (nsec_t)batch->items[0]->record.header.time > BATCH_TIME;
}

static void tend_runtime_jobs(Pipeline *pipeline, bool start_all) {
    for (size_t i = pipeline->runtime_jobs.count; i-- > 0;) {
        RuntimeJob *job = *(RuntimeJob **)table_value(&pipeline->runtime_jobs, i);
        if (pipeline->giving_up ||
            (job->running && pipeline->now - job->start_time > MAX_JOB_TIME)) {
            ARRAY_FOREACH(sample, &job->next_batch)
                cut_short(pipeline, *sample);
            array_clear(&job->next_batch);
        }
        if (job->running)
            continue;
        if (job->next_batch.count == 0) {
            table_remove_at(&pipeline->runtime_jobs, i);
            process_unref(job->process);
            free(job);
            continue;
        }
        if (!start_all && !batch_is_due(job, pipeline->now))
            continue;
        job->is_urgent = false;
        job->batch = job->next_batch;
        job->next_batch = (SampleList){0};
        job->running = true;
        job->start_time = pipeline->now;
        job->after_exit = job->process->end_time != 0;
        ARRAY_FOREACH(sample, &job->batch)
            begin_capture(pipeline, *sample);
        runtime_begin_work(job->runtime, job->after_exit);
        job->job.owner = process_job_owner(job->process);
        job_pool_submit(pipeline->config.jobs, &job->job);
    }
}

static bool awaits_space(Pipeline *pipeline, RawSample *sample) {
    Process *process = sample->process;
    if (sample->has_space)
        return false;
    if (process->scan == SCAN_NEEDED && !process->end_time) {
        process_table_scan(pipeline->config.processes, process);
        return true; /* also if the scan cannot start yet */
    }
    if (process->scan == SCAN_RUNNING)
        return true;
    take_space(sample);
    return false;
}

static bool awaits_rules(Pipeline *pipeline, RawSample *sample) {
    while (sample->record.status == WALK_NEEDS_DAEMON && walker_resume(sample) == WALKER_NEEDS_FILE)
        if (awaits_file(pipeline, sample, sample->awaited))
            return true;
    return starts_rescan(pipeline, sample);
}

/* Its walk is over, so BPF gets the rules meanwhile. Lines are not worth the last of the room. */
static bool awaits_lines(Pipeline *pipeline, RawSample *sample) {
    if (!lines_are_coming(pipeline->config.binaries, sample, pipeline->config.max_awaited_lines,
                          pipeline->now) ||
        !may_wait(pipeline, sample) || !has_room_to_hold(pipeline))
        return false;
    if (sample->hand_over)
        end_walk(pipeline, sample);
    return true;
}

static void advance(Pipeline *pipeline, RawSample *sample) {
    if (sample->awaited && mapped_file_is_settled(sample->awaited->file))
        sample->awaited = NULL;
    if (sample->awaited || awaits_space(pipeline, sample) || awaits_rules(pipeline, sample) ||
        awaits_names(pipeline, sample))
        wait_if_allowed(pipeline, sample);
    else if (needs_runtime(sample))
        queue_for_runtime(pipeline, sample);
    else if (awaits_lines(pipeline, sample))
        enlist(pipeline, &pipeline->waiting, sample);
    else
        store_soon(pipeline, sample);
}

void pipeline_add(Pipeline *pipeline, RawSample *sample) {
    pipeline->now = MAX(pipeline->now, (nsec_t)sample->record.header.time);
    pipeline->count++;
    charge(pipeline, sample, raw_sample_size(sample));
    advance(pipeline, sample);
}

static void advance_all(Pipeline *pipeline, SampleList samples) {
    ARRAY_FOREACH(sample, &samples)
        advance(pipeline, *sample);
    array_clear(&samples);
}

void pipeline_advance(Pipeline *pipeline, bool start_all) {
    pipeline->now = clock_now(CLOCK_MONOTONIC);
    for (size_t i = pipeline->held.count; i-- > 0;) {
        const Process *process = *(Process *const *)table_key(&pipeline->held, i);
        if (process->end_time || !pipeline->config.wait_for_exit) {
            SampleList released = *(SampleList *)table_value(&pipeline->held, i);
            table_remove_at(&pipeline->held, i);
            advance_all(pipeline, released);
        }
    }
    SampleList waiting = pipeline->waiting;
    pipeline->waiting = (SampleList){0};
    advance_all(pipeline, waiting);
    tend_runtime_jobs(pipeline, start_all);
}

bool pipeline_limit_growth(Pipeline *pipeline, uint64_t room, size_t least) {
    pipeline->max_bytes =
        MIN(MAX(pipeline->bytes + room, least), pipeline->config.max_waiting_bytes);
    bool lacked_room = pipeline->lacked_room;
    pipeline->lacked_room = false;
    return lacked_room;
}

void pipeline_stop_waiting_for_exit(Pipeline *pipeline) {
    pipeline->config.wait_for_exit = false;
}

size_t pipeline_give_up(Pipeline *pipeline) {
    pipeline_stop_waiting_for_exit(pipeline);
    pipeline->giving_up = true;
    pipeline_advance(pipeline, true);
    pipeline_store_ready(pipeline);
    return pipeline->count;
}

bool pipeline_has_waiting(const Pipeline *pipeline) {
    return pipeline->count > pipeline->ready.count;
}

size_t pipeline_count_cut_short(const Pipeline *pipeline) {
    return pipeline->cut_short_count;
}
