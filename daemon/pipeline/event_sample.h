/* What the detail of an event other than cpu becomes in the store: values, times and labels. */
#pragma once

#include "daemon/pipeline/open_waits.h"
#include "daemon/pipeline/raw_sample.h"

typedef struct EventSink {
    StoreWriter *writer;
    OpenWaits *open_waits;
    EventSet events;
} EventSink;

/* `named` has who, when and the stack. A wait that turns out to be no lock's, while only those are
 * recorded, leaves nothing. */
int event_sample_store(const EventSink *sink, const RawSample *raw, const Sample *named);
