/* Scans for threads that are stuck, so that they show before they wake.
 *
 * A scan has two halves, with a drain of the ring between them: the waits that it opens must be
 * known before their ends are read, and the processes that it names must be up to date. */
#pragma once

#include "daemon/sources/source_config.h"

typedef struct WaitSource {
    const SourceConfig *config;
    Buffer found;      /* between the halves */
    bool is_whole;     /* `found` has every open wait */
    bool has_backlog;  /* the last scan opened as many as it might */
    nsec_t scanned_at; /* CLOCK_MONOTONIC */
    nsec_t interval, min_age;
    uint64_t ended_before;
} WaitSource;

WaitSource wait_source_of(const SourceConfig *config);
void wait_source_clear(WaitSource *source);

/* Does nothing until a scan is due. The `last` one opens young waits too, and any number. */
void wait_source_begin_scan(WaitSource *source, bool last);
void wait_source_finish_scan(WaitSource *source);
