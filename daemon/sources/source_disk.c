/* Holds each disk sample back until its request completes, which gives its latency. */
#include <bpf/bpf.h>

#include "base/units.h"
#include "daemon/sources/source.h"

#define MAX_HELD_BYTES (4 * MIB)
/* The kernel's own time-out for a request. */
#define MAX_LATENCY (30 * NSEC_PER_SEC)

typedef struct DiskSource {
    const SourceConfig *config;
    Table pending; /* by bio and time of submission */
    size_t bytes;
} DiskSource;

typedef struct RequestKey {
    uint64_t bio, submitted_at;
} RequestKey;

static int init(void *state, const SourceConfig *config) {
    *(DiskSource *)state = (DiskSource){config, TABLE_OF(RequestKey, RawSample *)};
    return 0;
}

static void clear(void *state) {
    DiskSource *source = state;
    for (size_t i = 0; i < source->pending.count; i++)
        raw_sample_free(*(RawSample **)table_value(&source->pending, i));
    table_clear(&source->pending);
}

static void pass_on(DiskSource *source, RawSample *sample) {
    if (!sample->detail->disk.latency)
        (void)store_writer_tally(source->config->sink.writer, "missed.disk_latencies", 1);
    pipeline_add(source->config->pipeline, sample);
}

static void hold(void *state, RawSample *sample) {
    DiskSource *source = state;
    RequestKey key = {sample->detail->disk.bio, sample->record.header.time};
    RawSample **entry =
        key.bio && source->bytes < MAX_HELD_BYTES ? table_ensure(&source->pending, &key) : NULL;
    if (!entry || *entry) {
        pass_on(source, sample);
        return;
    }
    *entry = sample;
    source->bytes += raw_sample_size(sample);
    /* The completion wakes nobody, and the process may be gone by the next drain. */
    if (sample->hand_over)
        process_table_open_deferred(sample->process);
}

static void release_at(DiskSource *source, size_t index, uint64_t latency) {
    RawSample *sample = *(RawSample **)table_value(&source->pending, index);
    table_remove_at(&source->pending, index);
    source->bytes -= raw_sample_size(sample);
    sample->detail->disk.latency = latency;
    pass_on(source, sample);
}

static bool take_record(void *state, const struct record_header *header) {
    DiskSource *source = state;
    if (header->type != RECORD_DISK_DONE)
        return false;
    const struct disk_done_record *record = (const void *)header;
    ssize_t index = table_find(&source->pending, &(RequestKey){record->bio, record->submitted_at});
    if (index >= 0)
        release_at(source, index,
                   record->was_missed ? 0 : record->header.time - record->submitted_at);
    return true;
}

/* No completion was told of, but the kernel may have skipped the program that tells. */
static bool is_in_flight(const DiskSource *source, const RequestKey *key) {
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = key, .ctx_size_in = sizeof(*key));
    int program = programs_program_fd(source->config->programs, "is_request_in_flight");
    return bpf_prog_test_run_opts(program, &run) == 0 && run.retval;
}

/* Passes on what has waited too long. A request that hangs gets its age as its latency. */
static void after_drain(void *state, nsec_t stopped_at) {
    DiskSource *source = state;
    nsec_t time = clock_now(CLOCK_MONOTONIC) - (stopped_at ? 0 : MAX_LATENCY);
    for (size_t i = source->pending.count; i-- > 0;) {
        const RequestKey *key = table_key(&source->pending, i);
        if ((nsec_t)key->submitted_at >= time)
            continue;
        nsec_t age = clock_now(CLOCK_MONOTONIC) - (nsec_t)key->submitted_at;
        release_at(source, i, is_in_flight(source, key) ? age : 0);
    }
}

static const char *const operation_names[] = {
    [DISK_READ] = "read",
    [DISK_WRITE] = "write",
    [DISK_FLUSH] = "flush",
};

static int store_disk(const EventSink *sink, const RawSample *raw, Sample sample) {
    const struct sample_detail *detail = raw->detail;
    const Label labels[] = {{"operation", operation_names[detail->disk.operation]},
                            {"device", detail->text}};
    sample.count = detail->disk.requests;
    sample.duration = (nsec_t)detail->disk.latency;
    return event_sink_add(sink, EVENT_DISK, sample, labels, ELEMENTSOF(labels));
}

const SourceOps disk_source = {
    .events = EVENT_BIT(EVENT_DISK),
    .state_size = sizeof(DiskSource),
    .init = init,
    .clear = clear,
    .hold = hold,
    .take_record = take_record,
    .store = store_disk,
    .after_drain = after_drain,
};
