/* The sink that keeps a rolling folder.
 *
 * - The catalogue has every file, and the journal being written is its last. Their sizes and the
 *   room promised to the one rewrite that may be running never exceed the cap.
 * - A rewrite builds a new file beside the old and renames it over that once it is synced. So a
 *   reader or a crash sees one or the other, and a file keeps its name for life.
 * - Syncs and rewrites run on threads that share only their own arguments. The caller's thread
 *   waits for a rewrite only when it would otherwise delete what could be thinned. */
#include <malloc.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/log.h"
#include "base/task.h"
#include "store/listing.h"
#include "store/retention.h"
#include "store/seal.h"
#include "store/segment.h"
#include "store/sink.h"

#define SYNC_INTERVAL (20 * NSEC_PER_SEC)
#define MAX_CATCH_UP (3 * NSEC_PER_SEC)

typedef struct Rewrite {
    int folder_fd;
    uint64_t number;
    SealOptions options;
    atomic_bool stop;
} Rewrite;

typedef struct Folder {
    Sink sink;
    char *path;
    int fd, journal_fd, syncing_fd;
    Catalog catalog;
    uint64_t highest_number;
    Task syncing, rewriting;
    Rewrite rewrite;
    nsec_t next_sync;
    uint64_t used_when_full; /* when the disk last ran out, or 0 */
} Folder;

static bool is_disk_full(int code) {
    return code == -ENOSPC || code == -EDQUOT;
}

static void describe_file(const Folder *folder, CatalogEntry *entry) {
    CLEANUP(closep)
    int fd = openat(folder->fd, store_file_name(entry->number).text, O_RDONLY | O_CLOEXEC);
    CLEANUP(segment_clear) Segment segment = {0};
    struct stat status;
    entry->header = (SegmentHeader){0};
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    entry->size = status.st_size;
    if (segment_open(fd, entry->size, 0, &segment) == 0)
        entry->header = segment.header;
}

static void remove_file(Folder *folder, CatalogEntry *entry) {
    StoreFileName name = store_file_name(entry->number);
    if (unlinkat(folder->fd, name.text, 0) < 0 && errno != ENOENT)
        log_warning_errno(negative_errno(), "cannot delete %s/%s: %m", folder->path, name.text);
    const CatalogEntry *end = folder->catalog.items + --folder->catalog.count;
    memmove(entry, entry + 1, (end - entry) * sizeof(*entry));
}

static int rewrite_file(void *argument) {
    const Rewrite *rewrite = argument;
    malloc_trim(0); /* what the journal's tables took would stay resident beside ours */
    StoreFileName name = store_file_name(rewrite->number);
    CLEANUP(closep) int input = openat(rewrite->folder_fd, name.text, O_RDONLY | O_CLOEXEC);
    if (input < 0)
        return negative_errno();
    CLEANUP(closep)
    int output = openat(rewrite->folder_fd, STORE_UNFINISHED_NAME,
                        O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, STORE_FILE_MODE);
    int r = output < 0 ? negative_errno() : seal_file(input, output, &rewrite->options);
    malloc_trim(0); /* or the heap would keep its peak */
    if (r == 0 && (fsync(output) < 0 || renameat(rewrite->folder_fd, STORE_UNFINISHED_NAME,
                                                 rewrite->folder_fd, name.text) < 0))
        r = negative_errno();
    if (r < 0)
        (void)unlinkat(rewrite->folder_fd, STORE_UNFINISHED_NAME, 0);
    return r;
}

static size_t closed_files(const Folder *folder) {
    return folder->catalog.count - (folder->journal_fd >= 0);
}

/* Returns the rewrite's result. */
static int await_rewrite(Folder *folder) {
    if (!folder->rewriting.is_started)
        return 0;
    int r = task_wait(&folder->rewriting);
    CatalogEntry *entry = folder->catalog.items;
    while (entry->number != folder->rewrite.number)
        entry++;

    if (r == 0)
        describe_file(folder, entry);
    if (r == -ENOENT || (r == 0 && entry->size == 0)) {
        remove_file(folder, entry);
    } else if (r < 0 && !is_disk_full(r) && r != -ECANCELED && r != -ENOMEM) {
        entry->is_stuck = true;
        log_warning_errno(r, "%s/%s stays as it is, since it cannot be %s: %s", folder->path,
                          store_file_name(entry->number).text,
                          folder->rewrite.options.thin ? "thinned" : "sealed",
                          r == -EBADMSG ? "it is damaged" : strerror(-r));
    }
    return r;
}

