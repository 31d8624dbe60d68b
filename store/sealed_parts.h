/* What writing a sealed segment takes, whether of a journal or of a sum. */
#pragma once

#include "store/segment.h"

/* Sorts the frames, so that names share their starts and a function's frames are neighbours.
 * `new_ids` gets each one's, and the tree follows them. */
int sealed_sort_frames(Segment *segment, uint32_t *new_ids);
/* Adds the parts of the sources and the frames. */
void sealed_add_dictionary(const Segment *segment, Batch *batch);
/* Appends the segment to `output`, and takes its size from `*room`; -EFBIG if that is too little.
 * The header brings its flags, its stamp and the limits. */
int sealed_write(Batch *batch, SegmentHeader header, int output, uint64_t *room);
