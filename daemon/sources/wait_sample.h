/* What a wait becomes in the store: off-cpu time by state, and lock time. */
#pragma once

#include "daemon/pipeline/event_sample.h"

/* An EventStore. A wait that is no lock's, while only those are recorded, leaves nothing. */
int wait_sample_store(const EventSink *sink, const RawSample *raw, Sample sample);

/* Dates the sample at the start of its wait, and takes the scheduler's own frames off its stack. */
void wait_sample_begin(const RawSample *raw, Sample *sample);
/* Whether its thread only waits for work. */
bool wait_sample_is_idle(const struct wait_detail *wait, const Sample *sample);
