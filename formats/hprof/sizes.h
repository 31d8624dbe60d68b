/* How many bytes an object took in the JVM. A dump does not say, as it writes every reference and
 * header alike. But it has addresses, and most objects lie right before another. So of the layouts
 * that HotSpot can have, the one that predicts the most distances is taken. A class whose instances
 * are further apart, as for padding or fields that the JVM hides, has that size. */
#pragma once

#include "formats/hprof/addresses.h"
#include "formats/hprof/classes.h"

#define HEAP_LAYOUT_COUNT 8

typedef struct HeapLayout {
    unsigned header, array_header, reference, alignment;
} HeapLayout;

/* Starts zeroed. */
typedef struct HeapSizes {
    uint64_t votes[HEAP_LAYOUT_COUNT];
    HeapLayout layout; /* once settled */
} HeapSizes;

/* For each object, once all addresses are known. */
void heap_sizes_observe(HeapSizes *sizes, Addresses *addresses, HeapClass *class, uint64_t address,
                        uint32_t length);
void heap_sizes_settle(HeapSizes *sizes, const Addresses *addresses, HeapClasses *classes);

uint64_t heap_size_of(const HeapSizes *sizes, const HeapClass *class, uint32_t length);
/* The object that stands for a class holds its static fields. `meta` is java.lang.Class. */
uint64_t heap_size_of_class(const HeapSizes *sizes, const HeapClasses *classes,
                            const HeapClass *meta, const HeapClass *class);
