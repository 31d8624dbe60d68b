/* The waits that a scan has found still going on.
 *
 * A wait's sample takes a while to be named, and its end can come before or after that. Whichever
 * comes second decides: the store gets an open wait and later its end, or an ordinary interval.
 * Times here are CLOCK_MONOTONIC. */
#pragma once

#include "bpf/source_records.h"
#include "daemon/events.h"
#include "store/writer.h"

typedef struct OpenWaits OpenWaits;

int open_waits_new(StoreWriter *writer, OpenWaits **ret);
void open_waits_free(OpenWaits *waits);

/* A scan adds each wait that it opens and confirms each older one. Those that it left out have
 * lost their end's record, and are ended by the sweep. */
int open_waits_add(OpenWaits *waits, struct wait_key key);
void open_waits_confirm(OpenWaits *waits, struct wait_key key);
void open_waits_sweep(OpenWaits *waits, nsec_t scan_time);

void open_waits_end(OpenWaits *waits, struct wait_key key, nsec_t time);
/* When recording stops. Their threads go on waiting. */
void open_waits_cut(OpenWaits *waits, nsec_t time);
/* How many have ended, ever. */
uint64_t open_waits_ended(const OpenWaits *waits);
/* How many have their sample still on its way. */
size_t open_waits_unnamed(const OpenWaits *waits);

/* Stores a wait's named sample as each of `events`. Call it once for each wait that was added, if
 * need be with no events and no sample. */
int open_waits_store(OpenWaits *waits, struct wait_key key, EventSet events, const Sample *sample);
