/* What all queries share: the walk over the stores' segments, and the choice of rows in each.
 *
 * A query reads the coarsest part that answers it exactly. Totals serve a segment whose samples all
 * lie in the window, if they keep apart what the query selects or groups by, and a sum serves many
 * segments in the same way. Where the first release thinned a segment to nothing but its totals,
 * the window widens to the segment, and the coverage says so. Where stores overlap, rows are read
 * in place of totals, and copies are left out: see query/copies.h. */
#pragma once

#include "query/copied_rows.h"
#include "query/coverage_builder.h"
#include "query/deadline.h"
#include "query/late_namer.h"
#include "query/matcher.h"
#include "query/own_code.h"

/* What a query tells apart, besides hosts and cgroups. */
enum {
    NEEDS_PROCESSES = 1 << 0, /* and labels */
    NEEDS_THREADS = 1 << 1,   /* and CPUs */
    NEEDS_STACKS = 1 << 2,
    NEEDS_MINUTES = 1 << 3,
    NEEDS_TIMES = 1 << 4,
    NEEDS_PIDS = 1 << 5,
};

#define SOURCE_MAY_IDLE 2

/* Whose gauge a reading is: a process, else a cgroup, else the host. Its strings are the
 * coverage's, so it can be a key. */
typedef struct GaugeOwner {
    const char *event, *host, *cgroup;
    uint64_t pid;
    nsec_t start_time;
} GaugeOwner;

typedef struct Scan {
    const Query *query;
    Error *error;
    nsec_t since, until;
    const Spans *only; /* if not NULL, a set: segments that touch none of it are passed over */
    unsigned needs;
    bool seeks_lives; /* so also reads the segments just before the window, and all after */
    bool latest_readings_only; /* of gauges */
    bool adds_nothing_up;      /* so no sum can be too large */
    uint32_t first_batch;      /* a follower has seen all before it, but for open waits */
    /* Sums up to this level stand in for their files. Their stacks are only a subset. */
    unsigned max_sum_level;
    bool weighs_sums; /* so reads the rows of those subsets, and makes no coverage */
    bool reads_ahead; /* on threads, as the visitor treats all segments alike */
    Deadline deadline;
    Matcher matcher;
    LateNamer namer;
    CoverageBuilder builder;
    Amount sum;            /* of what is selected, which bounds every sum in the result */
    Table latest_readings; /* by GaugeOwner: the time */
    bool has_latest_readings, is_preview;
    uint64_t done, total;     /* bytes of files, for progress */
    const OpenStores *stores; /* while it runs */
    Overlap overlap;

    /* Of the segment being visited. */
    size_t store;
    Copies copies;
    Segment *segment;
    StorePosition position;
    bool is_last_file;
    unsigned sum_level;               /* 0 unless it is a sum's */
    Buffer takes_event, takes_source; /* a flag for each; a source's may have SOURCE_MAY_IDLE */
    ARRAY(uint32_t) stack_names;      /* by node: the NAME_ bits of its stack */
    OwnCode own_code;
    Rows rows;
    PartKind part_kind; /* that the row being visited is from */
    Row whole_row;      /* before it was cut */
} Scan;

typedef int (*SegmentVisitor)(Scan *scan, void *context);
/* The row is cut to the window, and has the amount to add. One that the visitor does not want, and
 * so answers with ROW_PASSED_OVER, is not counted in the coverage. */
#define ROW_PASSED_OVER 1
typedef int (*RowVisitor)(Scan *scan, void *context, const Row *row, const Amount *amount);

/* Call scan_clear() in any case. */
int scan_init(Scan *scan, const Query *query, Error *error);
void scan_clear(Scan *scan);
void scan_need_keys(Scan *scan, const Key *keys, size_t count);

