/* Where a writer's journals go, and what becomes of them: a rolling folder, or one file. */
#pragma once

#include "base/buffer.h"
#include "store/writer.h"

typedef struct Sink Sink;

struct Sink {
    /* Adds a whole batch to the journal, or nothing. The first after end_segment() starts one. */
    int (*append)(Sink *sink, const Buffer *batch, Error *error);
    void (*end_segment)(Sink *sink);
    /* Does what has become due. Follows each flush. */
    void (*tend)(Sink *sink);
    /* Seals all. Only free() may follow. */
    int (*finish)(Sink *sink, Error *error);
    void (*free)(Sink *sink);

    StoreLimits limits; /* in force; all 0 for one file */
    uint64_t filesystem_size;
    bool follows_reboot;
};

#define STORE_DEFAULT_LIMITS \
    ((StoreLimits){(uint64_t)4 << 30, STORE_DEFAULT_MAX_AGE, NSEC_PER_HOUR})

/* Resolves the defaults. */
int sink_set_limits(Sink *sink, const StoreLimits *limits, Error *error);

int sink_open_folder(const char *path, const StoreLimits *limits, Sink **ret, Error *error);
int sink_open_snapshot(int fd, Sink **ret, Error *error);
int sink_open_import(const char *path, Sink **ret, Error *error);
