/* Turns samples into the batches of a journal, and decides when a segment ends.
 *
 * A batch refers to ids that earlier batches of its segment defined. So when one cannot be written
 * the segment ends, and the next starts from an empty interner. A segment stands alone: it restates
 * the notes and the open waits, each wait from where the last segment stopped counting it. */
#include "store/writer.h"

#include <sys/utsname.h>

#include "store/interner.h"
#include "store/logbook.h"
#include "store/sink.h"

enum {
    SEGMENT_MAX_ROWS = 2000000,
    SEGMENT_MAX_INDEX_RECORDS = FORMAT_MAX_RECORDS / 2,
    /* A journal stays small beside the cap, as it is there twice while it is sealed. */
    JOURNALS_PER_STORE = 16,
    MAX_OPEN_WAITS = 32768,
};

/* A wall clock that moves this far against the monotonic one was stepped, or the machine slept. */
#define CLOCK_STEP NSEC_PER_SEC

typedef struct WaitKey {
    uint32_t event; /* among `wait_events` */
    uint32_t tid;
} WaitKey;

typedef struct OpenWait {
    nsec_t since;
    uint32_t id, source, node, cpu;
} OpenWait;

typedef struct Journal {
    Interner interner;
    uint64_t size, rows, index_records;
    size_t carried_memory; /* of the waits that it began with */
    uint32_t batches, waits;
    nsec_t start_uptime;
    nsec_t until; /* of its last flush, or 0 */
    StoreLimits limits;
    bool has_lost_start; /* and with it the waits that were open, which the next segment restates */
} Journal;

struct StoreWriter {
    Sink *sink;
    struct utsname machine;
    Journal journal;
    bool has_written;

    /* For the next batch. */
    Rows rows;
    StoredLives lives;
    ARRAY(WaitEnd) wait_ends;
    nsec_t last_wait_end;
    ARRAY(Episode) episodes;

    Logbook logbook;
    Table episode_texts;
    const char *events;   /* those that a recorder has on, or NULL */
    uint64_t lost_so_far; /* at the last flush */
    Table wait_events, waits;
    nsec_t clock_offset, flushed_at; /* wall less monotonic, and monotonic, at the last flush */
    int failure;                     /* since the last flush, which reports it */
    Error failure_error;
};

static nsec_t clock_offset(void) {
    return clock_now(CLOCK_REALTIME) - clock_now(CLOCK_MONOTONIC);
}

static bool clock_has_stepped(const StoreWriter *writer) {
    return llabs(clock_offset() - writer->clock_offset) > CLOCK_STEP;
}

static int journal_init(Journal *journal, const Sink *sink) {
    *journal = (Journal){.start_uptime = clock_now(CLOCK_BOOTTIME), .limits = sink->limits};
    return interner_init(&journal->interner);
}

/* Takes the sink in any case. */
static int writer_new(Sink *sink, StoreWriter **ret, Error *error) {
    CLEANUP(store_writer_freep) StoreWriter *writer = malloc(sizeof(*writer));
    if (!writer) {
        sink->free(sink);
        return error_out_of_memory(error);
    }
    *writer = (StoreWriter){
        .sink = sink,
        .logbook = logbook_empty(),
        .wait_events = STRING_TABLE(),
        .waits = TABLE_OF(WaitKey, OpenWait),
        .clock_offset = clock_offset(),
        .flushed_at = clock_now(CLOCK_MONOTONIC),
    };
    sink->logbook = &writer->logbook;
    (void)uname(&writer->machine);
    /* In a container, the kernel's name is the container's. */
    const char *host = getenv("RETROPROF_HOST");
    if (!isempty(host))
        (void)snprintf(writer->machine.nodename, sizeof(writer->machine.nodename), "%s", host);
    if (journal_init(&writer->journal, sink) < 0)
        return error_out_of_memory(error);
    sink->tend(sink);
    *ret = TAKE_PTR(writer);
    return 0;
}

