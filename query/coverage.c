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
