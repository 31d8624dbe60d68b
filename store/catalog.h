/* What a writer knows of a folder's files. */
#pragma once

#include "store/format.h"

typedef struct CatalogEntry {
    uint64_t number, size;
    /* Of the file's first segment, with the samples and the range of time of all of them. It is
     * zeroed if that cannot be read, and for the journal that is being written. */
    SegmentHeader header;
    uint64_t recorded; /* this writer's part of the tally "samples.stored" */
    bool is_stuck;     /* it cannot be rewritten, so it stays as it is until it is deleted */
    bool has_expired;
    unsigned failed_sums; /* bits by level: what starts here cannot be part of such a sum */
} CatalogEntry;

/* Oldest first. */
typedef ARRAY(CatalogEntry) Catalog;

int catalog_load(int folder_fd, Catalog *catalog);
/* Reads the size and the header from the open file. */
void catalog_entry_read(CatalogEntry *entry, int fd);
/* The same from the file of the entry's number. */
void catalog_entry_refresh(CatalogEntry *entry, int folder_fd);
/* Or NULL. */
CatalogEntry *catalog_find(const Catalog *catalog, uint64_t number);
void catalog_remove(Catalog *catalog, CatalogEntry *entry);

/* The history in some files, for the log. A zeroed one is empty. */
typedef struct Extent {
    size_t files;
    uint64_t samples;
    nsec_t first, last;
} Extent;

typedef struct ExtentText {
    char text[160];
} ExtentText;

void extent_add(Extent *extent, const CatalogEntry *entry);
/* "1204 samples in 2 files, from 2026-12-24 14:30:05 to 2026-12-24 16:30:05 UTC" */
ExtentText extent_format(const Extent *extent);