int store_writer_open(const char *folder, const StoreLimits *limits, StoreWriter **ret,
                      Error *error) {
    Sink *sink;
    return sink_open_folder(folder, limits, &sink, error) ?: writer_new(sink, ret, error);
}

int store_writer_open_async(const char *folder, const StoreLimits *limits, StoreWriter **ret,
                            Error *error) {
    Sink *sink;
    return sink_open_relay(folder, limits, &sink, error) ?: writer_new(sink, ret, error);
}

int store_writer_open_snapshot(int fd, StoreWriter **ret, Error *error) {
    Sink *sink;
    return sink_open_snapshot(fd, &sink, error) ?: writer_new(sink, ret, error);
}

int store_writer_open_import(const char *folder, StoreWriter **ret, Error *error) {
    Sink *sink;
    return sink_open_import(folder, &sink, error) ?: writer_new(sink, ret, error);
}

void store_writer_free(StoreWriter *writer) {
    if (!writer)
        return;
    writer->sink->free(writer->sink);
    interner_clear(&writer->journal.interner);
    array_clear(&writer->rows);
    array_clear(&writer->lives);
    array_clear(&writer->wait_ends);
    array_clear(&writer->episodes);
    table_clear(&writer->episode_texts);
    logbook_clear(&writer->logbook);
    table_clear(&writer->wait_events);
    table_clear(&writer->waits);
    free(writer);
}

int store_writer_set_limits(StoreWriter *writer, const StoreLimits *limits, Error *error) {
    return writer->sink->limits.max_size ? sink_set_limits(writer->sink, limits, error) : 0;
}

bool store_writer_has_backlog(const StoreWriter *writer) {
    return writer->sink->has_backlog;
}

void store_writer_tend(StoreWriter *writer) {
    writer->sink->tend(writer->sink);
}

StoreLimits store_writer_limits(const StoreWriter *writer) {
    return writer->sink->limits.max_size ? writer->sink->limits : STORE_DEFAULT_LIMITS;
}

bool store_writer_follows_reboot(const StoreWriter *writer) {
    return writer->sink->follows_reboot;
}

int store_writer_tally(StoreWriter *writer, const char *name, uint64_t amount) {
    return logbook_tally(&writer->logbook, name, amount);
}

uint64_t store_writer_tallied(const StoreWriter *writer, const char *prefix) {
    return logbook_tallied(&writer->logbook, prefix);
}

int store_writer_note(StoreWriter *writer, const char *key, const char *text) {
    return logbook_note(&writer->logbook, key, text);
}

static int batch_rows(StoreWriter *writer, Batch *batch) {
    const EventType *events = interner_events(&writer->journal.interner);
    Index *index = &batch->index;
    rows_sort(writer->rows.items, writer->rows.count);
    ARRAY_FOREACH(row, &writer->rows) {
        if ((row == writer->rows.items || row[-1].event != row->event) &&
            ARRAY_PUSH(&index->stats, (EventStats){0}) < 0)
            return -ENOMEM;
        row->batch = writer->journal.batches;
        event_stats_add(&index->stats.items[index->stats.count - 1], row, &events[row->event]);
    }
    for (size_t i = 0; i < writer->rows.count; i += ROWS_PER_PART)
        rows_write(writer->rows.items + i, MIN(writer->rows.count - i, (size_t)ROWS_PER_PART),
                   events, PART_SAMPLES, batch);
    return 0;
}

static void batch_wait_ends(const StoreWriter *writer, Batch *batch) {
    if (writer->wait_ends.count == 0)
        return;
    layout_write(&wait_end_layout, writer->wait_ends.items, writer->wait_ends.count,
                 &batch->payload);
    batch_add_part(batch, (Part){.kind = PART_WAIT_ENDS,
                                 .event = PART_ANY_EVENT,
                                 .last = floor_millisecond(writer->last_wait_end) + NSEC_PER_MSEC});
}

