/* What a recorder gives back to the system in any case, and what it gives up to keep its cap. */
#include <malloc.h>

#include "base/units.h"
#include "daemon/recorder_parts.h"

#define DEFAULT_CAP (56 * MIB)
/* Many CPUs, a high frequency and some events need larger maps. The default then leaves this much
 * beside them, which is what it leaves at the defaults on 16 CPUs. */
#define DEFAULT_ROOM (38 * MIB)
/* The program and its libraries, the kernel's symbols, and a small segment. */
#define LEAST_ROOM (20 * MIB)
/* However tight the cap, a new program's first samples may wait for its index. */
#define LEAST_WAITING_BYTES (2 * MIB)

/* The heap's free pages and those of indexes go back to the system this often. */
#define FLUSHES_PER_TRIM 15
/* The indexes' go sooner once this much more of any file is resident than after the last time. */
#define MAX_FILE_MEMORY_GROWTH (8 * MIB)
#define MAX_FILE_MEMORY_GROWTH_WHEN_TIGHT MIB

/* A sanitizer's own memory is several times the daemon's, and no cap could be kept. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HAS_DEFAULT_CAP false
#else
#define HAS_DEFAULT_CAP true
#endif

static void release_indexes(Recorder *recorder) {
    binaries_release_pages(recorder->binaries);
    recorder->least_file_memory = own_memory_read(&recorder->memory).files;
}

static bool has_file_memory_grown(const Recorder *recorder, uint64_t by) {
    return own_memory_read(&recorder->memory).files > recorder->least_file_memory + by;
}

static void tidy(void *recorder) {
    malloc_trim(0);
    release_indexes(recorder);
}

static uint64_t used(void *context) {
    const Recorder *recorder = context;
    return own_memory_read(&recorder->memory).total;
}

static uint64_t segment_size(void *context) {
    const Recorder *recorder = context;
    return store_writer_segment_memory(recorder->writer);
}

/* Sealing takes the place of the segment's tables, and up to this much more. */
static uint64_t promised_to_sealing(void *recorder) {
    return segment_size(recorder) / 2;
}

static void end_segment(void *context) {
    const Recorder *recorder = context;
    pipeline_store_ready(recorder->pipeline);
    store_writer_end_segment(recorder->writer);
}

static uint64_t native_names_size(void *context) {
    const Recorder *recorder = context;
    return binaries_frame_memory(recorder->binaries);
}

static void forget_native_names(void *context) {
    const Recorder *recorder = context;
    binaries_forget_frames(recorder->binaries);
}

static uint64_t generated_names_size(void *context) {
    const Recorder *recorder = context;
    return runtimes_memory(recorder->runtimes);
}

static void forget_generated_names(void *context) {
    const Recorder *recorder = context;
    runtimes_shrink(recorder->runtimes, runtimes_memory(recorder->runtimes) / 2);
}

static uint64_t interpreted_names_size(void *context) {
    const Recorder *recorder = context;
    return interpreters_memory(recorder->interpreters);
}

static void forget_interpreted_names(void *context) {
    const Recorder *recorder = context;
    pipeline_store_ready(recorder->pipeline);
    interpreters_forget_older_names(recorder->interpreters);
}

#define HOLDING_WAITING_SAMPLES 0

static const Holding holdings[] = {
    [HOLDING_WAITING_SAMPLES] = {"waiting_samples", "stopped waiting for some samples' names"},
    {"segment", "sealed a segment early", 0, segment_size, end_segment},
    {"native_names", "dropped its cache of native frames", 0, native_names_size,
     forget_native_names},
    {"generated_names", "dropped cached names of generated code", 0, generated_names_size,
     forget_generated_names},
    /* The names that it keeps must outlast the samples that wait with them. */
    {"interpreted_names", "dropped cached names of interpreted code", 30 * NSEC_PER_SEC,
     interpreted_names_size, forget_interpreted_names},
};

_Static_assert(ELEMENTSOF(holdings) <= MEMORY_CAP_MAX_HOLDINGS, "each has a state");

int recorder_start_memory_cap(Recorder *recorder, Error *error) {
    int r = own_memory_open(&recorder->memory);
    if (r < 0)
        return error_set(error, r, "cannot read the recorder's own memory in /proc: %m");
    uint64_t fixed = recorder->memory.maps + recorder->memory.rings;
    uint64_t limit = recorder->config.max_memory;
    if (limit && limit < fixed + LEAST_ROOM)
        return error_set(error, -ENOMEM,
                         "a max-memory of %s is too little, as BPF's maps and perf's rings take %s "
                         "here; give %s or more, or lower the frequency",
                         format_size(limit).text, format_size(fixed).text,
                         format_size((fixed + LEAST_ROOM + MIB - 1) / MIB * MIB).text);
    if (!limit && HAS_DEFAULT_CAP && !recorder->config.one_shot)
        limit = MAX(DEFAULT_CAP, (fixed + DEFAULT_ROOM) / MIB * MIB);
    recorder->cap.config =
        (MemoryCapConfig){limit, recorder->writer,    holdings, ELEMENTSOF(holdings), recorder,
                          used,  promised_to_sealing, tidy};
    return 0;
}

void recorder_keep_memory_cap(Recorder *recorder) {
    if (!recorder->cap.config.limit || !memory_cap_keep(&recorder->cap, recorder->drained_at))
        return;
    if (pipeline_limit_growth(recorder->pipeline, recorder->cap.room, LEAST_WAITING_BYTES))
        memory_cap_report(&recorder->cap, HOLDING_WAITING_SAMPLES, recorder->drained_at);
}

void recorder_check_index_pages(void *context) {
    Recorder *recorder = context;
    if (recorder->cap.config.limit && memory_cap_is_tight(&recorder->cap) &&
        has_file_memory_grown(recorder, MAX_FILE_MEMORY_GROWTH_WHEN_TIGHT))
        release_indexes(recorder);
}

void recorder_give_back_memory(Recorder *recorder) {
    if (recorder->flushes++ % FLUSHES_PER_TRIM == 0) {
        tidy(recorder);
        (void)own_memory_refresh(&recorder->memory);
    } else if (has_file_memory_grown(recorder, MAX_FILE_MEMORY_GROWTH)) {
        release_indexes(recorder);
    }
}
