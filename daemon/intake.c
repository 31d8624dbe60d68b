/* Merges BPF's ring with perf's side band, which reports execs, mappings and kernel symbols.
 *
 * - Before a record of the ring is handled, the side band is applied up to that record's time and
 *   no further. So a sample sees the mappings that its process had when it was taken.
 * - A hand-over is several records with one stream and one time: the walk's position, pages of the
 *   stack, and last the sample. A stream has one at a time, so another time means that the rest of
 *   the earlier one was lost.
 * - Records have monotonic times. A sample gets its wall time here, by the offset at the drain.
 * - A drain ends even if the ring fills as fast as it is read, so that jobs get their turn. */
#include "daemon/intake.h"

#include <bpf/libbpf.h>

#include "base/log.h"

static const char *const counter_tallies[COUNTER_COUNT] = {
    [COUNTER_SAMPLES_TAKEN] = "samples.taken",
    [COUNTER_LOST_RING_FULL] = "lost.ring_full",
    [COUNTER_LOST_NESTED] = "lost.nested_too_deep",
    [COUNTER_MISSED_PROCESS_EVENTS] = "missed.process_events",
    [COUNTER_MISSED_SCOPE_MEMBERS] = "missed.descendants",
    [COUNTER_MISSED_DEFERRED_SAMPLES] = "missed.stacks_under_pressure",
    [COUNTER_MISSED_WAITS] = "missed.waits",
    [COUNTER_MISSED_THROTTLED_REQUESTS] = "missed.throttled_requests",
    [COUNTER_MISSED_SINGLE_RUNS] = "missed.single_runs",
    [COUNTER_MISSED_RUN_STARTS] = "missed.run_starts",
    [COUNTER_MISSED_ALLOCATIONS] = "missed.allocations",
    [COUNTER_MISSED_CALLS] = "missed.calls",
};

/* A drain ends at a record this much later than its start. A burst of hand-overs can fill the ring
 * as fast as it is read, and goes on until their jobs have run. */
#define MAX_DRAIN_OVERRUN NSEC_PER_MSEC

struct Intake {
    IntakeConfig config;
    struct ring_buffer *ring;
    SidebandQueue sideband;
    nsec_t sideband_read_at;
    SidebandOutcome outcome; /* of the drain at hand */
    nsec_t drain_start, wall_offset;
    Table hand_overs; /* stream -> HandOver *, until its sample comes */
    uint64_t tallied[COUNTER_COUNT];
};

static void tally(Intake *intake, const char *name, uint64_t amount) {
    (void)store_writer_tally(intake->config.writer, name, amount);
}

static void apply_mapping(Intake *intake, const SidebandEvent *event) {
    KernelMapping mapping = {event->address,     event->address + event->size,
                             event->file_offset, event->device,
                             event->inode,       event->generation,
                             event->name};
    int r =
        process_table_map(intake->config.processes, event->pid, event->tid, &mapping, event->time);
    if (r < 0)
        tally(intake, "missed.mappings", 1);
    else if (r > 0)
        intake->outcome = SIDEBAND_NEWS;
}

static void apply_sideband_event(Intake *intake, const SidebandEvent *event) {
    ProcessTable *processes = intake->config.processes;
    switch (event->type) {
    case SIDEBAND_EXEC:
        process_table_begin_exec(processes, event->pid, event->time,
                                 event->pid && !cpus_sideband_exceeds_scope(intake->config.cpus));
        break;
    case SIDEBAND_MAPPING:
        apply_mapping(intake, event);
        break;
    case SIDEBAND_KERNEL_SYMBOL_ADDED:
        pipeline_store_ready(intake->config.pipeline);
        (void)kernel_symbols_add(intake->config.kernel, event->address, event->size, event->name);
        break;
    case SIDEBAND_KERNEL_SYMBOL_REMOVED:
        pipeline_store_ready(intake->config.pipeline);
        kernel_symbols_remove(intake->config.kernel, event->address);
        break;
    case SIDEBAND_LOST:
        tally(intake, "missed.side_band_records", event->size);
        process_table_distrust(processes);
        intake->outcome = SIDEBAND_NEWS;
        break;
    }
}

