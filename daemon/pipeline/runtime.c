/* A Runtime has a slot for each kind of runtime that its process might hold.
 *
 * - From runtime_begin_work() to runtime_end_work() one job owns the instances, and no names are
 *   dropped to make room. The event loop meanwhile reads only the atomic `stepper` and slot states.
 * - The job leaves refusals and counts in the slots, and the event loop reports them afterwards,
 *   since only it may use the store's writer.
 * - A slot leaves SLOT_UNTRIED once, and a process gets at most one stepper. An exec needs a new
 *   Runtime.
 * - BPF gets the stepper's layout only once that is final, under a key with the process's start
 *   time and exec count, so no other program is walked by it.
 * - A sample's `generated` has a run of frames for each generated word, in their order, and an
 *   empty entry after each run. The namer takes an empty run for a frame without a name. */
#include "daemon/pipeline/runtime.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/units.h"
#include "daemon/pipeline/walker.h"

/* Over this, the runtimes that have rested longest drop their names. */
#define TOTAL_MEMORY_LIMIT (24 * MIB)
#define MAX_ATTACH_FAILURES 64
/* The namer cuts a stack before it gets to more: as many as a store takes, and the ends of runs. */
#define MAX_GENERATED_PER_SAMPLE (STORE_MAX_DEPTH + USER_MAX_FRAMES)

typedef enum SlotState {
    SLOT_UNTRIED,
    SLOT_ATTACHED,
    SLOT_UNUSED,
} SlotState;

typedef struct Slot {
    _Atomic SlotState state;
    Instance *instance;
    unsigned failures;
    Error *refusal; /* why there is no instance, until that is noted */
    uint64_t tallied;
} Slot;

struct Runtimes {
    unsigned unused;
    int layouts_fd;
    ProcessNotes *notes;
    Table members; /* of Runtime * */
    size_t memory;
};

struct Runtime {
    Runtimes *runtimes;
    JobPool *jobs;
    JobOwner job_owner;
    Process *process; /* which owns it */
    bool at_work;
    RuntimeBatch batch;
    nsec_t rested_at;
    size_t memory; /* as of then */

    RuntimeTarget target;
    Slot slots[RUNTIME_COUNT];
    _Atomic unsigned stepper;
    struct step_layout_key published; /* zeros until BPF has the stepper's layout */
    unsigned published_additions;
};

#define FOREACH_INSTANCE(id, runtime) \
    FOREACH_RUNTIME(id)               \
        if ((runtime)->slots[id].instance)

int runtimes_new(unsigned unused, const Programs *programs, ProcessNotes *notes, Runtimes **ret) {
    Runtimes *runtimes = malloc(sizeof(*runtimes));
    if (!runtimes)
        return -ENOMEM;
    *runtimes = (Runtimes){unused, programs_map_fd(programs, "step_layouts"), notes,
                           TABLE_OF_KEYS(Runtime *)};
    *ret = runtimes;
    return 0;
}

void runtimes_free(Runtimes *runtimes) {
    if (runtimes)
        table_clear(&runtimes->members);
    free(runtimes);
}

static void runtime_free(Runtime *runtime) {
    if (runtime->published.pid)
        (void)bpf_map_delete_elem(runtime->runtimes->layouts_fd, &runtime->published);
    FOREACH_RUNTIME(id) {
        Slot *slot = &runtime->slots[id];
        if (slot->instance)
            runtime_ops[id]->detach(slot->instance);
        free(slot->refusal);
    }
    runtime->runtimes->memory -= runtime->memory;
    table_remove(&runtime->runtimes->members, &runtime);
    closep(&runtime->target.memory_fd);
    free(runtime);
}

static uint32_t inner_thread_id(uint32_t tid) {
    ProcfsStatus status;
    return procfs_read_status(tid, &status) < 0 ? 0 : status.namespace_pid;
}

static void close_in_job(void *context, int fd) {
    const Runtime *runtime = context;
    job_pool_close(runtime->jobs, runtime->job_owner, fd);
}

static nsec_t wall_time_of(nsec_t time) {
    return time + clock_now(CLOCK_REALTIME) - clock_now(CLOCK_MONOTONIC);
}

