#include "store/thinning.h"

enum {
    SAMPLES_PER_RUN = 16
};

/* An interval shares a run only with those that begin and end in the same seconds. */
typedef struct Stratum {
    uint64_t context;
    nsec_t first_second, last_second;
} Stratum;

/* A sum of intervals has the span of them all, and keeps their lengths only as its value. */
static bool can_be_merged(const Row *row, const EventType *event) {
    return event->shape == SHAPE_POINT || (row->duration > 0 && event_is_in_time(event));
}

/* By the mean of the whole part, so that a long wait or a large allocation stays by itself. */
static uint64_t run_value_of(const Rows *rows) {
    unsigned __int128 sum = 0;
    ARRAY_FOREACH(row, rows)
        sum += row->value;
    return (uint64_t)MIN(sum * SAMPLES_PER_RUN / rows->count + !sum, (unsigned __int128)INT64_MAX);
}

static int list_candidates(const Totals *totals, const bool *has_totals, const Rows *rows,
                           Subset *subset) {
    CLEANUP(table_clear) Table strata = TABLE_OF_KEYS(Stratum);
    uint64_t run_value = run_value_of(rows);
    ARRAY_FOREACH(row, rows) {
        const EventType *event = &totals->segment->index.events.items[row->event];
        ssize_t stratum = table_intern(
            &strata, &(Stratum){totals->context_of[row->source], row->time / NSEC_PER_SEC,
                                (row_end(row, event) - 1) / NSEC_PER_SEC});
        bool is_thinned = has_totals[row->event] && can_be_merged(row, event);
        Candidate candidate = {row->value, is_thinned ? run_value : 0, stratum, row->stack};
        if (stratum < 0 || ARRAY_PUSH(&subset->candidates, candidate) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* A point's duration is the sum of its latencies for now. */
static void absorb(Row *leader, const Row *row, const EventType *event) {
    leader->merged = (leader->merged ?: 1) + (row->merged ?: 1);
    leader->value += row->value;
    leader->count += row->count;
    leader->wait = 0;
    if (event->shape == SHAPE_POINT) {
        leader->duration += row->duration;
        return;
    }
    nsec_t until = MAX(leader->time + leader->duration, row->time + row->duration);
    leader->time = MIN(leader->time, row->time);
    leader->duration = until - leader->time;
}

int thinning_apply(const Totals *totals, const bool *has_totals, Rows *rows) {
    if (rows->count == 0)
        return 0;
    CLEANUP(subset_clear) Subset subset = {0};
    int r = list_candidates(totals, has_totals, rows, &subset)
                ?: subset_draw(&subset, (uint64_t)rows->items[0].time);
    if (r < 0)
        return r;

    const EventType *events = totals->segment->index.events.items;
    const uint32_t *leaders = subset.leaders.items;
    ARRAY_FOREACH(row, rows)
        if (has_totals[row->event] && events[row->event].shape == SHAPE_POINT)
            row->duration = (nsec_t)row_total_duration(row, &events[row->event]);
    for (size_t i = 0; i < rows->count; i++)
        if (leaders[i] != i)
            absorb(&rows->items[leaders[i]], &rows->items[i], &events[rows->items[i].event]);

    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        Row row = rows->items[i];
        if (has_totals[row.event] && events[row.event].shape == SHAPE_POINT)
            row.duration = (nsec_t)MIN((uint64_t)row.duration / MAX(row.count, 1),
                                       (uint64_t)(STORE_MAX_TIME - row.time));
        if (leaders[i] == i)
            rows->items[kept++] = row;
    }
    rows->count = kept;
    return 0;
}
