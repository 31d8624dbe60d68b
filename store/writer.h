/* Appends to a store folder, or makes a one-file snapshot. One thread uses a writer. */
#pragma once

#include "store/limits.h"

/* How often a recorder flushes: with the time to drain and name, samples show within 5 s. */
#define STORE_FLUSH_INTERVAL (4 * NSEC_PER_SEC)

typedef struct StoreWriter StoreWriter;

/* Creates the folder if need be and locks it. A flush has written its batch when it returns, which
 * is what tests and benchmarks need; the daemon uses the next function. */
int store_writer_open(const char *folder, const StoreLimits *limits, StoreWriter **ret,
                      Error *error);
/* The same for an event loop: a thread does the writing, so a flush waits for no disk and reports
 * the failure of the one before. While the disk stalls, batches wait in memory, up to a limit. */
int store_writer_open_async(const char *folder, const StoreLimits *limits, StoreWriter **ret,
                            Error *error);
/* Writes one file through a duplicate of `fd`. */
int store_writer_open_snapshot(int fd, StoreWriter **ret, Error *error);
/* Adds to a folder, which it creates if need be and locks, all or nothing: readers see no sample
 * until store_writer_finish() succeeds. It removes nothing, and the age of what it adds counts from
 * now. It needs no flush: a segment without one counts as recorded from first sample to last. */
int store_writer_open_import(const char *folder, StoreWriter **ret, Error *error);
/* Writes out and seals what it holds. Only store_writer_free() may follow. */
int store_writer_finish(StoreWriter *writer, Error *error);
void store_writer_free(StoreWriter *writer);
DEFINE_CLEANUP(StoreWriter *, store_writer_free)

int store_writer_set_limits(StoreWriter *writer, const StoreLimits *limits, Error *error);
/* Those in force; for one file, the defaults. */
StoreLimits store_writer_limits(const StoreWriter *writer);
/* Whether the folder has work that should not wait for the next flush, as after its cap was
 * lowered. store_writer_tend() should then be called often. */
bool store_writer_has_backlog(const StoreWriter *writer);
/* Starts the next rewrite if the last is done. It waits for none. */
void store_writer_tend(StoreWriter *writer);
/* Whether the folder's last recording before this writer was made in another boot. */
bool store_writer_follows_reboot(const StoreWriter *writer);

/* About how much memory ending the open segment would free. Open waits go on in the next one. */
size_t store_writer_segment_memory(const StoreWriter *writer);
/* Has the open segment sealed before its time, which frees that. */
void store_writer_end_segment(StoreWriter *writer);

/* Samples may come in any order of time. These copy what they need. They fail with -E2BIG beyond
 * the limits in store/record.h, and with -ERANGE for a time before 1970 or after 2200. */
int store_writer_add(StoreWriter *writer, const Sample *sample);
int store_writer_add_life(StoreWriter *writer, const Life *life);

/* A thread has been waiting since sample->time and still is. The wait counts, a nanosecond for a
 * nanosecond, up to each flush and across segments, until it is ended. A thread has at most one
 * open wait for each event. */
int store_writer_begin_wait(StoreWriter *writer, const Sample *sample);
int store_writer_end_wait(StoreWriter *writer, const EventType *event, uint32_t tid, nsec_t time);

/* The recording's health, which `retroprof status` shows and docs/format.md lists. A tally adds
 * to a named count ("lost.ring_full"). A note states a condition ("event.disk": why it is off)
 * until another of the same key replaces it, or NULL ends it. */
int store_writer_tally(StoreWriter *writer, const char *name, uint64_t amount);
/* A runtime's name and version follow these. */
#define TALLY_RUNTIME_NAMED "runtime.named."
#define TALLY_RUNTIME_UNNAMED "runtime.unnamed."
/* Of a JVM that has compiled code: whether it notes the inlined method of every instruction. */
#define TALLY_INLINING_EXACT "java.inlining_exact"
#define TALLY_INLINING_APPROXIMATE "java.inlining_approximate"
/* The sum of the tallies whose names start with `prefix`, since the writer was opened. */
uint64_t store_writer_tallied(const StoreWriter *writer, const char *prefix);
int store_writer_note(StoreWriter *writer, const char *key, const char *text);

/* For a recorder: names the events that are on, joined by commas. From then on each flush states
 * them for its span, and how many samples were tallied as lost in it. */
int store_writer_state_events(StoreWriter *writer, const char *events);
/* For a snapshot, which passes on those of its stores. */
int store_writer_add_episode(StoreWriter *writer, const Episode *episode);

/* Makes what was added visible to readers, and states that the recorder was running from `since`
 * to `until`: time that no flush covers is a gap. Also syncs, rotates and applies retention when
 * they are due. What cannot be written is dropped, its part of the tally "samples.stored" becomes
 * a loss, and the writer stays usable. A folder that was removed is made again; only if that fails
 * is there no point in going on, and the failure is then STORE_GONE. */
int store_writer_flush(StoreWriter *writer, nsec_t since, nsec_t until, Error *error);
