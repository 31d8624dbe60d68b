/* Makes a large store of a real recording, for bench_query.py and bench_month.py.
 *
 * usage: replay RECORDING STORE SAMPLES [MAX_SIZE [INCIDENT_MINUTE]]
 *
 * The recording is played again and again at the pace of 16 busy CPUs. In each pass it is another
 * program, whose stacks start in a frame of their own, so new stacks come at the recording's own
 * rate for ever and no pass finds the tree of an earlier one.
 *
 * Only the first round of three and a half hours goes through the writer, and that of the incident.
 * The other rounds are copies of its sealed files, with later times and new names for the passes.
 * At the end the writer thins and sums the store as the daemon would. */
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "query/stream.h"
#include "store/listing.h"
#include "store/sealed_parts.h"
#include "store/writer.h"

#define START ((nsec_t)1700000000 * NSEC_PER_SEC)
#define FREQUENCY 49
#define PERIOD (NSEC_PER_SEC / FREQUENCY)
#define CPUS 16
#define ROUND_MINUTES 210
#define SAMPLES_PER_MINUTE ((uint64_t)60 * FREQUENCY * CPUS)
#define ROUND_SAMPLES (ROUND_MINUTES * SAMPLES_PER_MINUTE)
#define PASS_PREFIX "pass_"
/* For a minute, so many CPUs run one function of a unit that otherwise does little. */
#define INCIDENT_CPUS 4
#define QUIET_UNIT_EVERY 97

typedef struct Replay {
    const char *recording, *store;
    uint64_t wanted, max_size, incident_minute;
    StoreWriter *writer;
    uint64_t done, end; /* samples so far, and at the round's end */
    uint64_t passes;
    nsec_t flushed;
    Frame root;
    Frame *stack[STORE_MAX_DEPTH + 1];
} Replay;

static nsec_t time_of(uint64_t sample) {
    uint64_t tick = sample / CPUS;
    return START + (nsec_t)(tick / FREQUENCY) * NSEC_PER_SEC + (nsec_t)(tick % FREQUENCY) * PERIOD;
}

static void stage_incident(Replay *replay, Sample *sample) {
    static ProcessInfo process = {4242, 1, ID_UNKNOWN, 0, START, "mailer"};
    static CgroupInfo cgroup = {"/system.slice/mailer.service"};
    static Frame usual = {"send_mail", "mailer"}, culprit = {"validate_email", "mailer"};
    bool is_incident =
        replay->done / SAMPLES_PER_MINUTE == replay->incident_minute && sample->cpu < INCIDENT_CPUS;
    if (!is_incident && replay->done % QUIET_UNIT_EVERY != 0)
        return;
    *sample = (Sample){sample->event,       sample->time,           .value = PERIOD,
                       .process = &process, .cgroup = &cgroup,      .tid = process.pid,
                       .cpu = sample->cpu,  .stack = replay->stack, .depth = 1 + is_incident};
    replay->stack[0] = &usual;
    replay->stack[1] = &culprit;
}

static int replay_sample(void *context, const Sample *original) {
    static const EventType cpu = {"cpu", "nanoseconds", SHAPE_POINT, PERIOD};
    Replay *replay = context;
    if (replay->done == replay->end)
        return 0;
    Sample sample = *original;
    sample.event = &cpu;
    sample.value = PERIOD;
    sample.cpu = replay->done % CPUS;
    sample.time = time_of(replay->done);
    sample.has_fine_time = false;
    replay->stack[0] = &replay->root;
    memcpy(replay->stack + 1, sample.stack, sample.depth++ * sizeof(Frame *));
    sample.stack = replay->stack;
    if (replay->incident_minute > 0)
        stage_incident(replay, &sample);

    int r = store_writer_add(replay->writer, &sample);
    nsec_t now = time_of(++replay->done);
    if (r == 0 && (now - replay->flushed >= STORE_FLUSH_INTERVAL || replay->done == replay->end)) {
        r = store_writer_flush(replay->writer, replay->flushed, now, NULL);
        replay->flushed = now;
    }
    return r;
}

static int open_writer(Replay *replay, uint64_t max_size, uint64_t samples_per_sum, Error *error) {
    store_writer_free(TAKE_PTR(replay->writer));
    StoreLimits limits = {max_size, 100 * NSEC_PER_DAY, .samples_per_sum = samples_per_sum};
    StoreWriter *writer = NULL;
    int r = store_writer_open(replay->store, &limits, &writer, error);
    replay->writer = writer;
    return r;
}

static int play_round(Replay *replay, Error *error) {
    replay->end = MIN(replay->done + ROUND_SAMPLES, replay->wanted);
    replay->flushed = time_of(replay->done);
    int r = open_writer(replay, 1024 * GIB, UINT64_MAX, error);
    while (r == 0 && replay->done < replay->end) {
        char name[32];
        uint64_t before = replay->done;
        (void)snprintf(name, sizeof(name), PASS_PREFIX "%" PRIu64, replay->passes++);
        replay->root = (Frame){.name = name};
        r = query_samples(&(Query){&replay->recording, 1, &SELECTION_ALL}, replay_sample, replay,
                          NULL, error);
        if (r == 0 && replay->done == before)
            r = error_set(error, -ENODATA, "%s has no cpu samples", replay->recording);
    }
    r = r ?: store_writer_finish(replay->writer, error);
    store_writer_free(TAKE_PTR(replay->writer));
    return r;
}

