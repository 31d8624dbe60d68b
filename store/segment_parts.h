/* What segment.c does for segment_content.c. Only they include this. */
#pragma once

#include "store/segment.h"

/* A part's bytes, checked and decompressed. They last until the next read from the segment. Fails
 * with -EBADMSG or -ENOMEM. */
int segment_read_payload(Segment *segment, const Part *part, Cursor *ret);

/* Notes what a decoder found, and leaves only failures that are not damage. */
int segment_absorb_damage(Segment *segment, uint64_t offset, int r);
