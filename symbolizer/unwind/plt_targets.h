/* The functions that the pointers of a procedure linkage table will lead to. */
#pragma once

#include "base/table.h"
#include "symbolizer/elf/functions.h"

/* A CPU's numbers for the relocations that fill them. */
typedef struct PltRelocations {
    uint32_t lazy, eager, by_resolver;
} PltRelocations;

/* Fills `targets`, from a pointer's address to a `const char *`. `functions` must be settled. */
int plt_list_targets(const ElfFile *file, const Functions *functions, PltRelocations types,
                     Table *targets);