/* Visits each segment that the window touches, with its index loaded. */
int scan_run(Scan *scan, SegmentVisitor visit, void *context);
/* The same for a first look, which leaves no trace in the coverage. */
int scan_preview(const Scan *scan, Scan *preview, SegmentVisitor visit, void *context);
/* Words a failure that has no message yet, or else yields the coverage. */
int scan_finish(Scan *scan, int result, Coverage *ret);
int scan_report_progress(Scan *scan, uint64_t offset);

/* The rest is for a SegmentVisitor. */

/* Fills `takes_event`. Returns 1 if any is selected, else 0. */
int scan_select_events(Scan *scan);
/* The same for `takes_source` too, for which it loads the sources. */
int scan_select_sources(Scan *scan);
/* Whether totals of `kind` may stand for the event's samples. */
bool scan_can_use_totals(const Scan *scan, PartKind kind, uint32_t event);
/* Counts selected samples in the coverage; `kind` is the part that they came from. */
void scan_count(Scan *scan, PartKind kind, uint32_t event, const Amount *amount);
/* Visits the selected rows of the events that `takes_event` still has, in parts. `end_part`, which
 * may be NULL, follows each. */
int scan_rows(Scan *scan, RowVisitor visit, SegmentVisitor end_part, void *context);

/* The event's statistics if thinning has dropped samples of it from the segment, or else NULL. */
const EventStats *thinned_stats(const Segment *segment, uint32_t event);

/* Whether the first release thinned the event, which left only its totals. */
static inline bool has_only_totals(const Segment *segment, uint32_t event) {
    return segment_is_thinned(segment) && !segment_has_part(segment, PART_SAMPLES, event);
}

/* Whether chance chose the row's stack and thread from those of the samples that it stands for.
 * What the first release summed has no thread, but one stack. */
static inline bool scan_row_is_drawn(const Scan *scan, const Row *row) {
    const Segment *segment = scan->segment;
    if (row->merged <= 1 || scan->sum_level > 0)
        return row->merged > 1 && scan->part_kind == PART_STACK_TOTALS;
    return scan->part_kind == PART_SAMPLES &&
           (segment->header.compatible_flags & SEGMENT_HAS_SUBSET ||
            segment->sources.items[row->source].tid != ID_UNKNOWN);
}

static inline SegmentPlace scan_place(const Scan *scan) {
    return segment_place(scan->segment, &scan->stores->items[scan->store], scan->store,
                         scan->position.file);
}

/* Totals know no threads, and have either minutes or stacks. */
static inline bool scan_needs_more_than_totals(const Scan *scan) {
    return scan->needs & NEEDS_THREADS ||
           (scan->needs & NEEDS_MINUTES && scan->needs & NEEDS_STACKS);
}

/* Returns `count` zeros, or NULL. */
static inline uint8_t *scan_reset_flags(Buffer *flags, size_t count) {
    flags->bytes.count = 0;
    uint8_t *bytes = buffer_extend(flags, count);
    return bytes ? memset(bytes, 0, count) : NULL;
}

static inline bool scan_overlaps(const Scan *scan, nsec_t first, nsec_t last) {
    return first < scan->until && last > scan->since;
}

/* Whether the segment with this header is to be visited. */
static inline bool scan_wants(const Scan *scan, const SegmentHeader *header) {
    if (scan->only && header->flags & SEGMENT_SEALED &&
        spans_length_within(scan->only, (Span){header->first, header->last}) == 0)
        return false;
    return header->version > 0 &&
           (scan->seeks_lives ? header->last + LIFE_RUNNING_SPAN > scan->since
                              : scan_overlaps(scan, header->first, header->last));
}

static inline const EventType *scan_event(const Scan *scan, uint32_t event) {
    return &scan->segment->index.events.items[event];
}

/* With FRAMES_APP, app_frames.h has left out the others by then. */
static inline bool scan_shows_frame(const Scan *scan, const Frame *frame) {
    uint32_t kinds = scan->query->selection->frame_kinds;
    return kinds == 0 || kinds & (1U << frame->kind | FRAMES_APP);
}
