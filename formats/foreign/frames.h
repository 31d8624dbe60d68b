/* What the names that other profilers give to frames say about them. */
#pragma once

#include "formats/foreign/sink.h"

/* Completes a frame of which only the name, and perhaps the module, file and line, are known. Its
 * texts must be the sink's. */
Frame *frame_from_names(Sink *sink, Frame frame);

/* The same for the code at an address, as perf and pprof know it. `path` is its file's. */
Frame *frame_in_file(Sink *sink, Frame frame, const char *path, size_t path_length);

/* The language that a file's extension stands for, or else FRAME_NATIVE. `file` may be NULL. */
FrameKind frame_kind_of_source(const char *file);
