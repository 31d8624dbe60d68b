/* Runs `perf script` on a perf.data file. Its names come from the programs as they are now. */
#pragma once

#include "formats/foreign/sink.h"

int perf_script_run(const char *path, Sink *sink, Error *error);
