/* Other profilers' files on the command line. */
#pragma once

#include "formats/foreign/sink.h"
#include "report/request.h"

/* Adds the samples of a file in any format that is read. `path` is NULL for standard input. */
int foreign_file_read(const char *path, StoreWriter *writer, uint64_t *ret_samples, Error *error);

/* Has each store of a resolved request that is such a file read as a snapshot of it, which is kept
 * in memory. With `chooses_event`, a side that names no event and has only files without cpu gets
 * the one that they are about. Resolve the request again afterwards. */
int foreign_files_open(Request *request, bool chooses_event, Error *error);