static int encode_batch(StoreWriter *writer, const Span *span, Buffer *bytes) {
    Journal *journal = &writer->journal;
    SegmentHeader header = {.max_size = journal->limits.max_size,
                            .max_age = journal->limits.max_age};
    segment_header_stamp(&header);
    segment_header_finish(&header);
    if (journal->batches == 0)
        buffer_append(bytes, &header, sizeof(header));

    CLEANUP(batch_clear) Batch batch = {0};
    Index *index = &batch.index;
    BatchInfo info = {header.uptime, 1, span ? span->until : journal->until};
    if (ARRAY_PUSH(&index->infos, info) < 0 ||
        (span && (ARRAY_PUSH(&index->spans, *span) < 0 ||
                  (journal->interner.hosts.count == 0 &&
                   interner_host(&journal->interner, writer->machine.nodename) < 0))) ||
        logbook_index(&writer->logbook, journal->batches == 0, index) < 0 ||
        interner_write(&journal->interner, &batch) < 0 || batch_rows(writer, &batch) < 0)
        return -ENOMEM;
    ARRAY_FOREACH(episode, &writer->episodes)
        if (ARRAY_PUSH(&index->episodes, *episode) < 0)
            return -ENOMEM;
    journal->index_records += index->episodes.count;
    batch_wait_ends(writer, &batch);
    lives_write(&writer->lives, (const void *)journal->interner.processes.keys, &batch);
    journal->index_records +=
        index->stats.count + index->tallies.count + index->notes.count + index->parts.count + 1;

    int r = batch_finish(&batch, bytes);
    buffer_append(bytes, batch.parts.bytes.items, batch.parts.bytes.count);
    return bytes->failed ? -ENOMEM : r;
}

static BatchCounts count_batch(const StoreWriter *writer) {
    uint64_t samples = logbook_unwritten(&writer->logbook, TALLY_STORED), rows = 0;
    ARRAY_FOREACH(row, &writer->rows)
        rows += row->wait == 0;
    return (BatchCounts){samples, rows - MIN(samples, rows)};
}

/* What the recorder counted as stored was not, after all. */
static void count_loss(StoreWriter *writer, int code) {
    (void)store_writer_tally(writer, "missed.counter_readings", count_batch(writer).readings);
    (void)store_writer_tally(writer, sink_loss_of(code),
                             logbook_take_unwritten(&writer->logbook, TALLY_STORED));
    writer->failure = code;
}

/* If the journal's file is gone, what is pending starts another and brings all the names along. */
static int check_sink(StoreWriter *writer) {
    Sink *sink = writer->sink;
    int r = sink->check ? sink->check(sink, &writer->failure_error) : 0;
    if (r <= 0)
        return r;
    writer->failure = sink->late_failure ?: writer->failure;
    Journal *journal = &writer->journal;
    interner_rewind(&journal->interner);
    journal->batches = 0;
    journal->has_lost_start = true;
    return 0;
}

/* Writes what is pending, or drops it. After a failure the segment must end. */
static int write_batch(StoreWriter *writer, const Span *span) {
    Journal *journal = &writer->journal;
    CLEANUP(buffer_clear) Buffer bytes = {0};
    int r = check_sink(writer);
    if (r == 0)
        r = encode_batch(writer, span, &bytes) < 0
                ? error_out_of_memory(&writer->failure_error)
                : writer->sink->append(writer->sink, &bytes, count_batch(writer),
                                       &writer->failure_error);
    if (r < 0) {
        count_loss(writer, r);
    } else {
        logbook_mark_written(&writer->logbook);
        writer->has_written = true;
        journal->batches++;
        journal->size += bytes.bytes.count;
        journal->until = span ? span->until : journal->until;
    }
    array_clear(&writer->rows);
    array_clear(&writer->lives);
    array_clear(&writer->wait_ends);
    array_clear(&writer->episodes);
    writer->last_wait_end = 0;
    return r;
}