static uint64_t used(const Folder *folder) {
    return retention_used(&folder->catalog) +
           (folder->rewriting.is_started ? folder->rewrite.options.max_size : 0);
}

static bool remove_oldest(Folder *folder) {
    size_t count = folder->catalog.count;
    if (folder->rewriting.is_started && folder->rewrite.number == folder->catalog.items[0].number) {
        atomic_store(&folder->rewrite.stop, true);
        (void)await_rewrite(folder);
    }
    if (folder->catalog.count < count) /* the rewrite found it gone */
        return true;
    if (closed_files(folder) == 0)
        return false;
    remove_file(folder, folder->catalog.items);
    return true;
}

/* Whoever filled the disk may take every byte that is freed, so half the history stays anyway. */
static bool free_disk(Folder *folder) {
    uint64_t size = retention_used(&folder->catalog);
    folder->used_when_full = MAX(folder->used_when_full, size);
    return closed_files(folder) > 0 &&
           size - retention_charge(folder->catalog.items[0].size) >= folder->used_when_full / 2 &&
           remove_oldest(folder);
}

static CatalogEntry *next_to_seal(const Folder *folder) {
    for (size_t i = 0; i < closed_files(folder); i++) {
        CatalogEntry *entry = &folder->catalog.items[i];
        if (!entry->is_stuck && !(entry->header.flags & SEGMENT_SEALED))
            return entry;
    }
    return NULL;
}

/* Totals can make a small file grow. */
static uint64_t room_to_rewrite(const CatalogEntry *entry) {
    return retention_charge(entry->size + entry->size / 4 + KIB);
}

static void start_rewrite(Folder *folder, const CatalogEntry *entry) {
    Rewrite *rewrite = &folder->rewrite;
    rewrite->folder_fd = folder->fd;
    rewrite->number = entry->number;
    rewrite->options = (SealOptions){.thin = entry->header.flags & SEGMENT_SEALED,
                                     .max_size = room_to_rewrite(entry),
                                     .stop = &rewrite->stop};
    atomic_store(&rewrite->stop, false);
    task_start(&folder->rewriting, rewrite_file, rewrite);
}

/* Whether deleting all that is older would make room for its rewrite. */
static bool rewrite_can_fit(const Folder *folder, const CatalogEntry *entry) {
    uint64_t needed = room_to_rewrite(entry);
    for (; entry < folder->catalog.items + folder->catalog.count; entry++)
        needed += retention_charge(entry->size);
    return needed <= folder->sink.limits.max_size;
}

/* Starts the most urgent rewrite, deleting older files if it needs their room. */
static bool start_next_rewrite(Folder *folder, bool may_thin) {
    uint64_t max_size = folder->sink.limits.max_size;
    for (;;) {
        CatalogEntry *entry = may_thin ? retention_next_to_thin(&folder->catalog, max_size) : NULL;
        if (!entry || used(folder) + room_to_rewrite(entry) < max_size / 4 * 3)
            entry = next_to_seal(folder) ?: entry;
        if (!entry)
            return false;
        /* A cap that was lowered is broken already, and thinning is the kindest way back. */
        if (used(folder) + room_to_rewrite(entry) <= max_size || used(folder) > max_size) {
            start_rewrite(folder, entry);
            return true;
        }
        if (rewrite_can_fit(folder, entry))
            remove_file(folder, folder->catalog.items);
        else
            entry->is_stuck = true;
    }
}

static bool oldest_can_shrink(const Folder *folder) {
    const CatalogEntry *oldest = folder->catalog.items;
    return closed_files(folder) > 0 && !oldest->is_stuck &&
           !(oldest->header.flags & SEGMENT_THINNED);
}

