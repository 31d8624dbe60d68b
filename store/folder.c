/* Writes a folder's journals, and follows what others do to the folder. store/folder_parts.h has
 * the rules. */
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "store/folder_parts.h"

#define SYNC_INTERVAL (20 * NSEC_PER_SEC)

static int start_journal(Folder *folder) {
    if (ARRAY_RESERVE(&folder->catalog, 1) < 0)
        return -ENOMEM;
    uint64_t number = folder->highest_number = store_next_number(folder->highest_number);
    folder->journal_fd = openat(folder->fd, store_file_name(number).text,
                                O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, STORE_FILE_MODE);
    if (folder->journal_fd < 0)
        return negative_errno();
    folder->next_sync = 0;
    return ARRAY_PUSH(&folder->catalog, (CatalogEntry){.number = number});
}

static int write_batch(Folder *folder, const Buffer *batch, uint64_t samples) {
    int r = folder->journal_fd < 0 ? start_journal(folder) : 0;
    if (r < 0)
        return r;
    CatalogEntry *journal = &folder->catalog.items[folder->catalog.count - 1];
    r = file_write_all(folder->journal_fd, batch->bytes.items, batch->bytes.count);
    if (r < 0) /* nothing may follow the torn batch */
        return ftruncate(folder->journal_fd, (off_t)journal->size) < 0 ? -EIO : r;
    journal->size += batch->bytes.count;
    journal->recorded += samples;
    return 0;
}

static int folder_append(Sink *sink, const Buffer *batch, BatchCounts counts, Error *error) {
    Folder *folder = (Folder *)sink;
    uint64_t size =
        folder->journal_fd >= 0 ? folder->catalog.items[folder->catalog.count - 1].size : 0;
    if (!folder_make_room(folder,
                          retention_charge(size + batch->bytes.count) - retention_charge(size)))
        return error_set(error, -ENOSPC, "%s of samples do not fit the store's cap of %s; raise it",
                         format_size(batch->bytes.count).text,
                         format_size(sink->limits.max_size).text);
    int r;
    do
        r = write_batch(folder, batch, counts.samples);
    while (is_disk_full(r) && folder_free_disk(folder));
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
        folder_delete_file(folder, journal);
    } else {
        start_sync(folder);
        catalog_entry_read(journal, folder->journal_fd);
    }
    closep(&folder->journal_fd);
}

static void scrub(Folder *folder) {
    Catalog closed = {folder->catalog.items, folder_closed_files(folder)};
    scrubber_tend(&folder->scrubber, folder->fd, folder->path, &closed, folder->sink.logbook);
}

static void folder_tend(Sink *sink) {
    Folder *folder = (Folder *)sink;
    if (clock_now(CLOCK_MONOTONIC) >= folder->next_sync)
        start_sync(folder);
    folder_apply_limits(folder);
    scrub(folder);
}

static int folder_finish(Sink *sink, Error *error) {
    Folder *folder = (Folder *)sink;
    folder_settle(folder);
    int r = task_wait(&folder->syncing);
    if (r == 0 && folder->fd >= 0 && fsync(folder->fd) < 0)
        r = negative_errno();
    return r < 0 ? error_set(error, r, "cannot sync the store %s: %m", folder->path) : 0;
}

static int folder_open(Folder *folder, Error *error) {
    CLEANUP(closep) int fd = store_lock_folder(folder->path, error);
    if (fd < 0)
        return fd;
    Sink *sink = &folder->sink;
    int r = store_filesystem_size(fd, &sink->filesystem_size) ?: catalog_load(fd, &folder->catalog);
    if (r < 0) {
        array_clear(&folder->catalog);
        return error_set(error, r, "cannot read the store %s: %m", folder->path);
    }
    folder->fd = TAKE_FD(fd);

    SegmentHeader boot = {0};
    segment_header_stamp(&boot);
    ARRAY_FOREACH(entry, &folder->catalog) {
        /* Only the last can be a journal that a crash left empty. Damage stays in sight. */
        entry->is_stuck =
            entry->size == 0 && entry + 1 < folder->catalog.items + folder->catalog.count;
        folder->highest_number = MAX(folder->highest_number, entry->number);
        if (entry->header.max_size > 0) /* an import has no cap */
            sink->follows_reboot =
                memcmp(entry->header.boot_id, boot.boot_id, sizeof(boot.boot_id)) != 0;
    }
    sink->limits = store_limits_resolve(&sink->wanted, sink->filesystem_size);
    scrubber_resume(&folder->scrubber, folder->fd);
    (void)folder_load_sums(folder); /* the next check lists them again */
    return 0;
}

