/* Gathers what the segments of a query say about their own recording: when each host recorded
 * which events, when samples were lost, and the tallies. What several stores say counts once.
 *
 * Imports and the first release's files do not state their events. For those, recording episodes
 * are inferred from the spans and from the events that have samples in the file. */
#pragma once

#include "query/coverage.h"
#include "query/matcher.h"
#include "store/segment.h"

/* The `amount` of a recording episode that was inferred. */
#define EPISODE_INFERRED 1

typedef struct EpisodeLog {
    Coverage *coverage; /* gets the episodes, and owns their strings */
    Table amounts;      /* of losses and tallies, by their identity */
    size_t store;       /* counts those that were read */
    nsec_t import;      /* tells apart segments that lack times: when this one was written */

    /* Of the file being read. */
    bool has_stated_events;
    Table hosts, events;
    Spans spans;
} EpisodeLog;

void episode_log_init(EpisodeLog *log, Coverage *coverage);
void episode_log_clear(EpisodeLog *log);

/* Passes over hosts that the matcher does not take. These return 0 or -ENOMEM. */
int episode_log_add_segment(EpisodeLog *log, const Segment *segment, const Matcher *matcher);
int episode_log_end_file(EpisodeLog *log);

/* The time that a segment's samples and spans cover. Its header's range also takes in its lives,
 * which in a snapshot can lie far outside the window that was saved. */
Span segment_extent(const Segment *segment);

/* Whether it is from a file that does not date its samples. Two such files can have equal samples
 * at the same made-up time, which are no copies. */
bool segment_lacks_times(const Segment *segment);

/* Whether a recording episode lists the event. */
bool episode_has_event(const Episode *episode, const char *event);

/* The events that a recorder can have on or off. Ends with NULL. */
extern const char *const recorder_events[];