/* Rewrites in the foreground while the store is nearly full of files that could shrink. */
static void catch_up(Folder *folder, uint64_t extra) {
    nsec_t deadline = clock_now(CLOCK_MONOTONIC) + MAX_CATCH_UP;
    while (used(folder) + extra > folder->sink.limits.max_size / 4 * 3 &&
           oldest_can_shrink(folder) && clock_now(CLOCK_MONOTONIC) < deadline) {
        if (!folder->rewriting.is_started && !start_next_rewrite(folder, true))
            return;
        /* An import can be huge, and take minutes. */
        if (folder->rewrite.options.max_size > 64 * MIB || is_disk_full(await_rewrite(folder)))
            return;
    }
}

static bool make_room(Folder *folder, uint64_t extra) {
    uint64_t max_size = folder->sink.limits.max_size;
    if (extra > max_size / 2)
        return false;
    catch_up(folder, extra);
    while (used(folder) + extra > max_size)
        if (!remove_oldest(folder))
            return false;
    return true;
}

static int start_journal(Folder *folder) {
    if (ARRAY_RESERVE(&folder->catalog, 1) < 0)
        return -ENOMEM;
    uint64_t number = folder->highest_number = store_next_number(folder->highest_number);
    folder->journal_fd =
        openat(folder->fd, store_file_name(number).text,
               O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, STORE_FILE_MODE);
    if (folder->journal_fd < 0)
        return negative_errno();
    folder->next_sync = 0;
    return ARRAY_PUSH(&folder->catalog, (CatalogEntry){.number = number});
}

static int write_batch(Folder *folder, const Buffer *batch) {
    int r = folder->journal_fd < 0 ? start_journal(folder) : 0;
    if (r < 0)
        return r;
    CatalogEntry *journal = &folder->catalog.items[folder->catalog.count - 1];
    r = file_write_all(folder->journal_fd, batch->bytes.items, batch->bytes.count);
    if (r == 0)
        journal->size += batch->bytes.count;
    else if (ftruncate(folder->journal_fd, (off_t)journal->size) < 0)
        return -EIO; /* nothing may follow the torn batch */
    return r;
}

static int folder_append(Sink *sink, const Buffer *batch, Error *error) {
    Folder *folder = (Folder *)sink;
    uint64_t size =
        folder->journal_fd >= 0 ? folder->catalog.items[folder->catalog.count - 1].size : 0;
    if (!make_room(folder, retention_charge(size + batch->bytes.count) - retention_charge(size)))
        return error_set(error, -ENOSPC, "%s of samples do not fit the store's cap of %s; raise it",
                         format_size(batch->bytes.count).text,
                         format_size(sink->limits.max_size).text);
    int r;
    do
        r = write_batch(folder, batch);
    while (is_disk_full(r) && free_disk(folder));
    return r < 0 ? error_set(error, r, "cannot write to the store %s: %m", folder->path) : 0;
}

static int sync_journal(void *argument) {
    Folder *folder = argument;
    int r = fdatasync(folder->syncing_fd) < 0 || fsync(folder->fd) < 0 ? negative_errno() : 0;
    closep(&folder->syncing_fd); /* or the journal's blocks would outlive its sealing */
    return r;
}

static void start_sync(Folder *folder) {
    if (folder->journal_fd < 0 || task_is_running(&folder->syncing))
        return;
    int r = task_wait(&folder->syncing);
    if (r < 0)
        log_warning_errno(r, "cannot sync the store %s: %m", folder->path);
    folder->next_sync = clock_now(CLOCK_MONOTONIC) + SYNC_INTERVAL;
    folder->syncing_fd = fcntl(folder->journal_fd, F_DUPFD_CLOEXEC, 3);
    task_start(&folder->syncing, sync_journal, folder);
}

static void folder_end_segment(Sink *sink) {
    Folder *folder = (Folder *)sink;
    if (folder->journal_fd < 0)
        return;
    CatalogEntry *journal = &folder->catalog.items[folder->catalog.count - 1];
    if (journal->size == 0) {
        remove_file(folder, journal);
    } else {
        start_sync(folder);
        describe_file(folder, journal);
    }
    closep(&folder->journal_fd);
}

static void expire(Folder *folder) {
    SegmentHeader boot = {0};
    segment_header_stamp(&boot);
    size_t count = retention_expired(&folder->catalog, folder->sink.limits.max_age,
                                     clock_now(CLOCK_REALTIME), &boot);
    if (count == 0)
        return;
    uint64_t newest = folder->catalog.items[count - 1].number;
    while (closed_files(folder) > 0 && folder->catalog.items[0].number <= newest)
        (void)remove_oldest(folder);
}