static int add_renamed_frames(Segment *segment, uint64_t round, Batch *batch) {
    CLEANUP(table_clear) Table names = STRING_TABLE();
    ARRAY_FOREACH(frame, &segment->frames) {
        char name[64];
        if (!frame->name || frame->module || !startswith(frame->name, PASS_PREFIX))
            continue;
        (void)snprintf(name, sizeof(name), "%s_%" PRIu64, frame->name, round);
        ssize_t index = table_intern(&names, name);
        if (index < 0)
            return -ENOMEM;
        frame->name = table_key(&names, index);
    }
    layout_write(&frame_layout, segment->frames.items, segment->frames.count, &batch->payload);
    batch_add_part(batch, (Part){.kind = PART_FRAMES, .event = PART_ANY_EVENT});
    return 0;
}

/* The times in a part's rows count from the part's own, which is in the index. */
static int add_later_part(const Segment *segment, Part part, nsec_t later, Batch *batch) {
    uint8_t *bytes = buffer_extend(&batch->parts, part.size);
    if (!bytes || pread(segment->fd, bytes, part.size, (off_t)part.offset) != (ssize_t)part.size)
        return -EIO;
    if (part.kind == PART_SAMPLES || part.kind == PART_MINUTE_TOTALS) {
        part.first += later;
        part.last += later;
    }
    return ARRAY_PUSH(&batch->index.parts, part);
}

static int copy_segment(Segment *segment, uint64_t round, int output) {
    nsec_t later = (nsec_t)round * ROUND_MINUTES * NSEC_PER_MINUTE;
    CLEANUP(batch_clear) Batch batch = {.tight = true};
    int r = segment_load_frames(segment);
    ARRAY_FOREACH(part, &segment->index.parts)
        if (r == 0)
            r = part->kind == PART_FRAMES ? add_renamed_frames(segment, round, &batch)
                                          : add_later_part(segment, *part, later, &batch);
    array_clear(&segment->index.parts);
    segment->index.parts = batch.index.parts;
    batch.index = segment->index;
    segment->index = (Index){0};
    ARRAY_FOREACH(stats, &batch.index.stats)
        *stats = (EventStats){stats->event, stats->has_stacks, stats->samples, stats->first + later,
                              stats->last + later};
    ARRAY_FOREACH(span, &batch.index.spans)
        *span = (Span){span->since + later, span->until + later};
    ARRAY_FOREACH(info, &batch.index.infos)
        info->until += later;
    SegmentHeader header = segment->header;
    header.first = header.last = 0;
    return r ?: sealed_write(&batch, header, output, &(uint64_t){UINT64_MAX});
}

static int copy_round(Replay *replay, int folder, const StoreFiles *originals) {
    CLEANUP(array_clear) StoreFiles all = {0};
    int r = store_list(folder, &all);
    uint64_t round = replay->done / ROUND_SAMPLES;
    for (size_t i = 0; r == 0 && i < originals->count && replay->done < replay->wanted; i++) {
        const StoreFile *file = &originals->items[i];
        StoreFileName name = store_file_name(all.items[all.count - 1].number + 1 + i);
        CLEANUP(closep)
        int input = openat(folder, store_file_name(file->number).text, O_RDONLY | O_CLOEXEC);
        CLEANUP(closep)
        int output = openat(folder, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
        if (input < 0 || output < 0)
            return negative_errno();
        CLEANUP(segment_clear) Segment segment;
        r = segment_open(input, file->size, 0, &segment) ?: copy_segment(&segment, round, output);
        replay->done += segment.header.samples;
    }
    return r;
}

static int replay_all(Replay *replay, Error *error) {
    CLEANUP(array_clear) StoreFiles first_round = {0};
    int r = play_round(replay, error);
    CLEANUP(closep) int folder = open(replay->store, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    r = r ?: store_list(folder, &first_round);
    while (r == 0 && replay->done < replay->wanted)
        if (replay->done / ROUND_SAMPLES == replay->incident_minute / ROUND_MINUTES)
            r = play_round(replay, error);
        else if ((r = copy_round(replay, folder, &first_round)) < 0)
            error_format(error, r, "cannot copy the first round: %m");

    r = r ?: open_writer(replay, replay->max_size, 0, error);
    while (r == 0 && store_writer_has_backlog(replay->writer)) {
        (void)usleep(20000);
        store_writer_tend(replay->writer);
    }
    return r;
}

int main(int argc, char **argv) {
    static Replay replay = {.max_size = 1024 * GIB};
    Error error = {"usage: replay RECORDING STORE SAMPLES [MAX_SIZE [INCIDENT_MINUTE]]"};
    uint64_t *const numbers[] = {&replay.wanted, &replay.max_size, &replay.incident_minute};
    int r = argc >= 4 && argc <= 6 ? 0 : -EINVAL;
    for (int i = 3; r == 0 && i < argc; i++)
        r = parse_unsigned(argv[i], UINT64_MAX, numbers[i - 3]);
    if (r == 0) {
        replay.recording = argv[1];
        replay.store = argv[2];
        r = replay_all(&replay, &error);
    }
    store_writer_free(replay.writer);
    if (r < 0)
        log_error("%s", error.message);
    return r < 0;
}
