/* A follower must see each stored sample once, though its segment may be sealed between two calls.
 *
 * - A position counts journal batches, not rows or bytes, as each row keeps its batch through
 *   sealing. One call moves through at most one segment, by whole batches.
 * - An open wait grows after its batch was seen. So a position also has a time, `until`, and each
 *   call gives the piece of the wait between the old one and the new.
 * - A call's rows are sorted before they are visited, so a repeated call gives the same order
 *   whatever form the segment has by then.
 * - If a segment is thinned when only a part of it has been seen, the rest is skipped and the
 *   coverage says so. */
#include "query/stream.h"

#include "query/app_frames.h"
#include "query/scan.h"

typedef struct Streamer {
    SampleVisitor visit;
    void *context;
    Rows rows;
    ARRAY(Frame *) stack;

    /* For following. */
    StorePosition from, to;
    const StorePosition *stop;
    size_t limit;
    bool is_following, has_moved;
    ARRAY(size_t) batch_rows; /* selected, in the one segment that a call moves through */
} Streamer;

static void streamer_clear(Streamer *streamer) {
    array_clear(&streamer->rows);
    array_clear(&streamer->stack);
    array_clear(&streamer->batch_rows);
}

static bool has_own_frame(const Segment *segment, uint32_t node) {
    while (node != 0 && !app_frames_is_own(&segment->frames.items[segment->tree.items[node].frame]))
        node = segment->tree.items[node].parent;
    return node != 0;
}

static int build_stack(Streamer *streamer, Scan *scan, uint32_t node, Sample *sample) {
    const Segment *segment = scan->segment;
    if (ARRAY_RESERVE(&streamer->stack, STORE_MAX_DEPTH) < 0)
        return -ENOMEM;
    Frame **end = streamer->stack.items + STORE_MAX_DEPTH, **first = end;
    const Selection *selection = scan->query->selection;
    bool shows_app = selection->frame_kinds & FRAMES_APP,
         has_own = shows_app && has_own_frame(segment, node);
    for (; node != 0; node = segment->tree.items[node].parent) {
        Frame *frame = &segment->frames.items[segment->tree.items[node].frame];
        if (!(shows_app ? app_frames_show(selection, frame, has_own)
                        : scan_shows_frame(scan, frame)))
            continue;
        if (!frame->name && late_namer_name(&scan->namer, frame) < 0)
            return -ENOMEM;
        *--first = frame;
    }
    sample->stack = first;
    sample->depth = end - first;
    return 0;
}

static int compare_times(const void *left, const void *right) {
    const Row *a = left, *b = right;
    int order = COMPARE(a->time, b->time) ?: COMPARE(a->cpu, b->cpu);
    return order ?: COMPARE(a->source, b->source) ?: COMPARE(a->value, b->value);
}

static int emit_rows(Scan *scan, void *context) {
    Streamer *streamer = context;
    ARRAY_SORT(&streamer->rows, compare_times);
    ARRAY_FOREACH(row, &streamer->rows) {
        Sample sample = segment_sample(scan->segment, row->source);
        sample.time = row->time;
        sample.has_fine_time = true;
        sample.duration = row->duration;
        sample.value = row->value;
        sample.count = row->count;
        sample.merged = row->merged;
        sample.cpu = row->cpu;
        if (row->merged > 0 && has_only_totals(scan->segment, row->event)) {
            sample.tid = ID_UNKNOWN;
            sample.thread = NULL;
        }
        int r = build_stack(streamer, scan, row->stack, &sample)
                    ?: streamer->visit(streamer->context, &sample);
        if (r < 0)
            return r;
    }
    streamer->rows.count = 0;
    return 0;
}

/* Returns whether a follower has yet to see the row, and cuts a wait to its unseen piece. */
static bool cut_to_unseen(const Streamer *streamer, Row *row) {
    bool is_old = row->batch < streamer->from.batch;
    if (row->batch >= streamer->to.batch || !row->wait)
        return row->batch < streamer->to.batch && !is_old;
    nsec_t since = is_old ? MAX(row->time, streamer->from.until) : row->time;
    nsec_t until = MIN(row->time + row->duration, streamer->to.until);
    row->time = since;
    row->value = row->duration = until - since;
    return since < until;
}

static int keep_row(Scan *scan, void *context, const Row *row, const Amount *amount) {
    Streamer *streamer = context;
    Row kept = *row;
    if (scan->part_kind != PART_SAMPLES && scan_event(scan, row->event)->shape != SHAPE_INTERVAL)
        kept.duration = (nsec_t)MIN(amount->duration / MAX(amount->count, 1), /* the mean latency */
                                    (uint64_t)(STORE_MAX_TIME - row->time));
    if (streamer->is_following && !cut_to_unseen(streamer, &kept))
        return ROW_PASSED_OVER;
    return ARRAY_PUSH(&streamer->rows, kept);
}

