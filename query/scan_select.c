/* Which of a segment's events and sources a query takes. */
#include "query/scan.h"

int scan_select_events(Scan *scan) {
    const Index *index = &scan->segment->index;
    uint8_t *takes = scan_reset_flags(&scan->takes_event, index->events.count);
    if (!takes)
        return -ENOMEM;
    /* A journal's stats do not know how long its waits last. */
    ARRAY_FOREACH(stats, &index->stats)
        takes[stats->event] |=
            !segment_is_sealed(scan->segment) || scan_overlaps(scan, stats->first, stats->last);
    int any = 0;
    for (size_t i = 0; i < index->events.count; i++) {
        takes[i] = takes[i] && matcher_takes_event(&scan->matcher, index->events.items[i].name);
        any |= takes[i];
    }
    return any;
}

int scan_select_sources(Scan *scan) {
    Segment *segment = scan->segment;
    Matcher *matcher = &scan->matcher;
    int r = scan_select_events(scan);
    if (r <= 0)
        return r;
    r = segment_load_sources(segment);
    uint8_t *takes = scan_reset_flags(&scan->takes_source, segment->sources.count);
    if (r < 0 || !takes)
        return -ENOMEM;

    /* Totals know no thread, so scan_rows() must get to say that it skips them. */
    bool any = segment_is_thinned(segment) && scan->needs & NEEDS_THREADS;
    for (size_t i = 0; i < segment->sources.count; i++) {
        if (!scan->takes_event.bytes.items[segment->sources.items[i].event])
            continue;
        Sample sample = segment_sample(segment, i);
        takes[i] = matcher_takes_owner(matcher, &sample) && matcher_takes_details(matcher, &sample);
        if (takes[i] && matcher->selection->hides_idle && sample_may_be_idle(&sample))
            takes[i] |= SOURCE_MAY_IDLE;
        any |= takes[i];
    }
    return any;
}
