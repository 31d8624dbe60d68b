/* The objects of a dump and the references between them, at about ten bytes an object. The dump is
 * read twice: once to number the objects, and once to note what each refers to. */
#pragma once

#include "base/clock.h"
#include "formats/hprof/sizes.h"

typedef struct HeapRoot {
    uint64_t address;
    unsigned tag; /* its record's, or 0 */
} HeapRoot;

typedef struct HeapGraph {
    nsec_t time;
    HeapClasses classes;
    Addresses addresses;
    HeapSizes sizes;
    ARRAY(HeapRoot) roots;
    /* For each object but a class: its class's number, an array's length, and its references as
     * distances from the one before. All are LEB128. */
    Buffer entries;
    uint8_t *places; /* by object: where its entry is */
} HeapGraph;

/* `fd` must be seekable. Fails with -EBADMSG for a file that is no whole dump. */
int heap_graph_read(HeapGraph *graph, int fd, Error *error);
/* Frees all but the classes. */
void heap_graph_drop_objects(HeapGraph *graph);
/* Fits CLEANUP, and accepts a zeroed one. */
void heap_graph_clear(HeapGraph *graph);

typedef struct HeapObject {
    uint32_t class;
    uint32_t length; /* of an array */
    uint32_t reference_count;
    Cursor references;
    uint32_t last_target;
} HeapObject;

/* In a large heap each look-up misses the cache twice. These misses overlap. */
void heap_graph_prefetch(const HeapGraph *graph, const uint32_t *numbers, size_t count);
/* False for the object of a class, which has no entry. */
bool heap_graph_object(const HeapGraph *graph, uint32_t number, HeapObject *ret);
/* The next that it refers to, in the order of its class's slots or its elements, or NO_OBJECT. */
uint32_t heap_object_next(HeapObject *object);