static int stream_segment(Scan *scan, void *context) {
    const Streamer *streamer = context;
    int r = scan_select_sources(scan);
    if (r <= 0)
        return r;
    /* Sealing regroups the parts, and a follower's order must not depend on that. */
    return scan_rows(scan, keep_row, streamer->is_following ? NULL : emit_rows, context)
               ?: emit_rows(scan, context);
}

int query_samples(const Query *query, SampleVisitor visit, void *context, Coverage *ret,
                  Error *error) {
    CLEANUP(streamer_clear) Streamer streamer = {.visit = visit, .context = context};
    CLEANUP(scan_clear) Scan scan;
    int r = scan_init(&scan, query, error);
    scan.needs |= NEEDS_STACKS | NEEDS_TIMES;
    scan.adds_nothing_up = true;
    return scan_finish(&scan, r ?: scan_run(&scan, stream_segment, &streamer), ret);
}

static int count_row(Scan *scan, void *context, const Row *row, const Amount *amount) {
    Streamer *streamer = context;
    if (row->batch < streamer->batch_rows.count)
        streamer->batch_rows.items[row->batch]++;
    return ROW_PASSED_OVER;
}

/* Moves `to` back to the first batch that reaches the limit. */
static int apply_limit(Streamer *streamer, Scan *scan) {
    size_t batches = streamer->to.batch;
    if (streamer->stop || batches - streamer->from.batch <= 1 || batches > FORMAT_MAX_RECORDS ||
        segment_is_thinned(scan->segment))
        return 0;
    int r = scan_select_sources(scan);
    if (r <= 0)
        return r;
    if (ARRAY_EXTEND(&streamer->batch_rows, batches) < 0)
        return -ENOMEM;
    r = scan_rows(scan, count_row, NULL, streamer);

    size_t rows = 0;
    for (streamer->to.batch = streamer->from.batch; streamer->to.batch < batches;) {
        rows += streamer->batch_rows.items[streamer->to.batch++];
        if (rows >= streamer->limit)
            break;
    }
    return r;
}

static int compare_segments(const StorePosition *a, const StorePosition *b) {
    return COMPARE(a->file, b->file) ?: COMPARE(a->segment, b->segment);
}

static int follow_segment(Scan *scan, void *context) {
    Streamer *streamer = context;
    const Segment *segment = scan->segment;
    int order = compare_segments(&scan->position, &streamer->from);
    if (streamer->has_moved || order < 0)
        return 0;
    if (order > 0)
        streamer->from = (StorePosition){scan->position.file, scan->position.segment};

    bool is_complete = segment_is_sealed(segment) || !scan->is_last_file;
    streamer->to = streamer->from;
    streamer->to.batch = MAX(segment_journal_batches(segment), streamer->from.batch);
    streamer->to.until = is_complete ? STORE_MAX_TIME : segment_until(segment);
    if (streamer->stop) {
        order = compare_segments(&scan->position, streamer->stop);
        if (order > 0)
            return 0;
        streamer->to = order == 0 ? *streamer->stop : streamer->to;
    }
    if (streamer->to.batch == streamer->from.batch && streamer->to.until <= streamer->from.until)
        return 0;
    streamer->has_moved = true;

    /* Thinned data cannot tell what was seen already, and seeing it twice would be worse. */
    if (segment_is_thinned(segment) && streamer->from.batch > 0) {
        scan->builder.coverage.thinned_skipped = true;
        return 0;
    }
    scan->first_batch = streamer->from.batch;
    return apply_limit(streamer, scan) ?: stream_segment(scan, streamer);
}

int query_follow(const Query *query, StorePosition *position, const StorePosition *stop,
                 size_t limit, SampleVisitor visit, void *context, Coverage *ret, Error *error) {
    if (query->store_count != 1)
        return error_set(error, -EINVAL, "only one store can be followed");
    CLEANUP(streamer_clear)
    Streamer streamer = {.visit = visit,
                         .context = context,
                         .from = *position,
                         .stop = stop,
                         .limit = limit,
                         .is_following = true};
    Query unseen = *query;
    unseen.files = (FileRange){.first = position->file};
    CLEANUP(scan_clear) Scan scan;
    int r = scan_init(&scan, &unseen, error);
    scan.needs |= NEEDS_STACKS | NEEDS_TIMES;
    scan.adds_nothing_up = true;
    r = scan_finish(&scan, r ?: scan_run(&scan, follow_segment, &streamer), ret);
    if (r == 0 && streamer.has_moved)
        *position = streamer.to;
    return r ?: streamer.has_moved;
}