Runtime *runtime_of(Runtimes *runtimes, JobPool *jobs, const RawSample *sample) {
    Process *process = sample->process;
    if (process->runtime)
        return process->runtime;
    CLEANUP(freep) Runtime *runtime = calloc(1, sizeof(*runtime));
    if (!runtime || table_intern(&runtimes->members, &runtime) < 0)
        return NULL;
    const ProcessInfo *info = &process->info;
    runtime->runtimes = runtimes;
    runtime->jobs = jobs;
    runtime->job_owner = process_job_owner(process);
    runtime->process = process;
    runtime->target = (RuntimeTarget){
        .pid = info->pid,
        .namespace_pid = info->namespace_pid == ID_UNKNOWN ? info->pid : info->namespace_pid,
        .uid = info->uid,
        .start_time = process->exec_time ? wall_time_of(process->exec_time) : info->start_time,
        .memory_fd = -1,
        .inner_thread_id = inner_thread_id,
        .close_later = close_in_job,
        .context = runtime,
    };
    FOREACH_RUNTIME(id)
        runtime->slots[id].state = runtimes->unused & RUNTIME_BIT(id) ? SLOT_UNUSED : SLOT_UNTRIED;
    process->runtime_free = runtime_free;
    return process->runtime = TAKE_PTR(runtime);
}

static int open_memory(const struct task_identity *task) {
    /* The sampled thread may have ended. So may the main one, whose file then opens but is empty.
     */
    char name[32];
    snprintf(name, sizeof(name), "task/%u/mem", task->tid);
    CLEANUP(closep) int fd = procfs_open(task->pid, name, O_RDONLY);
    if (fd == -ENOENT || fd == -ESRCH)
        fd = procfs_open(task->pid, "mem", O_RDONLY);
    ProcfsStatus status;
    if (fd == -ENOENT || procfs_read_status(task->pid, &status) < 0 ||
        status.task.start_time / PROCFS_TICK != task->start_time / PROCFS_TICK)
        return -ESRCH;
    return TAKE_FD(fd);
}

/* For what can do without. */
static int find_memory(Runtime *runtime, const RawSample *sample) {
    if (runtime->target.memory_fd < 0 && !runtime->batch.has_ended)
        runtime->target.memory_fd = open_memory(&sample->record.task);
    return runtime->target.memory_fd;
}

static int attach_to_file(Runtime *runtime, unsigned id, const RawSample *sample,
                          const Mapping *mapping, Error *error) {
    RuntimeTarget *target = &runtime->target;
    RuntimeFile file;
    if (!mapping_runtime_file(mapping, id, &file))
        return error_set(error, -ENOEXEC, "cannot read %s", mapping->file->module);
    bool opens = target->memory_fd < 0;
    if (opens && (target->memory_fd = open_memory(&sample->record.task)) < 0)
        return error_set(error, target->memory_fd, "cannot open its memory: %m");
    int r = runtime_ops[id]->attach(target, &file, &runtime->slots[id].instance, error);
    if (r < 0 && opens)
        closep(&target->memory_fd);
    return r;
}

static void attach(Runtime *runtime, unsigned id, const RawSample *sample, const Mapping *mapping) {
    Slot *slot = &runtime->slots[id];
    Error error;
    int r = attach_to_file(runtime, id, sample, mapping, &error);
    /* A thread that has just ended, or a shortage, says nothing about the next sample. */
    if (r < 0 && r != -EPROTO && r != -ENOEXEC && ++slot->failures < MAX_ATTACH_FAILURES)
        return;
    if (r >= 0)
        runtime_ops[id]->refresh(slot->instance, &runtime->batch);
    else if (r != -ESRCH && (slot->refusal = malloc(sizeof(error))))
        *slot->refusal = error;
    slot->state = r >= 0 ? SLOT_ATTACHED : SLOT_UNUSED;
}

/* The file that has to be indexed before the runtime in `mapping` is attached, or NULL. One that
 * only has the usual name may be a launcher, and the runtime a library of any name. */
static const Mapping *awaited_file(const AddressSpace *space, const Mapping *mapping, unsigned id) {
    if (!mapped_file_is_settled(mapping->file))
        return mapping;
    Cursor facts;
    const Index *index = mapped_file_index(mapping->file);
    if (!index || runtime_of_index(index, &facts) == id)
        return NULL;
    ARRAY_FOREACH(other, &space->mappings)
        if (other->file && !mapped_file_is_settled(other->file))
            return other;
    return NULL;
}

