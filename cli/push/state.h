/* How far push has got, kept in a file.
 *
 * A round is the samples between two positions of the store, cut into requests. The same positions
 * and cutoff always give the same requests, so these and a note of which requests are done let
 * the next run go on in mid-round. The file is one sector that is overwritten in place after each
 * answer, and so is never seen half-written. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "store/record.h"

/* Where the packaged service keeps it. */
#define PUSH_STATE_SERVICE_PATH "/var/lib/retroprof-push/state"

/* Answers come in any order. The state can note those to so many requests from the first open one.
 */
#define PUSH_STATE_WINDOW 256

typedef struct PushState {
    uint64_t store; /* a hash of its real path */
    int protocol;   /* the number of the one that cut the round */
    StorePosition start, end;
    nsec_t cutoff; /* the round leaves out what is older */
    uint64_t done; /* how many of the round's first requests are all done */
    /* Request n of the window is done if bit n % PUSH_STATE_WINDOW is set. */
    uint64_t done_ahead[PUSH_STATE_WINDOW / 64];

    nsec_t sent_until;               /* nothing older is waiting */
    uint64_t sent, refused, expired; /* samples, since the file was made */
    uint64_t failures;               /* attempts that had to be repeated */
} PushState;

/* Whether any request of the round is done. If none is, `end` and `cutoff` mean nothing. */
bool push_state_is_mid_round(const PushState *state);
void push_state_reset_round(PushState *state);
/* For a request from `done` up to, but not including, `done + PUSH_STATE_WINDOW`. */
bool push_state_is_done(const PushState *state, uint64_t request);
void push_state_set_done(PushState *state, uint64_t request);

/* Appends the path of a file for this store and destination, in the user's state folder, and makes
 * that folder. `tenant` may be NULL. */
int push_state_default_path(const char *store, const char *url, const char *tenant, Buffer *path,
                            Error *error);

/* Creates the file if need be and locks it. Returns the descriptor. */
int push_state_open(const char *path, const char *store, PushState *ret, Error *error);
int push_state_save(int fd, const PushState *state, Error *error);

/* For onlookers: takes no lock. -ENOENT if push has not run, -EXDEV if it follows another store. */
int push_state_read(const char *path, const char *store, PushState *ret, Error *error);
