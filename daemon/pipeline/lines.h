/* Source lines in a recording: when a sample waits for them, and which are kept.
 *
 * Every line that is kept splits the store's tree of stacks from its frame down. Near the leaf that
 * costs little, as most samples end in a node of their own anyway. */
#pragma once

#include "daemon/pipeline/raw_sample.h"

typedef enum LinesMode {
    /* The innermost line, and the innermost of a language runtime and of the program's own code. */
    KEEP_INNERMOST_LINES,
    KEEP_ALL_LINES,
    KEEP_NO_LINES, /* nor the functions that were inlined into native code */
} LinesMode;

/* Asks for the lines of the files in its stack, where that is due. */
void lines_request(const RawSample *sample, const Mapping *mapping);
/* Asks for all that may be new. Returns whether any are worth a wait, being made from at most
 * `max_size` bytes, or perhaps about to come from the cache. */
bool lines_are_coming(const Binaries *binaries, const RawSample *sample, uint64_t max_size,
                      nsec_t now);

/* Zeroes the lines that are not kept. The outermost frame comes first. */
void lines_choose(LinesMode mode, Frame *const *stack, uint32_t *lines, size_t depth);
