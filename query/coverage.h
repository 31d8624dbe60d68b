/* What a query's answer rests on. */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "query/spans.h"
#include "store/listing.h"
#include "store/record.h"

/* The notes by which a snapshot passes on what its store's coverage said. */
#define NOTE_SNAPSHOT_DAMAGE "snapshot.damage"
#define NOTE_SNAPSHOT_THINNED "snapshot.thinned"
#define NOTE_SNAPSHOT_SUBSET "snapshot.subset"
#define NOTE_SNAPSHOT_SKIPPED "snapshot.skipped"
#define NOTE_SNAPSHOT_OVERLAP "snapshot.overlap"
/* And that it was made with --frames. */
#define NOTE_SNAPSHOT_FRAMES "snapshot.frames"

/* The tallies of samples from another profiler's file. */
#define TALLY_IMPORT_UNDATED "import.undated"       /* it has no time at all */
#define TALLY_IMPORT_UNTIMED "import.untimed"       /* only its own start and length */
#define TALLY_IMPORT_SINCE_BOOT "import.since_boot" /* its clock is not the wall's */
#define TALLY_IMPORT_TOO_DEEP "import.too_deep"
/* The notes of such a file when it is opened as a store, which a snapshot of it keeps. */
#define NOTE_CONVERTED "converted"
#define NOTE_CONVERTED_EVENT "converted.event" /* what the file itself would show first */

typedef struct EventCoverage {
    EventType type;     /* with the shortest period seen */
    uint64_t samples;   /* in the segments that the window touches, selected or not */
    nsec_t first, last; /* likewise */
    bool has_stacks;    /* counters and marks have none */
    nsec_t longest_period;
} EventCoverage;

typedef struct Damage {
    const char *path;
    uint64_t offset;
    const char *reason;
} Damage;

/* When a host was recording, but not an event that the selection asks for. */
typedef struct Absence {
    const char *event;
    Spans spans; /* a set, never empty */
    size_t host_count;
    const char *host; /* one of them */
    bool is_inferred; /* from a lack of samples, as the store does not state its events */
} Absence;

typedef struct Loss {
    Span span;        /* cut to the window */
    uint64_t samples; /* of any event and process, before the span was cut */
} Loss;

typedef ARRAY(Episode) Episodes;

/* Of the stores as a whole, whatever the window. */
typedef struct StoreCoverage {
    nsec_t first, last;          /* both 0 if there is nothing; `last` is excluded */
    uint64_t size, thinned_size; /* of the segments */
    uint64_t sums_size;
    uint64_t samples, thinned_samples;
    size_t segments, thinned_segments;
    nsec_t thinned_until;     /* the end of the latest thinned segment, or 0 */
    nsec_t only_totals_until; /* likewise of those that the first release thinned */
    /* The latest recorder's limits, or 0. */
    uint64_t max_size;
    nsec_t max_age;
} StoreCoverage;

typedef struct Coverage {
    /* The window. An open end becomes the stores' own, and thinned data can widen it. */
    nsec_t since, until;
    Spans gaps;       /* where no selected host was recording, for a second or more */
    nsec_t recorded;  /* the window less its gaps */
    Spans unobserved; /* the gaps, and where every selected event was off or left out */
    nsec_t rate_time; /* what a rate divides by: see query/rate.h */
    ARRAY(Absence) absences;
    ARRAY(Loss) losses;      /* in order of start */
    Spans lossy;             /* their spans as a set */
    uint64_t undated_losses; /* samples that a segment in the window lost at an unknown time */

    /* The selected event: `period` is the shortest among the selected samples, so the highest
     * frequency. With several events, `name` is "wall" or the first one's. Never NULL strings. */
    EventType event;
    bool has_several_events;
    uint64_t samples, value; /* selected */
    uint64_t idle_value;     /* what --idle hide has set apart from those */
    /* Of samples in pruned stacks, whose lost frames --match or --exclude might have matched. */
    uint64_t undecided_value;

    /* Of the rows that chance chose to stand for others: the sum of their values' squares. */
    double drawn_squares;
    bool is_estimate;        /* though the stores have more, which Query's `is_exact` reads */
    const char *damaged_sum; /* the path of one that was passed over, or NULL */

    /* Not 0 if thinned data was read: the coarsest span of time that could not be split. */
    nsec_t resolution;
    /* What the first release thinned was left out, as it knows no threads or CPUs, nor stacks by
     * the minute. */
    bool thinned_skipped;
    uint64_t merged_left_out; /* samples, by a report that can only show single ones */
    /* Not NULL if stores overlap and their samples could not all be told from copies: why. */
    const char *overlap_doubt;
    ARRAY(Damage) damage;
    FileRange files; /* no other file has anything in the window */

    /* Of the segments that the window touches. */
    ARRAY(EventCoverage) events; /* by name */
    ARRAY(const char *) hosts;
    ARRAY(Tally) tallies; /* by name, summed */
    Episodes episodes;    /* of the selected hosts */
    ARRAY(Note) notes;    /* by key: those still in force at the end */

    StoreCoverage store;

    Table strings;
} Coverage;

void coverage_clear(Coverage *coverage);

/* A tally's amount, or 0. */
uint64_t coverage_tally(const Coverage *coverage, const char *name);
/* The sum of the tallies whose names start so. */
uint64_t coverage_tally_sum(const Coverage *coverage, const char *prefix);
/* Whether some samples are from a file that does not say when each was taken. */
bool coverage_lacks_times(const Coverage *coverage);
/* Or NULL. */
const EventCoverage *coverage_find_event(const Coverage *coverage, const char *name);
/* A note's text, or NULL. */
const char *coverage_note(const Coverage *coverage, const char *key);

bool coverage_has_damage(const Coverage *coverage, const Damage *damage);
/* Adds a copy, unless the coverage knows of that place. Returns 0 or -ENOMEM. */
int coverage_add_damage(Coverage *coverage, const Damage *damage);
/* A report that takes several queries gathers their damage in the coverage that it shows. Returns
 * 0 or -ENOMEM. */
int coverage_merge_damage(Coverage *coverage, const Coverage *other);

/* How far chance can have moved any share of `value`: two standard deviations at worst. */
double coverage_margin(const Coverage *coverage);

static inline Span coverage_window(const Coverage *coverage) {
    return (Span){coverage->since, coverage->until};
}

/* The span's length less the gaps in it. */
nsec_t coverage_recorded_in(const Coverage *coverage, Span span);
/* The same less the time in which every selected event was off. */
nsec_t coverage_observed_in(const Coverage *coverage, Span span);
