/* Finds the sites of the malloc event in a file that defines malloc(). This runs in the sandbox. */
#pragma once

#include "symbolizer/inspection.h"

/* Appends an AllocatorSite for each. */
void allocator_find_sites(const InspectedFile *file, Buffer *sites);
