#include "daemon/sources/stuck_threads.h"

#include <fcntl.h>

/* A few are opened regardless, so that a stalled process blocks no other. */
#define MAX_UNNAMED 256
#define MIN_ALLOWANCE 16

typedef struct WaitingThread {
    RawSample *sample;
    uint64_t stack_end;
    int memory_fd;
} WaitingThread;

typedef struct StackCopy {
    Job job;
    const SourceConfig *config;
    const Process *process;
    ARRAY(WaitingThread) threads;
} StackCopy;

size_t stuck_threads_allowance(const SourceConfig *config) {
    size_t unnamed = open_waits_unnamed(config->sink.open_waits);
    return MAX_UNNAMED - MIN(unnamed, MAX_UNNAMED - MIN_ALLOWANCE);
}

const struct stuck_thread *stuck_thread_read(Cursor *output) {
    const struct stuck_thread *thread = (const void *)cursor_bytes(output, sizeof(*thread));
    if (thread)
        cursor_bytes(output, thread->sample.word_count * sizeof(__u64));
    return output->failed ? NULL : thread;
}

/* A read ends early where the stack does. */
static void copy_bytes(int memory_fd, uint64_t address, size_t size, StackBytes *copy) {
    copy->address = address;
    copy->content.bytes.count = 0;
    uint8_t *bytes = buffer_extend(&copy->content, size);
    ssize_t got = bytes ? pread(memory_fd, bytes, size, (off_t)address) : 0;
    copy->content.bytes.count = MAX(got, 0);
}

static void copy_stack(void *context) {
    WaitingThread *thread = context;
    HandOver *hand_over = thread->sample->hand_over;
    hand_over->position = thread->sample->still->stop.position;
    /* A thread that was preempted may be in a function that keeps data below its stack pointer. */
    uint64_t start = hand_over->position.registers[UNWIND_SP] - RED_ZONE_SIZE;
    uint64_t end = thread->stack_end;
    copy_bytes(thread->memory_fd, start, MIN(end - start, STACK_COPY_MAX_SIZE), &hand_over->stack);
    if (end > start + STACK_COPY_MAX_SIZE)
        copy_bytes(thread->memory_fd, end - STACK_COPY_END_SIZE, STACK_COPY_END_SIZE,
                   &hand_over->outer_stack);
}

static void copy_or_give_up(WaitingThread *thread) {
    RawSample *sample = thread->sample;
    StillThread *still = sample->still;
    struct thread_stop found = still->stop;
    if (!still_thread_read(still, copy_stack, thread)) {
        hand_over_free(TAKE_PTR(sample->hand_over));
        sample->record.status = WALK_WAIT_OVER;
        return;
    }
    /* The kernel's frames are of the wait that was found, and an interpreter's must fit this one.
     */
    if (!thread_stops_in_same_call(&found, &still->stop))
        sample->first_new_word = sample->record.word_count = sample->record.kernel_words = 0;
    struct wait_detail *wait = &sample->detail->wait;
    if (!wait->is_open) {
        wait->state = still->stop.state;
        wait->is_futex = still->stop.is_futex && wait->state == WAIT_SLEEPING;
    }
    still->stand_in = MIN(still->stand_in, STAND_IN_SAME_CALL);
}

static void run_copy(Job *job) {
    StackCopy *copy = (StackCopy *)job;
    CLEANUP(closep) int memory_fd = -1;
    ARRAY_FOREACH(thread, &copy->threads) {
        if (memory_fd < 0)
            memory_fd = procfs_open(thread->sample->record.task.tid, "mem", O_RDONLY);
        thread->memory_fd = memory_fd;
        copy_or_give_up(thread);
    }
}

static void finish_copy(Job *job) {
    CLEANUP(freep) StackCopy *copy = (StackCopy *)job;
    ARRAY_FOREACH(thread, &copy->threads)
        pipeline_add(copy->config->pipeline, thread->sample);
    array_clear(&copy->threads);
}

