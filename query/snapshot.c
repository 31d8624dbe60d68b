#include "query/snapshot.h"

#include "query/lives.h"
#include "query/stream.h"

static int copy_sample(void *writer, const Sample *sample) {
    return store_writer_add(writer, sample);
}

static int copy_life(void *writer, const Life *life) {
    return store_writer_add_life(writer, life);
}

static int copy_health(const Coverage *coverage, StoreWriter *writer) {
    int r = 0;
    ARRAY_FOREACH(tally, &coverage->tallies)
        r = r ?: store_writer_tally(writer, tally->name, tally->amount);
    ARRAY_FOREACH(note, &coverage->notes)
        r = r ?: store_writer_note(writer, note->key, note->text);
    if (r == 0 && coverage->damage.count > 0)
        r = store_writer_note(writer, NOTE_SNAPSHOT_DAMAGE, "its store was damaged in this window");
    if (r == 0 && coverage->resolution > 0)
        r = store_writer_note(
            writer, NOTE_SNAPSHOT_THINNED,
            "its oldest samples are totals, each dated at the start of the time that it sums");
    return r;
}

static int copy_spans(const Coverage *coverage, StoreWriter *writer, Error *error) {
    nsec_t since = coverage->since;
    for (size_t i = 0; i <= coverage->gaps.count; i++) {
        Span gap = i < coverage->gaps.count ? coverage->gaps.items[i] : (Span){coverage->until, 0};
        int r = gap.since > since ? store_writer_flush(writer, since, gap.since, error) : 0;
        if (r < 0)
            return r;
        since = gap.until;
    }
    return 0;
}

int query_snapshot(const Query *query, StoreWriter *writer, Coverage *ret, Error *error) {
    Selection selection = *query->selection;
    char every_event[] = "*", *patterns[] = {every_event};
    if (selection.keys[KEY_EVENT].count == 0)
        selection.keys[KEY_EVENT] = (Patterns){patterns, 1, 1};
    Query all_events = *query;
    all_events.selection = &selection;

    CLEANUP(coverage_clear) Coverage coverage = {0};
    int r = query_samples(&all_events, copy_sample, writer, &coverage, error)
                ?: query_lives(query, SIZE_MAX, copy_life, writer, NULL, error);
    if (r < 0)
        return r;
    r = copy_health(&coverage, writer);
    if (r < 0)
        return error_set(error, r, "cannot copy the recording's health: %m");
    r = copy_spans(&coverage, writer, error);
    if (r == 0 && ret) {
        *ret = coverage;
        coverage = (Coverage){0};
    }
    return r;
}