static bool disk_has_room(const Folder *folder) {
    struct statvfs status;
    return fstatvfs(folder->fd, &status) == 0 &&
           status.f_bavail * status.f_frsize > folder->used_when_full / 2;
}

static void folder_tend(Sink *sink) {
    Folder *folder = (Folder *)sink;
    if (clock_now(CLOCK_MONOTONIC) >= folder->next_sync)
        start_sync(folder);
    if (!task_is_running(&folder->rewriting) && is_disk_full(await_rewrite(folder))) {
        (void)free_disk(folder);
    } else if (folder->used_when_full > 0 && disk_has_room(folder)) {
        folder->used_when_full = 0;
    }
    expire(folder);
    (void)make_room(folder, 0);
    if (!folder->rewriting.is_started)
        (void)start_next_rewrite(folder, true);
}

/* A journal that cannot be sealed is still readable, and the next writer tries again. */
static int folder_finish(Sink *sink, Error *error) {
    Folder *folder = (Folder *)sink;
    if (folder->rewrite.options.thin)
        atomic_store(&folder->rewrite.stop, true);
    (void)await_rewrite(folder);
    while (start_next_rewrite(folder, false)) {
        int r = await_rewrite(folder);
        if (is_disk_full(r) || r == -ENOMEM)
            break;
    }
    (void)make_room(folder, 0);
    int r = task_wait(&folder->syncing);
    if (r == 0 && fsync(folder->fd) < 0)
        r = negative_errno();
    return r < 0 ? error_set(error, r, "cannot sync the store %s: %m", folder->path) : 0;
}

static void folder_free(Sink *sink) {
    Folder *folder = (Folder *)sink;
    atomic_store(&folder->rewrite.stop, true);
    (void)task_wait(&folder->rewriting);
    (void)task_wait(&folder->syncing);
    closep(&folder->journal_fd);
    closep(&folder->fd);
    array_clear(&folder->catalog);
    free(folder->path);
    free(folder);
}

static int load_catalog(Folder *folder) {
    CLEANUP(array_clear) StoreFiles files = {0};
    struct statvfs status;
    if (fstatvfs(folder->fd, &status) < 0)
        return negative_errno();
    /* Some filesystems have no size. */
    folder->sink.filesystem_size = status.f_blocks * status.f_frsize ?: UINT64_MAX;

    SegmentHeader boot = {0};
    segment_header_stamp(&boot);
    int r = store_list(folder->fd, &files);
    for (size_t i = 0; r == 0 && i < files.count; i++) {
        CatalogEntry entry = {.number = files.items[i].number, .size = files.items[i].size};
        describe_file(folder, &entry);
        folder->highest_number = entry.number;
        if (entry.header.max_size > 0) /* an import has no cap */
            folder->sink.follows_reboot =
                memcmp(entry.header.boot_id, boot.boot_id, sizeof(boot.boot_id)) != 0;
        r = ARRAY_PUSH(&folder->catalog, entry);
    }
    return r;
}

static int folder_load(Folder *folder, const char *path, const StoreLimits *limits, Error *error) {
    folder->path = strdup(path);
    if (!folder->path)
        return error_out_of_memory(error);
    folder->fd = store_lock_folder(path, error);
    if (folder->fd < 0)
        return folder->fd;
    int r = load_catalog(folder);
    if (r < 0)
        return error_set(error, r, "cannot read the store %s: %m", path);
    return sink_set_limits(&folder->sink, limits, error);
}

int sink_open_folder(const char *path, const StoreLimits *limits, Sink **ret, Error *error) {
    Folder *folder = malloc(sizeof(*folder));
    if (!folder)
        return error_out_of_memory(error);
    *folder = (Folder){
        .sink = {folder_append, folder_end_segment, folder_tend, folder_finish, folder_free},
        .fd = -1,
        .journal_fd = -1,
        .syncing_fd = -1,
    };
    int r = folder_load(folder, path, limits, error);
    if (r < 0)
        folder_free(&folder->sink);
    else
        *ret = &folder->sink;
    return r;
}