static int push_row(StoreWriter *writer, Row row) {
    row.event = interner_sources(&writer->journal.interner)[row.source].event;
    writer->journal.rows++;
    return ARRAY_PUSH(&writer->rows, row);
}

static int state_wait(StoreWriter *writer, OpenWait *wait) {
    wait->id = ++writer->journal.waits;
    return push_row(writer, (Row){.time = floor_millisecond(wait->since),
                                  .duration = wait->since % NSEC_PER_MSEC,
                                  .source = wait->source,
                                  .stack = wait->node << STACK_CLASS_BITS,
                                  .cpu = wait->cpu,
                                  .wait = wait->id});
}

static int carry_wait(StoreWriter *writer, const Interner *from, OpenWait *wait) {
    Interner *interner = &writer->journal.interner;
    if (interner_percent_full(interner) > 75) /* or the new segment would end at once */
        return -E2BIG;
    ssize_t source = interner_copy_source(interner, from, wait->source);
    ssize_t node = interner_copy_stack(interner, from, wait->node);
    if (source < 0 || node < 0)
        return -ENOMEM;
    wait->source = source;
    wait->node = node;
    return state_wait(writer, wait);
}

/* Nothing may be pending. Waits go on from the last flush or, after a gap, within `resume`. */
static int start_segment(StoreWriter *writer, const Span *resume) {
    Journal old = writer->journal;
    writer->sink->end_segment(writer->sink);
    int r = journal_init(&writer->journal, writer->sink);
    for (size_t i = writer->waits.count; i > 0; i--) {
        OpenWait *wait = table_value(&writer->waits, i - 1);
        if (!resume)
            wait->since = MAX(wait->since, old.until);
        else if (wait->since < resume->since || wait->since > resume->until)
            wait->since = resume->since;
        if (r < 0 || carry_wait(writer, &old.interner, wait) < 0) {
            table_remove_at(&writer->waits, i - 1);
            (void)store_writer_tally(writer, "missed.waits", 1);
        }
    }
    writer->journal.carried_memory = interner_memory(&writer->journal.interner);
    interner_clear(&old.interner);
    return r;
}

static size_t count_pending(const StoreWriter *writer) {
    return writer->rows.count + writer->lives.count + writer->wait_ends.count +
           writer->episodes.count;
}

static bool segment_is_full(const StoreWriter *writer) {
    const Journal *journal = &writer->journal;
    uint64_t max_size = MIN(journal->limits.max_size, writer->sink->filesystem_size);
    return journal->rows >= SEGMENT_MAX_ROWS || interner_percent_full(&journal->interner) >= 100 ||
           journal->index_records >= SEGMENT_MAX_INDEX_RECORDS ||
           (max_size > 0 && journal->size >= max_size / JOURNALS_PER_STORE);
}

static bool segment_is_due(const StoreWriter *writer) {
    const Journal *journal = &writer->journal;
    const StoreLimits *limits = &writer->sink->limits;
    return segment_is_full(writer) || journal->has_lost_start ||
           !store_limits_equal(limits, &journal->limits) ||
           (limits->segment_span > 0 &&
            clock_now(CLOCK_BOOTTIME) - journal->start_uptime >= limits->segment_span);
}

/* What a failed write drops is tallied, and the next flush reports it. */
static int write_pending(StoreWriter *writer, bool ends_segment) {
    if (write_batch(writer, NULL) == 0 && !ends_segment)
        return 0;
    int r = start_segment(writer, NULL);
    writer->sink->tend(writer->sink);
    return r;
}

/* Comes before any id is taken, as it may start a segment. */
static int make_way(StoreWriter *writer) {
    bool is_full = segment_is_full(writer);
    return is_full || count_pending(writer) >= ROWS_PER_PART ? write_pending(writer, is_full) : 0;
}

size_t store_writer_segment_memory(const StoreWriter *writer) {
    return interner_memory(&writer->journal.interner) - writer->journal.carried_memory;
}

void store_writer_end_segment(StoreWriter *writer) {
    (void)write_pending(writer, true);
}

