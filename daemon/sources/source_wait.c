/* Waits that are followed from switch to switch. BPF sends those that end, and this scans for
 * threads that are stuck, so that they show before they wake.
 *
 * A scan has two halves, with a drain of the ring between them: the waits that it opens must be
 * known before their ends are read, and the processes that it names must be up to date. */
#include <bpf/bpf.h>

#include "base/file.h"
#include "base/units.h"
#include "daemon/sources/stuck_threads.h"
#include "daemon/sources/wait_sample.h"
#include "daemon/sources/wakeups.h"

/* Scans of many threads are further apart, to stay within a thousandth of a CPU. */
#define SCAN_INTERVAL NSEC_PER_SEC
#define MAX_SCAN_INTERVAL (5 * NSEC_PER_SEC)
#define SCAN_COST_FACTOR 1000
#define BACKLOG_SCAN_INTERVAL (100 * NSEC_PER_MSEC)
#define MAX_SCAN_SIZE (64 * MIB)

/* An open wait costs a walk and is never passed over. So where many end soon after they were
 * opened, as in a large pool with a time-out, waits have to grow older before they are opened. */
#define LEAST_MIN_AGE NSEC_PER_SEC
#define GREATEST_MIN_AGE (2 * NSEC_PER_MINUTE)
#define MAX_ENDED_PER_SECOND 50
/* A younger wait is likely to be over before its stack is copied. */
#define LAST_MIN_AGE (10 * NSEC_PER_MSEC)

typedef struct WaitSource {
    const SourceConfig *config;
    Wakeups wakeups;
    Buffer found;      /* between the halves */
    bool is_whole;     /* `found` has every open wait */
    bool has_backlog;  /* the last scan opened as many as it might */
    nsec_t scanned_at; /* CLOCK_MONOTONIC */
    nsec_t interval, min_age;
    uint64_t ended_before;
} WaitSource;

static int init(void *state, const SourceConfig *config) {
    *(WaitSource *)state = (WaitSource){
        .config = config, .wakeups = wakeups_of_none(config), .min_age = LEAST_MIN_AGE};
    return 0;
}

static void clear(void *state) {
    WaitSource *source = state;
    buffer_clear(&source->found);
    wakeups_clear(&source->wakeups);
}

static void adapt_min_age(WaitSource *source, nsec_t elapsed) {
    uint64_t ended = open_waits_ended(source->config->sink.open_waits);
    bool too_many = (nsec_t)(ended - source->ended_before) >
                    MAX_ENDED_PER_SECOND * MAX(elapsed, SCAN_INTERVAL) / NSEC_PER_SEC;
    source->ended_before = ended;
    source->min_age = too_many ? MIN(source->min_age * 2, GREATEST_MIN_AGE)
                               : MAX(source->min_age - elapsed / 8, LEAST_MIN_AGE);
}

static int run_iterator(WaitSource *source, struct wait_scan orders) {
    const Programs *programs = source->config->programs;
    uint32_t zero = 0;
    if (bpf_map_update_elem(programs_map_fd(programs, "wait_orders"), &zero, &orders, 0) < 0)
        return negative_errno();
    CLEANUP(closep) int fd = programs_iterate(programs, "scan_waits");
    return fd < 0 ? fd : file_read_fd(fd, MAX_SCAN_SIZE, &source->found);
}

typedef struct Finding {
    struct wait_key key;
    const struct stuck_thread *thread; /* NULL for a wait that was open already */
} Finding;

static bool next_finding(Cursor *cursor, Finding *ret) {
    *ret = (Finding){0};
    ret->key.tid = cursor_u64(cursor);
    ret->key.since = cursor_u64(cursor);
    if (ret->key.tid & WAIT_NEWLY_OPENED) {
        ret->key.tid &= ~WAIT_NEWLY_OPENED;
        ret->thread = stuck_thread_read(cursor);
    }
    return !cursor->failed;
}

