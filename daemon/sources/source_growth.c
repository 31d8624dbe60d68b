/* Anonymous memory, by the stack that first touched it. BPF's samples need nothing more. */
#include "daemon/sources/source.h"

static int store_growth(const EventSink *sink, const RawSample *raw, Sample sample) {
    return event_sink_add(sink, EVENT_GROWTH, sample, NULL, 0);
}

const SourceOps growth_source = {
    .events = EVENT_BIT(EVENT_GROWTH),
    .store = store_growth,
};
