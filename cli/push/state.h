/* How far push has got, kept in a file.
 *
 * A round is the samples between two positions of the store, cut into requests. The same positions
 * and cutoff always give the same requests, so these and the number of requests that are done let
 * the next run go on in mid-round. The file is one sector that is overwritten in place after each
 * request, and so is never seen half-written. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "store/record.h"

/* Where the packaged service keeps it. */
#define PUSH_STATE_SERVICE_PATH "/var/lib/retroprof-push/state"

typedef struct PushState {
    uint64_t store; /* a hash of its real path */
    StorePosition start, end;
    nsec_t cutoff; /* the round leaves out what is older */
    uint64_t done; /* requests of the round; with 0, `end` and `cutoff` mean nothing */

    nsec_t sent_until;               /* nothing older is waiting */
    uint64_t sent, refused, expired; /* samples, since the file was made */
    uint64_t failures;               /* attempts that had to be repeated */
} PushState;

/* Appends the path of a file for this store and destination, in the user's state folder, and makes
 * that folder. `tenant` may be NULL. */
int push_state_default_path(const char *store, const char *url, const char *tenant, Buffer *path,
                            Error *error);

/* Creates the file if need be and locks it. Returns the descriptor. */
int push_state_open(const char *path, const char *store, PushState *ret, Error *error);
int push_state_save(int fd, const PushState *state, Error *error);

/* For onlookers: takes no lock. -ENOENT if push has not run, -EXDEV if it follows another store. */
int push_state_read(const char *path, const char *store, PushState *ret, Error *error);
