/* What a query's answer rests on. */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "store/listing.h"
#include "store/record.h"

/* The notes by which a snapshot passes on what its store's coverage said. */
#define NOTE_SNAPSHOT_DAMAGE "snapshot.damage"
#define NOTE_SNAPSHOT_THINNED "snapshot.thinned"

typedef struct EventCoverage {
    EventType type;     /* with the shortest period seen */
    uint64_t samples;   /* in the segments that the window touches, selected or not */
    nsec_t first, last; /* likewise */
    bool has_stacks;    /* counters and marks have none */
} EventCoverage;

typedef struct Damage {
    const char *path;
    uint64_t offset;
    const char *reason;
} Damage;

/* Of the stores as a whole, whatever the window. */
typedef struct StoreCoverage {
    nsec_t first, last; /* both 0 if there is nothing; `last` is excluded */
    uint64_t size, thinned_size;
    uint64_t samples, thinned_samples;
    size_t segments, thinned_segments;
    nsec_t thinned_until; /* the end of the latest thinned segment, or 0 */
    /* The latest recorder's limits, or 0. */
    uint64_t max_size;
    nsec_t max_age;
} StoreCoverage;

typedef struct Coverage {
    /* The window. An open end becomes the stores' own, and thinned data can widen it. */
    nsec_t since, until;
    nsec_t recorded;  /* the window less its gaps: what a rate divides by */
    ARRAY(Span) gaps; /* in order: where no store was recording for a second or more */

    /* The selected event: `period` is the shortest among the selected samples, so the highest
     * frequency. With several events, `name` is "wall" or the first one's. Never NULL strings. */
    EventType event;
    uint64_t samples, value; /* selected */

    /* Not 0 if thinned data was read: the coarsest span of time that could not be split. */
    nsec_t resolution;
    /* Thinned data was left out, as it knows no threads or CPUs, nor stacks by the minute. */
    bool thinned_skipped;
    ARRAY(Damage) damage;
    FileRange files; /* no other file has anything in the window */

    /* Of the segments that the window touches. */
    ARRAY(EventCoverage) events; /* by name */
    ARRAY(const char *) hosts;
    ARRAY(Tally) tallies; /* by name, summed */
    ARRAY(Note) notes;    /* by key: those still in force at the end */

    StoreCoverage store;

    Table strings;
} Coverage;

void coverage_clear(Coverage *coverage);

/* A tally's amount, or 0. */
uint64_t coverage_tally(const Coverage *coverage, const char *name);
/* The sum of the tallies whose names start so. */
uint64_t coverage_tally_sum(const Coverage *coverage, const char *prefix);
/* Or NULL. */
const EventCoverage *coverage_find_event(const Coverage *coverage, const char *name);
/* The span's length less the gaps in it. */
nsec_t coverage_recorded_in(const Coverage *coverage, Span span);