static void read_sideband(Intake *intake) {
    intake->sideband_read_at = clock_now(CLOCK_MONOTONIC);
    SidebandOutcome outcome = cpus_read_sideband(intake->config.cpus, &intake->sideband);
    intake->outcome = MAX(intake->outcome, outcome);
}

/* A mapping's record is written before its code can run, so none that matters is missed. */
static void apply_sideband(Intake *intake, nsec_t until) {
    if (until > intake->sideband_read_at)
        read_sideband(intake);
    for (const SidebandEvent *event; (event = sideband_queue_take(&intake->sideband, until));)
        apply_sideband_event(intake, event);
}

static HandOver *take_hand_over(Intake *intake, const struct record_header *header) {
    HandOver **entry = table_get(&intake->hand_overs, &header->stream);
    HandOver *hand_over = entry ? TAKE_PTR(*entry) : NULL;
    if (hand_over && hand_over->time == header->time)
        return hand_over;
    hand_over_free(hand_over); /* its sample was lost */
    return NULL;
}

static void begin_hand_over(Intake *intake, const struct walk_position_record *record) {
    hand_over_free(take_hand_over(intake, &record->header));
    HandOver **entry = table_ensure(&intake->hand_overs, &record->header.stream);
    if (entry && (*entry = malloc(sizeof(HandOver))))
        **entry = (HandOver){.time = record->header.time, .position = record->position};
}

static void add_stack_page(Intake *intake, const struct stack_page_record *page) {
    HandOver **entry = table_get(&intake->hand_overs, &page->header.stream);
    HandOver *hand_over = entry ? *entry : NULL;
    if (hand_over && hand_over->time == page->header.time)
        hand_over_add_page(hand_over, page);
}

/* At once, since a short-lived container's cgroup can be gone before its samples are named. */
static void place_in_cgroup(Intake *intake, Process *process, const struct task_identity *task,
                            nsec_t time) {
    uint64_t key =
        cgroup_table_learn(intake->config.cgroups, task->cgroup_id, task->pid, task->tid);
    /* Cgroup v1 tells nothing of a process that has ended. */
    if (key)
        process->cgroup_key = key;
    cgroup_table_touch(intake->config.cgroups, process->cgroup_key, time);
}

static void add_sample(Intake *intake, const struct sample_record *record) {
    nsec_t time = (nsec_t)record->header.time;
    Process *process = process_table_identify(intake->config.processes, &record->task, time);
    if (!process) {
        tally(intake, "lost.too_many_processes", 1);
        return;
    }
    RawSample *sample = raw_sample_new(record, process, take_hand_over(intake, &record->header));
    if (!sample) {
        tally(intake, "lost.out_of_memory", 1);
        return;
    }
    if (sample->hand_over)
        tally(intake, "samples.handed_over", 1);
    if (!process->stale.inode)
        raw_sample_cut_at_stale_code(sample);
    sample->time = time + intake->wall_offset;
    place_in_cgroup(intake, process, &record->task, time);
    sample->record.task.cgroup_id = process->cgroup_key;
    monitor_note_sample(intake->config.monitor, process, time);
    sources_add_sample(intake->config.sources, sample);
}

static void apply_process_record(Intake *intake, const struct process_record *record) {
    nsec_t time = (nsec_t)record->header.time;
    Process *process = process_table_apply(intake->config.processes, record);
    if (!process) {
        tally(intake, "missed.process_events", 1);
        return;
    }
    if (record->header.type == RECORD_EXEC)
        cgroup_table_note_exec(intake->config.cgroups, record->task.pid);
    place_in_cgroup(intake, process, &record->task, time);
    if (record->header.type == RECORD_EXIT)
        monitor_note_exit(intake->config.monitor, process, (const struct exit_record *)record,
                          time + intake->wall_offset);
}

