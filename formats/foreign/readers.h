/* The readers of other profilers' files. Each stops at the first fault, with a message that gives
 * its line or offset, and takes time in proportion to the file. docs/importing.md says what becomes
 * of each format. A *_matches() judges by the file's start alone. */
#pragma once

#include "base/cursor.h"
#include "formats/foreign/sink.h"

/* The most that a reader of a binary format holds: a pprof file, or a chunk of a JFR file. */
#define FOREIGN_MAX_UNPACKED_SIZE ((size_t)1 << 30)

bool folded_matches(const char *line);
int folded_read(FILE *file, Sink *sink, Error *error);

bool perf_script_matches(const char *line);
int perf_script_read(FILE *file, Sink *sink, Error *error);

bool pprof_matches(Cursor head);
int pprof_read(FILE *file, Sink *sink, Error *error);

int jfr_read(FILE *file, Sink *sink, Error *error);