static void folder_close(Folder *folder) {
    atomic_store(&folder->rewrite.stop, true);
    (void)task_wait(&folder->rewriting);
    (void)task_wait(&folder->syncing);
    scrubber_clear(&folder->scrubber, folder->sink.logbook);
    closep(&folder->journal_fd);
    closep(&folder->fd);
    array_clear(&folder->catalog);
    array_clear(&folder->sums);
    array_clear(&folder->rewrite.inputs);
    folder->known_limits = (StoreLimits){0};
    folder->used_when_full = 0;
    folder->is_shrinking = false;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether `path` no longer leads to the open file. A failure to look proves nothing. */
static bool is_displaced(const struct stat *open_file, int dir_fd, const char *path) {
    struct stat named;
    if (fstatat(dir_fd, path, &named, 0) < 0)
        return errno == ENOENT || errno == ENOTDIR;
    return open_file->st_nlink == 0 || !is_same_file(open_file, &named);
}

/* Looks by the folder's path, which may lead to a copy by now. Returns the size or an errno. */
static off_t size_by_path(const Folder *folder, const CatalogEntry *entry) {
    CLEANUP(buffer_clear) Buffer path = {0};
    buffer_printf(&path, "%s/%s", folder->path, store_file_name(entry->number).text);
    const char *text = buffer_text(&path);
    struct stat status;
    return !text ? -ENOMEM : stat(text, &status) < 0 ? negative_errno() : status.st_size;
}

static bool is_gone(const Folder *folder, const CatalogEntry *entry) {
    off_t size = size_by_path(folder, entry);
    return size == -ENOENT || size == -ENOTDIR;
}

static void count_changed(Folder *folder, const CatalogEntry *journal) {
    log_error("something else changed %s/%s while it was being written; samples may be missing",
              folder->path, store_file_name(journal->number).text);
    (void)logbook_tally(folder->sink.logbook, "missed.changed_files", 1);
}

/* Drops the entries whose files are gone, and logs and counts them. That `files` lacks one is no
 * proof, as a listing can miss a file that a rewrite replaces meanwhile. */
static void count_removed(Folder *folder, const StoreFiles *files) {
    Extent extent = {0};
    uint64_t recorded = 0;
    size_t kept = 0, next = 0;
    ARRAY_FOREACH(entry, &folder->catalog) {
        while (next < files->count && files->items[next].number < entry->number)
            next++;
        if ((next < files->count && files->items[next].number == entry->number) ||
            !is_gone(folder, entry)) {
            folder->catalog.items[kept++] = *entry;
        } else {
            extent_add(&extent, entry);
            recorded += entry->recorded;
            folder_delete_sums_of(folder, entry->number, entry->number, 0);
        }
    }
    folder->catalog.count = kept;
    if (extent.files == 0)
        return;
    log_error("something else removed history from %s: %s", folder->path,
              extent_format(&extent).text);
    logbook_lose_written(folder->sink.logbook, TALLY_LOST_TO_REMOVAL, recorded);
    (void)logbook_tally(folder->sink.logbook, "missed.removed_files", extent.files);
}

/* Returns whether the journal was removed, replaced or cut. It then has ended. */
static bool check_journal(Folder *folder) {
    struct stat status;
    if (folder->journal_fd < 0 || fstat(folder->journal_fd, &status) < 0)
        return false;
    CatalogEntry *journal = &folder->catalog.items[folder->catalog.count - 1];
    StoreFileName name = store_file_name(journal->number);
    if ((uint64_t)status.st_size == journal->size && !is_displaced(&status, folder->fd, name.text))
        return false;
    if (faccessat(folder->fd, name.text, F_OK, 0) == 0)
        count_changed(folder, journal);
    catalog_entry_read(journal, folder->journal_fd);
    closep(&folder->journal_fd);
    folder->lists_again = true;
    return true;
}

/* Lists the folder after it has changed, and once more, as a change in the same tick of the
 * filesystem's clock leaves the same time. */
static void check_files(Folder *folder, const struct stat *status) {
    bool has_changed = timespec_nsec(status->st_mtim) != folder->changed_at;
    CLEANUP(array_clear) StoreFiles files = {0};
    if ((!has_changed && !folder->lists_again) || store_list(folder->fd, &files) < 0)
        return;
    folder->changed_at = timespec_nsec(status->st_mtim);
    folder->lists_again = has_changed;
    /* A journal that went only now is for the next check, which ends it first. */
    if (folder->journal_fd >= 0 &&
        ARRAY_PUSH(&files, (StoreFile){folder->catalog.items[folder->catalog.count - 1].number}) <
            0)
        return;
    folder_list_sums(folder);
    count_removed(folder, &files);
}

static int reopen(Folder *folder, Error *error) {
    if (folder->journal_fd >= 0) {
        CatalogEntry *journal = &folder->catalog.items[folder->catalog.count - 1];
        off_t copied = size_by_path(folder, journal);
        if (copied >= 0 && (uint64_t)copied != journal->size)
            count_changed(folder, journal);
        catalog_entry_read(journal, folder->journal_fd);
    }
    count_removed(folder, &(StoreFiles){0});
    folder_close(folder);
    Error cause;
    if (folder_open(folder, &cause) < 0)
        return error_set(error, STORE_GONE, "the store was removed or replaced, and %s",
                         cause.message);
    log_error("the store %s was removed or replaced; recording goes on in a new one", folder->path);
    return 1;
}

static int folder_check(Sink *sink, Error *error) {
    Folder *folder = (Folder *)sink;
    struct stat status;
    if (folder->fd < 0)
        return reopen(folder, error);
    if (fstat(folder->fd, &status) < 0) /* NFS says so of a folder that another host removed */
        return errno == ESTALE ? reopen(folder, error) : 0;
    if (is_displaced(&status, AT_FDCWD, folder->path))
        return reopen(folder, error);
    bool has_ended = check_journal(folder);
    check_files(folder, &status);
    scrub(folder); /* so that this batch has its findings */
    return has_ended;
}

static void folder_free(Sink *sink) {
    Folder *folder = (Folder *)sink;
    folder_close(folder);
    free(folder->path);
    free(folder);
}

int sink_open_folder(const char *path, const StoreLimits *limits, Sink **ret, Error *error) {
    Folder *folder = malloc(sizeof(*folder));
    if (!folder)
        return error_out_of_memory(error);
    *folder = (Folder){
        .sink = {folder_append, folder_end_segment, folder_tend, folder_finish, folder_free,
                 folder_check},
        .path = strdup(path),
        .fd = -1,
        .journal_fd = -1,
        .syncing_fd = -1,
    };
    int r = !folder->path ? error_out_of_memory(error)
                          : sink_set_limits(&folder->sink, limits, error) ?: folder_open(folder, error);
    if (r < 0)
        folder_free(&folder->sink);
    else
        *ret = &folder->sink;
    return r;
}