/* For a walk that stands in generated code: by then the runtime that made it is set up. Returns
 * false if the sample has to wait for the index of that runtime's file. */
static bool find_stepper(Runtime *runtime, RawSample *sample) {
    FOREACH_RUNTIME(id) {
        if (runtime->stepper || !runtime_ops[id]->steps || runtime->slots[id].state != SLOT_UNTRIED)
            continue;
        const Mapping *mapping = address_space_find_runtime(sample->space, id);
        const Mapping *awaited = mapping ? awaited_file(sample->space, mapping, id) : NULL;
        if (awaited) {
            sample->awaited = awaited;
            return false;
        }
        if (mapping)
            attach(runtime, id, sample, mapping);
        if (runtime->slots[id].instance)
            runtime->stepper = id;
    }
    return true;
}

/* Until then, and while the map is full, BPF hands every walk over. */
static void publish_layout(Runtime *runtime, const struct task_identity *task) {
    const Instance *instance = runtime->slots[runtime->stepper].instance;
    if (!instance || !instance->layout_is_final ||
        (runtime->published.pid && runtime->published_additions == instance->layout_additions))
        return;
    struct step_layout_key key = {task->pid, task->start_time, task->exec_id};
    struct step_layout layout = {runtime->stepper};
    memcpy(layout.bytes, instance->layout, instance->layout_size);
    if (bpf_map_update_elem(runtime->runtimes->layouts_fd, &key, &layout, BPF_ANY) != 0)
        return;
    runtime->published = key;
    runtime->published_additions = instance->layout_additions;
}

static void resume_walk(Runtime *runtime, RawSample *sample) {
    struct sample_record *record = &sample->record;
    if (record->status != WALK_NEEDS_DAEMON || !find_stepper(runtime, sample))
        return;
    publish_layout(runtime, &record->task);
    size_t first = record->word_count;
    unsigned id = runtime->stepper;
    Instance *instance = runtime->slots[id].instance;
    walker_resume_generated(sample, id, instance, find_memory(runtime, sample));
    if (instance && runtime_ops[id]->check_late_walk)
        runtime_ops[id]->check_late_walk(instance, sample->words + first,
                                         record->word_count - first,
                                         sample->hand_over->position.stamp,
                                         clock_now(CLOCK_MONOTONIC) - (nsec_t)record->header.time);
}

/* The id of the process's interpreter if that has an instance, which is made on first need. */
static unsigned find_interpreter(Runtime *runtime, const RawSample *sample) {
    unsigned id = sample->record.capture.runtime;
    if (id && runtime->slots[id].instance)
        return id;
    const Mapping *mapping = address_space_find_interpreter(sample->space, &id);
    if (mapping && runtime->slots[id].state == SLOT_UNTRIED)
        attach(runtime, id, sample, mapping);
    return mapping && runtime->slots[id].instance ? id : RUNTIME_NONE;
}

typedef struct WaitingCapture {
    RemoteCapture *capture;
    unsigned id;
    const Instance *instance;
    int result;
} WaitingCapture;

static void run_capture(void *context) {
    WaitingCapture *run = context;
    run->capture->words.count = 0;
    run->result = remote_capture_run(run->capture, run->id, run->instance);
}

static void capture_frames_of(RawSample *sample, unsigned id, const Instance *instance) {
    WaitingCapture run = {sample->capture, id, instance};
    if (still_thread_read(sample->still, run_capture, &run) && run.result >= 0)
        raw_sample_add_capture(sample, id);
}

/* Once the walk is over, the interpreter's file is known if the thread is in it. */
static void capture_waiting_thread(Runtime *runtime, RawSample *sample) {
    if (!sample->capture || sample->record.status == WALK_NEEDS_DAEMON)
        return;
    unsigned id = find_interpreter(runtime, sample);
    if (id)
        capture_frames_of(sample, id, runtime->slots[id].instance);
    sample->thread_pointer = 0;
}

/* After the sample's frames are named, since a stepper meets its guest among those. */
static void capture_waiting_guest(Runtime *runtime, RawSample *sample) {
    const Instance *stepper = runtime->slots[runtime->stepper].instance;
    if (!sample->capture || sample->record.status == WALK_NEEDS_DAEMON ||
        sample->record.capture.runtime || !stepper || !stepper->guest)
        return;
    size_t word_count = sample->record.word_count;
    capture_frames_of(sample, stepper->guest, stepper);
    if (sample->hidden_words)
        sample->hidden_words += sample->record.word_count - word_count;
}