static StackCopy *copy_for(StuckThreads *threads, const Process *process) {
    for (size_t i = threads->copies.count; i-- > 0;)
        if (threads->copies.items[i]->process == process)
            return threads->copies.items[i];
    CLEANUP(freep) StackCopy *copy = malloc(sizeof(*copy));
    if (!copy || ARRAY_PUSH(&threads->copies, copy) < 0)
        return NULL;
    *copy =
        (StackCopy){{run_copy, finish_copy, process_job_owner(process)}, threads->config, process};
    return TAKE_PTR(copy);
}

static RawSample *new_sample(const struct sample_record *record, Process *process,
                             const struct stuck_thread *thread) {
    struct {
        struct sample_record record;
        __u64 words[KERNEL_MAX_FRAMES];
    } whole = {*record};
    memcpy(whole.words, thread + 1, record->word_count * sizeof(__u64));
    HandOver *hand_over = NULL;
    if (record->status == WALK_GO_ON) {
        whole.record.status = WALK_NEEDS_DAEMON;
        hand_over = calloc(1, sizeof(*hand_over));
    }
    RawSample *sample = raw_sample_new(&whole.record, process, hand_over);
    if (sample && (sample->detail = malloc(sizeof(*sample->detail))) &&
        (sample->still = malloc(sizeof(*sample->still))))
        return sample;
    raw_sample_free(sample);
    return NULL;
}

/* Returns NULL, or the tally of the reason why the sample is lost. */
static const char *add_thread(StuckThreads *threads, const struct stuck_thread *thread,
                              const struct sample_detail *detail) {
    const SourceConfig *config = threads->config;
    struct sample_record record = thread->sample;
    struct task_identity *task = &record.task;
    nsec_t time = (nsec_t)record.header.time;
    Process *process = process_table_identify(config->processes, task, time);
    if (!process)
        return "lost.too_many_processes";
    task->cgroup_id = cgroup_table_learn(config->cgroups, task->cgroup_id, task->pid, task->tid);
    record.event = threads->event;

    RawSample *sample = new_sample(&record, process, thread);
    if (!sample)
        return "lost.out_of_memory";
    *sample->detail = *detail;
    /* An estimate wants the stack of a random moment, and one a little later is as random. */
    *sample->still = (StillThread){config->programs, thread->handle, thread->stop,
                                   detail->wait.is_open ? STAND_IN_NONE : STAND_IN_SAME_STATE};
    sample->store = threads->store;
    sample->source = threads->source;
    sample->time = time + clock_now(CLOCK_REALTIME) - clock_now(CLOCK_MONOTONIC);
    if (!sample->hand_over) {
        pipeline_add(config->pipeline, sample);
        return NULL;
    }
    sample->thread_pointer = thread->thread_pointer;
    StackCopy *copy = copy_for(threads, process);
    if (copy && ARRAY_PUSH(&copy->threads, (WaitingThread){sample, thread->stack_end}) >= 0)
        return NULL;
    raw_sample_free(sample);
    return "lost.out_of_memory";
}

void stuck_threads_add(StuckThreads *threads, const struct stuck_thread *thread,
                       const struct sample_detail *detail) {
    const EventSink *sink = &threads->config->sink;
    (void)store_writer_tally(sink->writer, "samples.taken", 1);
    const char *loss = add_thread(threads, thread, detail);
    if (loss)
        (void)store_writer_tally(sink->writer, loss, 1);
    struct wait_key key = {thread->sample.task.tid, detail->wait.since};
    if (loss && detail->wait.is_open)
        (void)open_waits_store(sink->open_waits, key, 0, NULL);
}

void stuck_threads_start(StuckThreads *threads) {
    ARRAY_FOREACH(copy, &threads->copies)
        job_pool_submit(threads->config->jobs, &(*copy)->job);
    array_clear(&threads->copies);
}
