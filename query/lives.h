/* The processes that lived in a window. */
#pragma once

#include "query/query.h"

/* A negative errno ends the query, which fails with it. */
typedef int (*LifeVisitor)(void *context, const Life *life);

/* The latest Life of each process, in order of start. Selectors of
 * events, threads, CPUs, labels and frames do not apply. Fails with -E2BIG once it has met more
 * than `limit`. `ret` may be NULL. */
int query_lives(const Query *query, size_t limit, LifeVisitor visit, void *context, Coverage *ret,
                Error *error);