/* The fallback has no file. It spells names as the runtime does that the process seems to have. */
static void attach_fallback(Runtime *runtime, const AddressSpace *space) {
    Slot *slot = &runtime->slots[RUNTIME_FALLBACK];
    FOREACH_RUNTIME(id)
        if (!runtime->target.spelling && runtime_ops[id]->spelling &&
            address_space_find_runtime(space, id))
            runtime->target.spelling = runtime_ops[id]->spelling;
    if (runtime_ops[RUNTIME_FALLBACK]->attach(&runtime->target, NULL, &slot->instance, NULL) >= 0)
        runtime_ops[RUNTIME_FALLBACK]->refresh(slot->instance, &runtime->batch);
}

static int name_by_perf_map(Runtime *runtime, RawSample *sample, const RawFrame *raw) {
    const Slot *slot = &runtime->slots[RUNTIME_FALLBACK];
    if (!slot->instance) {
        find_memory(runtime, sample);
        attach_fallback(runtime, sample->space);
    }
    return slot->instance
               ? runtime_ops[RUNTIME_FALLBACK]->resolve(slot->instance, raw, &sample->generated)
               : 0;
}

static int name_word(Runtime *runtime, RawSample *sample, size_t index) {
    struct sample_record *record = &sample->record;
    RawFrame raw = raw_frame_at(sample->words + index, record->word_count - index);
    unsigned id = word_runtime(sample->words[index]);
    Instance *instance = id == RUNTIME_FALLBACK ? NULL : runtime->slots[id].instance;
    size_t named = sample->generated.count;
    int r = 0;
    if (id == RUNTIME_FALLBACK ||
        (instance && runtime_ops[id]->perf_map_words & WORD_KIND_BIT(raw.type)))
        r = name_by_perf_map(runtime, sample, &raw);
    if (r == 0 && instance && sample->generated.count == named)
        r = runtime_ops[id]->resolve(instance, &raw, &sample->generated);
    if (r == RESOLVED_OUTERMOST) {
        sample->hidden_words = record->word_count - index - 1;
        record->status = WALK_WHOLE;
    }
    return r < 0 ? r : ARRAY_PUSH(&sample->generated, (StackEntry){0});
}

static void name_thread(Runtime *runtime, RawSample *sample) {
    const struct task_identity *task = &sample->record.task;
    char thread[COMM_SIZE] = "", process[COMM_SIZE] = "";
    memcpy(thread, task->thread_name, COMM_SIZE - 1);
    memcpy(process, task->process_name, COMM_SIZE - 1);
    ThreadQuery query = {task->tid, thread, process, (nsec_t)sample->record.header.time};
    const __u64 *word = raw_sample_thread_word(sample);
    if (word && find_interpreter(runtime, sample))
        query.object = word_value(*word);
    FOREACH_INSTANCE(id, runtime)
        if (!sample->thread_name && runtime_ops[id]->thread_name)
            sample->thread_name = runtime_ops[id]->thread_name(runtime->slots[id].instance, &query);
}

static void name_class(Runtime *runtime, struct sample_detail *detail) {
    CLEANUP(buffer_clear) Buffer name = {0};
    FOREACH_INSTANCE(id, runtime)
        if (runtime_ops[id]->class_name &&
            runtime_ops[id]->class_name(runtime->slots[id].instance, detail->alloc.klass, &name) >=
                0)
            snprintf(detail->text, sizeof(detail->text), "%s", buffer_text(&name) ?: "");
}

static void name_sample(Runtime *runtime, RawSample *sample) {
    const struct sample_record *record = &sample->record;
    int r = ARRAY_RESERVE(&sample->generated, (size_t)2 * record->word_count);
    sample->hidden_words = 0;
    for (size_t i = record->kernel_words; r >= 0 && i + sample->hidden_words < record->word_count &&
                                          sample->generated.count < MAX_GENERATED_PER_SAMPLE;
         i++)
        if (word_is_generated(sample->words[i]))
            r = name_word(runtime, sample, i);
    if (r < 0)
        array_clear(&sample->generated);
    name_thread(runtime, sample);
    if (record->event == EVENT_ALLOC)
        name_class(runtime, sample->detail);
}

