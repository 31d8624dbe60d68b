#include "daemon/sources/source_disk.h"

#include <bpf/bpf.h>

#include "base/units.h"

#define MAX_HELD_BYTES (4 * MIB)

typedef struct RequestKey {
    uint64_t bio, submitted_at;
} RequestKey;

DiskSource disk_source_of(const SourceConfig *config) {
    return (DiskSource){config, TABLE_OF(RequestKey, RawSample *)};
}

void disk_source_clear(DiskSource *source) {
    for (size_t i = 0; i < source->pending.count; i++)
        raw_sample_free(*(RawSample **)table_value(&source->pending, i));
    table_clear(&source->pending);
}

static void pass_on(DiskSource *source, RawSample *sample) {
    if (!sample->detail->disk.latency)
        (void)store_writer_tally(source->config->writer, "missed.disk_latencies", 1);
    pipeline_add(source->config->pipeline, sample);
}

void disk_source_add(DiskSource *source, RawSample *sample) {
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

void disk_source_complete(DiskSource *source, const struct disk_done_record *record) {
    ssize_t index = table_find(&source->pending, &(RequestKey){record->bio, record->submitted_at});
    if (index >= 0)
        release_at(source, index, record->header.time - record->submitted_at);
}

void disk_source_expire(DiskSource *source, nsec_t time) {
    for (size_t i = source->pending.count; i-- > 0;) {
        const RequestKey *key = table_key(&source->pending, i);
        if ((nsec_t)key->submitted_at >= time)
            continue;
        int fd = programs_map_fd(source->config->programs, "disk_pending");
        uint64_t submitted_at;
        bool in_flight = bpf_map_lookup_elem(fd, &key->bio, &submitted_at) == 0 &&
                         submitted_at == key->submitted_at;
        if (in_flight)
            (void)bpf_map_delete_elem(fd, &key->bio);
        release_at(source, i, in_flight ? clock_now(CLOCK_MONOTONIC) - submitted_at : 0);
    }
}
