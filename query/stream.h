/* The selected samples one by one. A visitor's negative errno ends the query, which fails with it.
 * `ret` may be NULL. */
#pragma once

#include "query/late_namer.h"

typedef int (*SampleVisitor)(void *context, const Sample *sample);

/* Each event's samples come in order of time, but for those that were stored late. Intervals are
 * cut to the window, `host` is set, and stacks hold the frames to show. Frames are as stored, or
 * named late: see frame_append_name(). A sample of thinned data that stands for others has
 * `merged` set. */
int query_samples(const Query *query, SampleVisitor visit, void *context, Coverage *ret,
                  Error *error);

/* Visits what was stored after `*position` in the query's one store, whatever its time, and moves
 * the position on. A zeroed one is the store's start. It stops at the first flush that brings the
 * samples visited to `limit`, or at a segment's end. A wait that is still open comes in pieces.
 * Returns 1 if the position moved, 0 if there is nothing new. On failure it stays.
 *
 * To repeat a round, give the position that it reached as `stop`, which is otherwise NULL: the same
 * samples come in the same order, also after sealing. */
int query_follow(const Query *query, StorePosition *position, const StorePosition *stop,
                 size_t limit, SampleVisitor visit, void *context, Coverage *ret, Error *error);
