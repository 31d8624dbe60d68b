/* The sink that keeps a rolling folder: folder.c writes it, folder_room.c keeps it within its
 * limits, folder_sums.c plans its sums, and folder_rewrite.c runs the rewrites that those two ask
 * for. Only they include this.
 *
 * - The catalogue has every file, and the journal being written is its last. Their sizes and the
 *   room promised to the one rewrite that may be running stay within the cap.
 * - The exception is while the store is *shrinking*: it would have to delete what thinning could
 *   keep, as after its cap was lowered. It then deletes nothing for size and thins file after file,
 *   until it has room to go on or all is thinned. A ceiling bounds its growth meanwhile.
 * - A rewrite builds a new file beside the old and renames it over that once it is synced. So a
 *   reader or a crash sees one or the other, and a file keeps its name for life.
 * - Making a sum is a rewrite too, and the least urgent. Sums count against the cap, and each goes
 *   before any of its files is thinned or deleted, so that nothing outlives its file.
 * - Syncs, rewrites and checks run on threads that share only their own arguments. The caller's
 *   thread waits a few seconds for rewrites when it writes faster than they work, and for the
 *   current segment of a rewrite whose file must go. */
#pragma once

#include "store/listing.h"
#include "store/retention.h"
#include "store/scrubber.h"
#include "store/seal.h"
#include "store/sink.h"

typedef struct Rewrite {
    int folder_fd;
    uint64_t number; /* of the file, unless it makes a sum */
    SumFile sum;     /* of level 0 if it makes none */
    SumFiles inputs;
    size_t failed_input;
    SealOptions options;
    bool is_backlog;
    atomic_bool stop;
} Rewrite;

typedef struct Folder {
    Sink sink;
    char *path;
    int fd, journal_fd, syncing_fd;
    Catalog catalog;
    SumFiles sums;
    bool may_lack_sums;
    uint64_t highest_number;
    nsec_t changed_at; /* the folder's mtime when it was last listed */
    bool lists_again;
    Task syncing, rewriting;
    Rewrite rewrite;
    Scrubber scrubber;
    nsec_t next_sync;
    StoreLimits known_limits; /* those whose cost has been logged */
    bool is_shrinking;
    uint64_t ceiling;        /* while it is shrinking */
    uint64_t used_when_full; /* when the disk last ran out, or 0 */
} Folder;

static inline size_t folder_closed_files(const Folder *folder) {
    return folder->catalog.count - (folder->journal_fd >= 0);
}

/* Deletes the file and its entry. */
void folder_delete_file(Folder *folder, CatalogEntry *entry);
/* Returns whether the journal may grow by `extra`. */
bool folder_make_room(Folder *folder, uint64_t extra);
/* On a full disk. Returns whether it deleted anything. */
bool folder_free_disk(Folder *folder);
/* Does what the limits call for by now, and waits for no rewrite. */
void folder_apply_limits(Folder *folder);
/* At the end: seals all, and thins for a few seconds more if the store is shrinking. */
void folder_settle(Folder *folder);

/* Starts what the caller has described in `rewrite`. None may be under way. */
void folder_start_rewrite(Folder *folder);
/* Returns the rewrite's result, or 0 if there is none. It removes the entry of a journal that held
 * no whole batch. */
int folder_await_rewrite(Folder *folder);
/* Stops the rewrite, if there is one, and waits for it. */
void folder_cancel_rewrite(Folder *folder);

/* Lists the sums, and deletes those that no longer hold. */
int folder_load_sums(Folder *folder);
/* Only lists them, as someone may have deleted one. */
void folder_list_sums(Folder *folder);
uint64_t folder_size_of_sums(const Folder *folder);
/* Deletes the sums, from that level up, that stand for any of those files. */
void folder_delete_sums_of(Folder *folder, uint64_t first, uint64_t last, unsigned lowest_level);
/* Returns whether a sum is due, and then has its inputs. */
bool folder_plan_sum(Folder *folder, SumFiles *inputs);
/* After the rewrite that was to make one. */
void folder_note_sum(Folder *folder, const Rewrite *rewrite, int result);