/* Does nothing until a scan is due. The `last` one opens young waits too, and any number. */
static void begin_scan(WaitSource *source, bool last) {
    nsec_t now = clock_now(CLOCK_MONOTONIC), elapsed = now - source->scanned_at;
    size_t unnamed = open_waits_unnamed(source->config->sink.open_waits);
    bool hurry = source->has_backlog && unnamed == 0;
    if (!last && elapsed < (hurry ? BACKLOG_SCAN_INTERVAL : source->interval))
        return;
    adapt_min_age(source, elapsed);
    source->scanned_at = now;
    size_t allowance = stuck_threads_allowance(source->config);
    struct wait_scan orders = {last ? LAST_MIN_AGE : source->min_age,
                               last ? WAIT_MAX_THREADS : allowance};
    nsec_t cpu_before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    source->is_whole = run_iterator(source, orders) >= 0;
    nsec_t cost = clock_now(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    source->interval = MIN(MAX(cost * SCAN_COST_FACTOR, SCAN_INTERVAL), MAX_SCAN_INTERVAL);
    if (!source->is_whole)
        (void)store_writer_tally(source->config->sink.writer, "missed.scans_for_waits", 1);

    size_t opened = 0;
    Cursor cursor = cursor_of(source->found.bytes.items, source->found.bytes.count);
    for (Finding finding; next_finding(&cursor, &finding);)
        if (finding.thread)
            opened += open_waits_add(source->config->sink.open_waits, finding.key) >= 0;
        else
            open_waits_confirm(source->config->sink.open_waits, finding.key);
    source->has_backlog = opened == allowance;
}

static void finish_scan(WaitSource *source) {
    if (source->is_whole)
        open_waits_sweep(source->config->sink.open_waits, source->scanned_at);
    source->is_whole = false;

    CLEANUP(stuck_threads_start)
    StuckThreads threads = {source->config, EVENT_OFF_CPU, wait_sample_store};
    Cursor cursor = cursor_of(source->found.bytes.items, source->found.bytes.count);
    for (Finding finding; next_finding(&cursor, &finding);)
        if (finding.thread)
            stuck_threads_add(&threads, finding.thread,
                              &(struct sample_detail){.wait = finding.thread->wait});
    buffer_clear(&source->found);
}

static void before_drain(void *state) {
    begin_scan(state, false);
}

static void after_drain(void *state, nsec_t stopped_at) {
    WaitSource *source = state;
    finish_scan(source);
    wakeups_expire(&source->wakeups);
    if (stopped_at)
        open_waits_cut(source->config->sink.open_waits, stopped_at);
}

static void stop(void *state) {
    begin_scan(state, true);
}

static void finish(void *state) {
    WaitSource *source = state;
    wakeups_finish(&source->wakeups);
}

static bool take_record(void *state, const struct record_header *header) {
    WaitSource *source = state;
    if (header->type == RECORD_WAIT_END)
        open_waits_end(source->config->sink.open_waits,
                       ((const struct wait_end_record *)header)->key, (nsec_t)header->time);
    if (header->type == RECORD_UNNAMED_WAKER)
        wakeups_add_unnamed_waker(&source->wakeups, (const struct unnamed_waker_record *)header);
    return header->type == RECORD_WAIT_END || header->type == RECORD_UNNAMED_WAKER;
}

static int store(const EventSink *sink, const RawSample *raw, Sample sample) {
    WaitSource *source = raw->source;
    if (raw->record.event == EVENT_WAKEUP)
        return wakeups_add_waker(&source->wakeups, raw->detail->woken, sample);
    int r = sample.value ? wait_sample_store(sink, raw, sample) : 0;
    if (r < 0 || !raw->detail->wait.wakeup.weight)
        return r;
    wait_sample_begin(raw, &sample);
    return wakeups_add_waiter(&source->wakeups, &raw->detail->wait, sample);
}

const SourceOps wait_source = {
    .events = EVENTS_OF_SWITCHES,
    .polls = true,
    .state_size = sizeof(WaitSource),
    .init = init,
    .clear = clear,
    .take_record = take_record,
    .store = store,
    .before_drain = before_drain,
    .after_drain = after_drain,
    .stop = stop,
    .finish = finish,
};
