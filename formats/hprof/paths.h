/* The tree of paths from a heap's roots, with what lies at the end of each. */
#pragma once

#include "formats/hprof/classes.h"
#include "store/record.h"

#define HEAP_MAX_PATHS 500000
#define HEAP_MAX_PATH_LENGTH 500

typedef enum StepKind {
    STEP_MARKER, /* a root that is no field, or [pruned] */
    STEP_STATIC,
    STEP_FIELD,
    STEP_ELEMENTS,
    STEP_INDEX,
} StepKind;

typedef enum Marker {
    /* The first are the tags of roots. */
    MARKER_CLASSES = 9,
    MARKER_NO_ROOT,
    MARKER_PRUNED,
} Marker;

typedef struct Step {
    uint32_t kind;
    uint32_t which; /* a Marker, a field or an index */
} Step;

/* The path that has no steps. */
#define PATH_EMPTY 0

typedef struct HeapPaths {
    const HeapClasses *classes;
    /* Whether every object gets a path of its own. Otherwise an array's elements share one, and a
     * step along a list or tree leads back to where that field was first followed. */
    bool is_exact;
    Table paths;   /* the path before and a step -> its length */
    Table steps;   /* the same -> the path that it leads to */
    Table amounts; /* by path and class */
    uint64_t objects, bytes, pruned_bytes;
    bool failed; /* to get memory */
} HeapPaths;

HeapPaths heap_paths_of_none(const HeapClasses *classes, bool is_exact);
void heap_paths_clear(HeapPaths *paths);

/* Beyond the limits, the path ends in [pruned]. */
uint32_t heap_paths_step(HeapPaths *paths, uint32_t before, Step step);
void heap_paths_count(HeapPaths *paths, uint32_t path, uint32_t class, uint64_t bytes);

/* Visits a copy of `model` for each path and class, with the stack, amounts and labels filled in.
 */
int heap_paths_visit(const HeapPaths *paths, const Sample *model,
                     int (*visit)(void *context, const Sample *sample), void *context);
