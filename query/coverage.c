#include "query/coverage.h"

void coverage_clear(Coverage *coverage) {
    array_clear(&coverage->gaps);
    array_clear(&coverage->damage);
    array_clear(&coverage->events);
    array_clear(&coverage->hosts);
    array_clear(&coverage->tallies);
    array_clear(&coverage->notes);
    table_clear(&coverage->strings);
    *coverage = (Coverage){0};
}

uint64_t coverage_tally(const Coverage *coverage, const char *name) {
    ARRAY_FOREACH(tally, &coverage->tallies)
        if (streq(tally->name, name))
            return tally->amount;
    return 0;
}

uint64_t coverage_tally_sum(const Coverage *coverage, const char *prefix) {
    uint64_t sum = 0;
    ARRAY_FOREACH(tally, &coverage->tallies)
        if (startswith(tally->name, prefix))
            sum += tally->amount;
    return sum;
}

const EventCoverage *coverage_find_event(const Coverage *coverage, const char *name) {
    ARRAY_FOREACH(event, &coverage->events)
        if (streq(event->type.name, name))
            return event;
    return NULL;
}

nsec_t coverage_recorded_in(const Coverage *coverage, Span span) {
    nsec_t recorded = span.until - span.since;
    ARRAY_FOREACH(gap, &coverage->gaps)
        recorded -= MAX(MIN(gap->until, span.until) - MAX(gap->since, span.since), 0);
    return recorded;
}
