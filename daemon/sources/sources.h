/* The daemon's side of the events other than cpu, between the intake and the pipeline: it joins
 * each sample with its detail, and gives it to the source that has more to add. */
#pragma once

#include "daemon/sources/source.h"

typedef struct Sources Sources;

/* Also notes in the store, and logs, why any event that was asked for is off. */
int sources_new(const SourceConfig *config, Sources **ret);
void sources_free(Sources *sources);

/* Whether one wants the ring drained more often. */
bool sources_poll(const Sources *sources);
/* When one wants the next drain, or 0. */
nsec_t sources_due_at(const Sources *sources);
/* As recorder_has_probed(). */
bool sources_have_probed(Sources *sources, uint32_t pid);

/* Returns whether the record was one of source_records.h. */
bool sources_take_record(Sources *sources, const struct record_header *record, size_t size);
/* Takes a sample of any event. */
void sources_add_sample(Sources *sources, RawSample *sample);

/* Around each drain of the ring. */
void sources_before_drain(Sources *sources);
void sources_after_drain(Sources *sources);
/* After jobs and indexes have come in. */
void sources_advance(Sources *sources);

/* While the programs are still attached. The next drain is the last to bring anything. */
void sources_stop(Sources *sources);
/* Once the pipeline is empty. */
void sources_finish(Sources *sources);
