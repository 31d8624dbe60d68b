/* Gives each object of a heap the shortest path that keeps it alive, by a search in breadth.
 *
 * A weak or soft reference is followed only when no strong one is left. Of roots that are equally
 * near, a static field of the program's own wins, then any static field. */
#pragma once

#include "formats/hprof/graph.h"
#include "formats/hprof/paths.h"

/* `root` is NULL for the whole heap, or a static field as "CLASS.FIELD", of which only what it
 * reaches is counted. Fails with -ENOENT if there is no such field. */
int heap_search(HeapGraph *graph, const char *root, HeapPaths *paths, Error *error);