static bool time_fits(nsec_t time, nsec_t duration) {
    return time >= 0 && duration >= 0 && duration < STORE_MAX_TIME - NSEC_PER_MSEC - time;
}

static int intern_sample(StoreWriter *writer, const Sample *sample, uint32_t *ret_source,
                         uint32_t *ret_node) {
    if (sample->depth > STORE_MAX_DEPTH || sample->label_count > STORE_MAX_LABELS)
        return -E2BIG;
    if (!time_fits(sample->time, sample->duration) || !time_fits(0, sample->event->period))
        return -ERANGE;
    int r = make_way(writer);
    if (r < 0)
        return r;
    Interner *interner = &writer->journal.interner;
    ssize_t source = interner_source(interner, sample, sample->host ?: writer->machine.nodename);
    ssize_t node = interner_stack(interner, sample->stack, sample->lines, sample->depth);
    *ret_source = source;
    *ret_node = node;
    return source < 0 || node < 0 ? -ENOMEM : 0;
}

int store_writer_add(StoreWriter *writer, const Sample *sample) {
    uint32_t source, node;
    return intern_sample(writer, sample, &source, &node)
               ?: push_row(writer,
                           (Row){.time = sample->has_fine_time ? sample->time
                                                               : floor_millisecond(sample->time),
                                 .duration = sample->duration,
                                 .value = sample->value,
                                 .count = sample->count,
                                 .merged = sample->merged,
                                 .source = source,
                                 .stack = node << STACK_CLASS_BITS,
                                 .cpu = sample->cpu});
}

int store_writer_add_life(StoreWriter *writer, const Life *life) {
    if (!life->process)
        return -EINVAL;
    int r = time_fits(life->time, 0) ? make_way(writer) : -ERANGE;
    if (r < 0)
        return r;
    Interner *interner = &writer->journal.interner;
    ssize_t host = interner_host(interner, life->host ?: writer->machine.nodename);
    ssize_t process = interner_process(interner, life->process);
    ssize_t cgroup = interner_cgroup(interner, life->cgroup);
    if (host < 0 || process < 0 || cgroup < 0)
        return -ENOMEM;
    writer->journal.rows++;
    return ARRAY_PUSH(&writer->lives,
                      (StoredLife){host, process, cgroup, life->ending, life->status, life->count,
                                   life->time, life->cpu_time, life->peak_memory});
}

int store_writer_begin_wait(StoreWriter *writer, const Sample *sample) {
    OpenWait wait = {.since = sample->time, .cpu = sample->cpu};
    int r = store_writer_end_wait(writer, sample->event, sample->tid, sample->time);
    if (r < 0)
        return r;
    if (writer->waits.count >= MAX_OPEN_WAITS)
        return store_writer_tally(writer, "missed.waits", 1) ?: -E2BIG;
    r = intern_sample(writer, sample, &wait.source, &wait.node);
    if (r < 0)
        return r;

    ssize_t event = table_intern(&writer->wait_events, sample->event->name);
    OpenWait *open =
        event < 0 ? NULL : table_ensure(&writer->waits, &(WaitKey){event, sample->tid});
    if (!open)
        return -ENOMEM;
    *open = wait;
    return state_wait(writer, open);
}

int store_writer_end_wait(StoreWriter *writer, const EventType *event, uint32_t tid, nsec_t time) {
    int r = time_fits(time, 0) ? make_way(writer) : -ERANGE;
    ssize_t event_id = table_find(&writer->wait_events, event->name);
    ssize_t index = event_id < 0 ? -ENOENT : table_find(&writer->waits, &(WaitKey){event_id, tid});
    if (r < 0 || index < 0)
        return r;

    OpenWait wait = *(OpenWait *)table_value(&writer->waits, index);
    table_remove_at(&writer->waits, index);
    if (clock_has_stepped(writer))
        time = writer->journal.until;
    if (time > wait.since)
        writer->last_wait_end = MAX(writer->last_wait_end, time);
    return ARRAY_PUSH(&writer->wait_ends, (WaitEnd){wait.id, MAX(time - wait.since, 0)});
}

