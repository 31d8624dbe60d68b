/* The folders and snapshots that a query names, with the files that it is to read. */
#pragma once

#include "query/query.h"
#include "store/listing.h"

typedef struct OpenStore {
    const char *path;
    int fd;
    bool is_folder;
    StoreFiles files; /* a snapshot is its own file, number 0 */
    SumFiles sums;
} OpenStore;

typedef ARRAY(OpenStore) OpenStores;

/* Call open_stores_clear() in any case. */
int open_stores(const Query *query, OpenStores *stores, Error *error);
void open_stores_clear(OpenStores *stores);

/* Returns the descriptor of a folder's file, and appends its path. -ENOENT sets no error. */
int open_store_file(const OpenStore *store, uint64_t number, Buffer *path, Error *error);
