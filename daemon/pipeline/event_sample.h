/* The way into the store for events other than cpu, whose sources say what a detail becomes. */
#pragma once

#include "daemon/pipeline/open_waits.h"
#include "daemon/pipeline/raw_sample.h"

typedef struct EventSink {
    StoreWriter *writer;
    OpenWaits *open_waits;
    EventSet events;
} EventSink;

/* Of `sample.event`, which may be NULL, only the period counts. */
int event_sink_add(const EventSink *sink, enum event_id event, Sample sample, const Label *labels,
                   size_t label_count);

/* A tracepoint's stack ends in the frames that called our program. */
void event_sample_drop_tracing_frames(Sample *sample);

/* `named` has who, when and the stack. */
int event_sample_store(const EventSink *sink, const RawSample *raw, const Sample *named);