void runtime_begin_work(Runtime *runtime, bool has_ended) {
    const Process *process = runtime->process;
    runtime->batch.has_ended = has_ended;
    runtime->batch.replaced_at = process->was_replaced ? wall_time_of(process->end_time) : 0;
    runtime->at_work = true;
}

void runtime_work(Runtime *runtime, const SampleList *samples) {
    const struct task_identity *last = &samples->items[samples->count - 1]->record.task;
    runtime->batch.sample_count = samples->count;
    runtime->batch.uid = last->uid;
    FOREACH_INSTANCE(id, runtime)
        runtime_ops[id]->refresh(runtime->slots[id].instance, &runtime->batch);
    publish_layout(runtime, last);
    ARRAY_FOREACH(sample, samples) {
        resume_walk(runtime, *sample);
        capture_waiting_thread(runtime, *sample);
    }
    /* Also those that wait for a file: the process may be gone when they come back. */
    ARRAY_FOREACH(sample, samples) {
        name_sample(runtime, *sample);
        capture_waiting_guest(runtime, *sample);
    }
    publish_layout(runtime, last);
}

static void count_memory(Runtime *runtime) {
    runtime->runtimes->memory -= runtime->memory;
    runtime->memory = 0;
    FOREACH_INSTANCE(id, runtime)
        if (runtime_ops[id]->memory)
            runtime->memory += runtime_ops[id]->memory(runtime->slots[id].instance);
    runtime->runtimes->memory += runtime->memory;
}

static Runtime *longest_at_rest(const Runtimes *runtimes) {
    Runtime *found = NULL;
    for (size_t i = 0; i < runtimes->members.count; i++) {
        Runtime *runtime = *(Runtime *const *)table_key(&runtimes->members, i);
        if (!runtime->at_work && runtime->memory > 0 &&
            (!found || runtime->rested_at < found->rested_at))
            found = runtime;
    }
    return found;
}

static void forget_names(Runtime *runtime) {
    FOREACH_INSTANCE(id, runtime)
        if (runtime_ops[id]->forget)
            runtime_ops[id]->forget(runtime->slots[id].instance);
    count_memory(runtime);
}

size_t runtimes_memory(const Runtimes *runtimes) {
    return runtimes->memory;
}

void runtimes_shrink(Runtimes *runtimes, size_t limit) {
    for (Runtime *idle; runtimes->memory > limit && (idle = longest_at_rest(runtimes));)
        forget_names(idle);
}

static void report(Runtime *runtime, unsigned id) {
    Slot *slot = &runtime->slots[id];
    if (slot->refusal) {
        process_notes_add(runtime->runtimes->notes, runtime->process, id, slot->refusal->message);
        free(TAKE_PTR(slot->refusal));
    }
    if (slot->instance && slot->instance->guest_refusal)
        process_notes_add(runtime->runtimes->notes, runtime->process, slot->instance->guest,
                          TAKE_PTR(slot->instance->guest_refusal));
    if (slot->instance && slot->instance->missed > slot->tallied) {
        (void)store_writer_tally(runtime->runtimes->notes->writer, runtime_ops[id]->missed_tally,
                                 slot->instance->missed - slot->tallied);
        slot->tallied = slot->instance->missed;
    }
    if (slot->instance && slot->instance->batch_tally)
        (void)store_writer_tally(runtime->runtimes->notes->writer, slot->instance->batch_tally, 1);
}

void runtime_end_work(Runtime *runtime) {
    Runtimes *runtimes = runtime->runtimes;
    runtime->at_work = false;
    runtime->rested_at = clock_now(CLOCK_MONOTONIC);
    FOREACH_RUNTIME(id)
        report(runtime, id);
    count_memory(runtime);
    runtimes_shrink(runtimes, TOTAL_MEMORY_LIMIT);
}

bool runtime_steps(const Runtime *runtime) {
    return runtime && runtime->stepper && runtime_ops[runtime->stepper]->resolve;
}

bool runtime_may_step(const Runtime *runtime, const AddressSpace *space) {
    FOREACH_RUNTIME(id)
        if (runtime_ops[id]->steps && !(runtime && runtime->slots[id].state == SLOT_UNUSED) &&
            address_space_find_runtime(space, id))
            return true;
    return false;
}
