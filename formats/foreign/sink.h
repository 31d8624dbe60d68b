/* Where the readers of other profilers' files put their samples. It keeps one copy of each frame
 * and event, holds the limits that all formats share, and tallies what a file lacks, so that
 * reports can warn of it. Running out of room is sticky: the next sink_add() fails. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "store/writer.h"

#define SINK_MAX_EVENTS 64
#define SINK_MAX_FRAMES 2000000
#define SINK_MAX_TEXT_SIZE ((size_t)256 << 20)

typedef ARRAY(Frame *) FrameStack;

typedef struct Sink {
    StoreWriter *writer;
    nsec_t file_time; /* dates the samples of a file that has no time at all */
    uint64_t samples;
    const char *main_event; /* what the file itself would show first, or NULL */

    FrameStack stack; /* of the next sample, innermost first */
    Table texts, frames, events, sums;
    size_t text_size;
    int failure;
} Sink;

Sink sink_of(StoreWriter *writer);
void sink_clear(Sink *sink);

/* A copy that lasts as long as the sink, or NULL for an empty text. It is cut like a frame's name.
 */
const char *sink_text(Sink *sink, const char *text, size_t length);
/* The same for a frame, whose texts must be the sink's or constants. Never NULL. */
Frame *sink_frame(Sink *sink, Frame frame);
/* The first type of a name stays. Never NULL. */
const EventType *sink_event(Sink *sink, EventType type);

void sink_push(Sink *sink, Frame *frame);
/* Adds the sample with the frames of `stack`, or of too many the innermost. `tally` names what the
 * sample lacks, or is NULL. */
int sink_add(Sink *sink, Sample sample, const char *tally, Error *error);
/* States that the profiler ran for that time, which rates are then over. */
int sink_cover(Sink *sink, Span span, Error *error);

static inline ProcessInfo process_named(const char *name, uint32_t pid) {
    return (ProcessInfo){pid, ID_UNKNOWN, ID_UNKNOWN, ID_UNKNOWN, .name = name};
}