static const char *keep_text(StoreWriter *writer, const char *text) {
    ssize_t index = table_intern(&writer->episode_texts, text);
    return index < 0 ? NULL : table_key(&writer->episode_texts, index);
}

int store_writer_state_events(StoreWriter *writer, const char *events) {
    writer->events = keep_text(writer, events);
    return writer->events ? 0 : -ENOMEM;
}

int store_writer_add_episode(StoreWriter *writer, const Episode *episode) {
    Episode kept = *episode;
    kept.host = keep_text(writer, episode->host);
    kept.text = keep_text(writer, episode->text);
    return kept.host && kept.text ? make_way(writer) ?: ARRAY_PUSH(&writer->episodes, kept)
                                  : -ENOMEM;
}

/* What the store itself lost belongs to an earlier span, which has become a gap. */
static int add_episodes_of_flush(StoreWriter *writer, Span span) {
    uint64_t before = writer->lost_so_far;
    writer->lost_so_far =
        store_writer_tallied(writer, "lost.") - store_writer_tallied(writer, "lost.store_");
    const char *host = writer->machine.nodename;
    Episode recording = {EPISODE_RECORDING, host, writer->events, span.since, span.until};
    Episode loss = {EPISODE_LOSS, host, "", span.since, span.until, writer->lost_so_far - before};
    return ARRAY_PUSH(&writer->episodes, recording)
               ?: (loss.amount > 0 ? ARRAY_PUSH(&writer->episodes, loss) : 0);
}

/* After a step or a sleep, the flush covers only the time that really passed, on the new clock. A
 * new segment keeps each one's range of time tight, and open waits do not count the jump. */
static int follow_clock(StoreWriter *writer, Span *span) {
    nsec_t now = clock_now(CLOCK_MONOTONIC), passed = now - writer->flushed_at;
    bool has_stepped = clock_has_stepped(writer);
    writer->flushed_at = now;
    writer->clock_offset = clock_offset();
    if (has_stepped)
        span->since = MAX(span->until - passed, 0);
    span->since = MIN(span->since, span->until);

    nsec_t before = writer->journal.until;
    if (!has_stepped && (before == 0 || llabs(span->since - before) <= CLOCK_STEP))
        return 0;
    if (count_pending(writer) > 0)
        (void)write_batch(writer, NULL);
    return start_segment(writer, span);
}

static int report_failure(StoreWriter *writer, int r, Error *error) {
    if (writer->failure == 0)
        return r < 0 ? error_out_of_memory(error) : 0;
    r = error_set(error, writer->failure, "%s", writer->failure_error.message);
    writer->failure = 0;
    return r;
}

int store_writer_flush(StoreWriter *writer, nsec_t since, nsec_t until, Error *error) {
    if (!time_fits(since, 0) || !time_fits(until, 0))
        return error_set(error, -ERANGE, "the clock is not between 1970 and 2200; set it");
    Span span = {since, until};
    int r = follow_clock(writer, &span);
    if (r == 0 && writer->events)
        r = add_episodes_of_flush(writer, span);
    if (r == 0 && (write_batch(writer, &span) < 0 || segment_is_due(writer)))
        r = start_segment(writer, NULL);
    writer->sink->tend(writer->sink);
    return report_failure(writer, r, error);
}

int store_writer_finish(StoreWriter *writer, Error *error) {
    /* An empty snapshot is still a snapshot. */
    if (check_sink(writer) < 0 || count_pending(writer) > 0 || writer->logbook.has_new_tallies ||
        writer->journal.batches > 0 || (!writer->has_written && writer->sink->limits.max_size == 0))
        (void)write_batch(writer, NULL);
    writer->sink->end_segment(writer->sink);
    return writer->sink->finish(writer->sink, error) ?: report_failure(writer, 0, error);
}