static int on_record(void *context, void *data, size_t size) {
    Intake *intake = context;
    const struct record_header *header = data;
    apply_sideband(intake, (nsec_t)header->time);
    if (header->type == RECORD_SAMPLE)
        add_sample(intake, data);
    else if (header->type == RECORD_WALK_POSITION)
        begin_hand_over(intake, data);
    else if (header->type == RECORD_STACK_PAGE)
        add_stack_page(intake, data);
    else if (header->type == RECORD_NAME)
        interpreters_learn_name(intake->config.interpreters, data);
    else if (!sources_take_record(intake->config.sources, header, size))
        apply_process_record(intake, data);
    return (nsec_t)header->time - intake->drain_start > MAX_DRAIN_OVERRUN ? -ETIME : 0;
}

int intake_new(const IntakeConfig *config, Intake **ret) {
    CLEANUP(freep) Intake *intake = malloc(sizeof(*intake));
    if (!intake)
        return -ENOMEM;
    *intake = (Intake){.config = *config, .hand_overs = TABLE_OF(uint32_t, HandOver *)};
    intake->ring =
        ring_buffer__new(programs_map_fd(config->programs, "ring"), on_record, intake, NULL);
    if (!intake->ring)
        return negative_errno();
    *ret = TAKE_PTR(intake);
    return 0;
}

void intake_free(Intake *intake) {
    if (!intake)
        return;
    for (size_t i = 0; i < intake->hand_overs.count; i++)
        hand_over_free(*(HandOver **)table_value(&intake->hand_overs, i));
    table_clear(&intake->hand_overs);
    sideband_queue_clear(&intake->sideband);
    ring_buffer__free(intake->ring);
    free(intake);
}

int intake_ring_fd(const Intake *intake) {
    return programs_map_fd(intake->config.programs, "ring");
}

SidebandOutcome intake_drain(Intake *intake) {
    intake->outcome = SIDEBAND_QUIET;
    sources_before_drain(intake->config.sources);
    read_sideband(intake);
    intake->drain_start = intake->sideband_read_at;
    intake->wall_offset = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_MONOTONIC);
    (void)ring_buffer__consume(intake->ring);
    apply_sideband(intake, intake->drain_start);
    sources_after_drain(intake->config.sources);
    /* What came during the drain waits for the next, as BPF's records of that time may too. */
    return intake->sideband.taken < intake->sideband.events.count ? SIDEBAND_NEWS : intake->outcome;
}

int intake_revive_cpus(Intake *intake, Error *error) {
    int opened = cpus_revive(intake->config.cpus, &intake->sideband, error);
    if (opened > 0) {
        tally(intake, "missed.cpu_came_online", opened);
        process_table_distrust(intake->config.processes);
    }
    return opened;
}

int intake_renew_cgroups(Intake *intake, Scope *scope, Error *error) {
    uint64_t renewed = 0;
    ARRAY_FOREACH(cgroup, &scope->cgroups) {
        uint64_t old_id = cgroup->id;
        if (!scope_cgroup_renew(cgroup))
            continue;
        programs_remove_cgroup(intake->config.programs, old_id);
        int r = programs_add_cgroup(intake->config.programs, cgroup->id);
        if (r < 0)
            return error_set(error, r, "cannot record the new cgroup %s: %m", cgroup->folder);
        renewed++;
    }
    if (renewed == 0)
        return 0;
    tally(intake, "missed.start_of_new_cgroup", renewed);
    process_table_distrust(intake->config.processes);
    return cpus_reopen_sideband(intake->config.cpus, &intake->sideband, error);
}

void intake_tally(Intake *intake) {
    uint64_t counters[COUNTER_COUNT];
    if (programs_read_counters(intake->config.programs, counters) < 0)
        return;
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        if (counters[counter] > intake->tallied[counter])
            tally(intake, counter_tallies[counter], counters[counter] - intake->tallied[counter]);
    memcpy(intake->tallied, counters, sizeof(counters));
    int r = counters[COUNTER_MISSED_THROTTLED_REQUESTS] > 0
                ? programs_attach_deferred(intake->config.programs)
                : 0;
    if (r < 0)
        log_warning_errno(r, "cannot follow the requests that an I/O limit holds: %m");
}
