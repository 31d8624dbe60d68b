/* The content of executable files, shared by all processes that map them: each one's index, and
 * the frames named from it. */
#pragma once

#include <stdatomic.h>

#include "bpf/code_map.h"
#include "daemon/processes/binary_frames.h"
#include "symbolizer/indexer.h"

/* A file's lines have an index of their own, which is asked for once its code is sampled. */
typedef enum LinesState {
    LINES_ABSENT, /* also while it has no index of names */
    LINES_UNASKED,
    LINES_OPENING,
    LINES_INDEXING,
    LINES_READY,
    LINES_FAILED, /* for good; what may pass leads back to LINES_UNASKED */
} LinesState;

typedef struct BinaryLines {
    LinesState state;
    unsigned attempts;
    nsec_t asked_at; /* CLOCK_MONOTONIC */
    bool is_large;   /* as in IndexRequest */
    Index *index;
} BinaryLines;

typedef struct Binary {
    /* Any thread may read these four. */
    atomic_bool settled;  /* the first attempt at indexing is over */
    Index *_Atomic index; /* NULL until an attempt succeeds, and then for good */
    atomic_int error;     /* of the last attempt */
    char *module;

    /* The rest is the event loop's. */
    unsigned references;
    bool is_indexing;
    unsigned retries, worker_deaths;
    nsec_t retry_at; /* CLOCK_MONOTONIC */
    uint64_t last_release;
    uint32_t built_at; /* its file's time, in seconds */
    BinaryLines lines;
    BinaryFrames frames;
    uint64_t version; /* no other binary has had it; it changes when the frames are freed */
    struct code_directory directory;
    uint64_t directory_epoch; /* `directory` holds only in this epoch of the arena */
} Binary;

typedef struct Binaries Binaries;

/* Forks, as indexer_new() does. */
int binaries_new(const IndexerConfig *config, bool with_lines, Binaries **ret, Error *error);
void binaries_free(Binaries *binaries);

/* Readable when binaries_receive() has work. */
int binaries_fd(const Binaries *binaries);
/* Returns how many have settled, or -EPIPE if the indexer is gone. */
int binaries_receive(Binaries *binaries);

/* Whether the file needs no further request to the indexer. */
bool binaries_have(const Binaries *binaries, const FileStamp *stamp);
/* A reference to the binary with the request's stamp, whose indexing starts if it is new. */
int binaries_acquire(Binaries *binaries, IndexRequest request, const char *module, Binary **ret);
void binaries_release(Binaries *binaries, Binary *binary);

/* Whether it has no index only for a reason that passes. For any thread. */
bool binary_may_recover(const Binary *binary);
/* Such a binary is tried again after pauses that double. Whoever finds that due claims it,
 * opens the file anew, and passes the request on. */
bool binary_retry_is_due(const Binary *binary);
void binary_claim_retry(Binary *binary);
void binaries_retry(Binaries *binaries, IndexRequest request);

/* Its lines go the same way: they are claimed where that is due, and the file is opened anew. Then
 * the request is passed on, with a negative `file_fd` if that failed. */
bool binaries_claim_lines(Binaries *binaries, Binary *binary);
void binaries_request_lines(Binaries *binaries, Binary *binary, IndexRequest request);
/* Whether any are claimed and have not come. */
bool binaries_await_lines(const Binaries *binaries);

/* What is at an ELF address, valid until binaries_receive() or until frames are forgotten; without
 * a frame when out of memory. The binary must have an index. */
StackEntry binary_frame(Binaries *binaries, Binary *binary, uint64_t address);

size_t binaries_frame_memory(const Binaries *binaries);
void binaries_forget_frames(Binaries *binaries);
/* Brings unused binaries and cached frames back under their limits. */
void binaries_trim(Binaries *binaries);
/* Gives back the index pages that look-ups made resident. */
void binaries_release_pages(Binaries *binaries);
