/* Other profilers' files on the command line. */
#pragma once

#include "formats/foreign/sink.h"
#include "report/request.h"

/* Adds the samples of a file in any format that is read. `path` is NULL for standard input. */
int foreign_file_read(const char *path, StoreWriter *writer, uint64_t *ret_samples, Error *error);

/* For which files without cpu an event is chosen, unless the user names one. */
typedef enum EventChoice {
    EVENT_CHOICE_NONE,
    EVENT_CHOICE_CONVERTED, /* other profilers' files, and snapshots of them */
    EVENT_CHOICE_ANY_FILE,  /* also a snapshot with only one event that has stacks */
} EventChoice;

/* Has each store of a resolved request that is such a file read as a snapshot of it, which is kept
 * in memory. Resolve the request again afterwards. */
int foreign_files_open(Request *request, EventChoice choice, Error *error);
