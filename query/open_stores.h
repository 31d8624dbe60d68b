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

/* A snapshot with a damaged start is still one if any segment in it can be found. */
bool store_is_snapshot(int fd, uint64_t size);

/* From now on this process reads the snapshot `fd` for `path`, as for a file that was converted,
 * while reports keep its name. Takes the descriptor. No query may be running. */
int open_stores_substitute(const char *path, int fd);
bool open_stores_is_substituted(const char *path);

/* Returns the descriptor of a folder's file, and appends its path. -ENOENT sets no error. */
int open_store_file(const OpenStore *store, uint64_t number, Buffer *path, Error *error);
