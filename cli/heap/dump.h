/* Has a JVM write an HPROF dump of its heap. That holds all of the program's secrets, so it goes to
 * a private folder, and has no name any more by the time it is read. */
#pragma once

#include "cli/jvm/target.h"

typedef struct DumpRequest {
    const char *folder; /* in the JVM's view, or NULL for a temporary one on a disk */
    bool with_garbage;
} DumpRequest;

/* Returns the dump's descriptor. It forks, so no thread may exist yet. */
int heap_dump(const Target *target, const DumpRequest *request, nsec_t *ret_pause, Error *error);
