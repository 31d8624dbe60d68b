/* Samples and their totals as a segment holds them, with ids in place of objects. */
#pragma once

#include "store/batch.h"
#include "store/tree_codec.h"

/* How many rows a writer puts in one part: a short window decodes no more than it must. */
#define ROWS_PER_PART 32768

typedef struct Row {
    nsec_t time, duration;
    uint64_t value, count;
    uint64_t merged; /* how many samples a total sums; 0 in a plain sample */
    uint32_t source;
    uint32_t stack; /* a stack's code to write, and a node once read */
    uint32_t cpu;
    uint32_t batch; /* of the journal, that it came in */
    uint32_t wait;  /* not 0 if it began as an open wait */
    uint32_t event; /* follows from the source */
} Row;

typedef ARRAY(Row) Rows;
typedef ARRAY(StoredLife) StoredLives;

/* What the ids in rows refer to. Without a tree, stacks read as the root. */
typedef struct RowContext {
    const EventType *events;
    const Source *sources;
    size_t source_count;
    const Tree *tree;
    const StackClasses *classes;
} RowContext;

static inline bool row_is_interval(const Row *row, const EventType *event) {
    return event->shape == SHAPE_INTERVAL && row->duration > 0;
}

static inline bool event_is_in_time(const EventType *event) {
    return streq(event->unit, "nanoseconds");
}

/* What a sample adds to a sum of durations. A latency is that of each request that it counts, and
 * merged waits span more than their own lengths. */
static inline uint64_t row_total_duration(const Row *row, const EventType *event) {
    if (row->merged > 1 && event->shape == SHAPE_INTERVAL && event_is_in_time(event))
        return row->value;
    return (uint64_t)row->duration * (event->shape == SHAPE_POINT ? MAX(row->count, 1) : 1);
}

/* The first whole millisecond that is past the row. */
static inline nsec_t row_end(const Row *row, const EventType *event) {
    nsec_t length = row_is_interval(row, event) ? row->duration : 1;
    return floor_millisecond(row->time + length + NSEC_PER_MSEC - 1);
}

/* The part of an interval's value that falls in a window. Parts add up to the whole exactly. */
uint64_t row_value_within(const Row *row, nsec_t since, nsec_t until);

/* Orders rows by event, and each event's so that neighbours are alike. */
void rows_sort(Row *rows, size_t count);
/* Adds one part of `kind` to the batch. */
void rows_write(const Row *rows, size_t count, const EventType *events, PartKind kind,
                Batch *batch);
/* Adds a part for each event's run of rows. */
void rows_write_by_event(const Row *rows, size_t count, const EventType *events, PartKind kind,
                         Batch *batch);
/* Replaces the content of `rows`. Fails with -EBADMSG or -ENOMEM. */
int rows_read(Cursor *payload, const Part *part, const RowContext *context, Rows *rows);

/* Adds a part that spans the lives from birth on, unless there are none, and empties `lives`. */
void lives_write(StoredLives *lives, const ProcessInfo *processes, Batch *batch);

/* Counts a sample in its event's stats. */
void event_stats_add(EventStats *stats, const Row *row, const EventType *event);
