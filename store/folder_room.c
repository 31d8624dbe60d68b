/* Decides which of a folder's files to seal, thin or delete, and when.
 * store/folder_parts.h has the rules. */
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/log.h"
#include "store/folder_parts.h"
#include "store/forecast.h"

#define MAX_CATCH_UP (3 * NSEC_PER_SEC)
/* No more than one part in this many of the cap is deleted to make a sum. */
#define MAX_SUM_SHARE 32

void folder_delete_file(Folder *folder, CatalogEntry *entry) {
    StoreFileName name = store_file_name(entry->number);
    folder_delete_sums_of(folder, entry->number, entry->number, 0);
    if (unlinkat(folder->fd, name.text, 0) < 0 && errno != ENOENT)
        log_warning_errno(negative_errno(), "cannot delete %s/%s: %m", folder->path, name.text);
    catalog_remove(&folder->catalog, entry);
}

/* What counts against allowed(). */
static uint64_t used(const Folder *folder) {
    bool counts_draft = folder->rewriting.is_started && !folder->is_shrinking;
    return retention_used(&folder->catalog) + folder_size_of_sums(folder) +
           (counts_draft ? folder->rewrite.options.max_size : 0);
}

static uint64_t allowed(const Folder *folder) {
    return folder->is_shrinking ? folder->ceiling : folder->sink.limits.max_size;
}

static void start_shrinking(Folder *folder) {
    uint64_t size = MAX(retention_used(&folder->catalog) + folder_size_of_sums(folder),
                        folder->sink.limits.max_size);
    folder->ceiling = size + size / 2;
    folder->is_shrinking = true;
}

/* Deleted files, which are logged together. */
typedef struct Deletion {
    Extent extent;
    bool is_notable; /* it is not the steady turnover that the limits ask for */
} Deletion;

static void log_deletion(const Folder *folder, const Deletion *deletion, const char *cause,
                         const char *limit) {
    if (deletion->extent.files > 0)
        log_message(deletion->is_notable ? LOG_WARNING : LOG_DEBUG, 0,
                    "deleted history from %s %s%s: %s", folder->path, cause, limit,
                    extent_format(&deletion->extent).text);
}

static void delete_history(Folder *folder, uint64_t number, Deletion *deletion) {
    const Rewrite *rewrite = &folder->rewrite;
    if (folder->rewriting.is_started &&
        (rewrite->sum.level > 0 ? rewrite->sum.first <= number && number <= rewrite->sum.last
                                : rewrite->number == number))
        folder_cancel_rewrite(folder);
    CatalogEntry *entry = catalog_find(&folder->catalog, number);
    if (!entry)
        return;
    extent_add(&deletion->extent, entry);
    folder_delete_file(folder, entry);
}

static bool can_shrink(const CatalogEntry *entry) {
    return !entry->is_stuck && !(entry->header.flags & SEGMENT_THINNED);
}

/* Whether deleting the oldest files would make room for `extra`, and spare all that can shrink. */
static bool can_delete_for(const Folder *folder, uint64_t extra) {
    uint64_t needed = used(folder) + extra;
    for (size_t i = 0; needed > allowed(folder); i++) {
        if (i == folder_closed_files(folder) || can_shrink(&folder->catalog.items[i]))
            return false;
        needed -= retention_charge(folder->catalog.items[i].size);
    }
    return true;
}

/* The oldest file, unless one exceeds the cap by itself: that would take all older ones along. */
static const CatalogEntry *next_to_delete(const Folder *folder) {
    for (size_t i = 0; i < folder_closed_files(folder); i++) {
        const CatalogEntry *entry = &folder->catalog.items[i];
        if (!can_shrink(entry) && retention_charge(entry->size) > folder->sink.limits.max_size)
            return entry;
    }
    return folder->catalog.items;
}

/* Returns whether `extra` fits now. */
static bool delete_for(Folder *folder, uint64_t extra) {
    uint64_t max_size = folder->sink.limits.max_size;
    Deletion deletion = {0};
    while (used(folder) + extra > allowed(folder) && folder_closed_files(folder) > 0) {
        const CatalogEntry *entry = next_to_delete(folder);
        deletion.is_notable |= retention_cap_is_new(entry, max_size) || can_shrink(entry);
        delete_history(folder, entry->number, &deletion);
    }
    log_deletion(folder, &deletion,
                 folder->is_shrinking ? "as thinning cannot keep up with a max-size of "
                                      : "to keep a max-size of ",
                 format_size(max_size).text);
    return used(folder) + extra <= allowed(folder);
}

/* Whoever filled the disk may take every byte that is freed, so half the history stays anyway,
 * unless that is more than the cap. */
bool folder_free_disk(Folder *folder) {
    uint64_t size = retention_used(&folder->catalog);
    folder->used_when_full = MAX(folder->used_when_full, size);
    if (folder->sums.count > 0) {
        folder_delete_sums_of(folder, 0, UINT64_MAX, 0);
        return true;
    }
    if (folder_closed_files(folder) == 0 ||
        (size <= folder->sink.limits.max_size &&
         size - retention_charge(folder->catalog.items[0].size) < folder->used_when_full / 2))
        return false;
    Deletion deletion = {.is_notable = true};
    delete_history(folder, folder->catalog.items[0].number, &deletion);
    log_deletion(folder, &deletion, "as the disk is full", "");
    return true;
}

static bool needs_sealing(const CatalogEntry *entry) {
    return !entry->is_stuck && !(entry->header.flags & SEGMENT_SEALED);
}

static CatalogEntry *next_to_seal(const Folder *folder) {
    for (size_t i = 0; i < folder_closed_files(folder); i++)
        if (needs_sealing(&folder->catalog.items[i]))
            return &folder->catalog.items[i];
    return NULL;
}

/* The bytes that wait to be sealed or thinned. */
static uint64_t backlog(const Folder *folder) {
    uint64_t size =
        retention_excess(&folder->catalog, retention_room_in_full(folder->sink.limits.max_size));
    for (size_t i = 0; i < folder_closed_files(folder); i++)
        if (needs_sealing(&folder->catalog.items[i]))
            size += retention_charge(folder->catalog.items[i].size);
    return size;
}

/* Totals can make a small file grow. */
static uint64_t room_to_rewrite(const CatalogEntry *entry) {
    return retention_charge(entry->size + entry->size / 4 + KIB);
}

static void seal_or_thin(Folder *folder, const CatalogEntry *entry) {
    Rewrite *rewrite = &folder->rewrite;
    rewrite->number = entry->number;
    rewrite->sum = (SumFile){0};
    folder_delete_sums_of(folder, entry->number, entry->number, 0);
    rewrite->is_backlog = folder->is_shrinking;
    rewrite->options = (SealOptions){.thin = entry->header.flags & SEGMENT_SEALED,
                                     .max_size = room_to_rewrite(entry)};
    folder_start_rewrite(folder);
}

/* A full store deletes its oldest files for a sum's room, but never shrinks for it. */
static void start_sum(Folder *folder) {
    Rewrite *rewrite = &folder->rewrite;
    if (!folder_plan_sum(folder, &rewrite->inputs))
        return;
    uint64_t size = 0;
    ARRAY_FOREACH(input, &rewrite->inputs)
        size += input->size;
    /* Only the names of the functions keep it from being much smaller still. */
    uint64_t room = retention_charge(size / 2 + MIN(size / 2, MIB) + KIB * rewrite->inputs.count);
    rewrite->sum.level = rewrite->inputs.items->level + 1;
    rewrite->failed_input = 0;
    if (used(folder) + room > allowed(folder) && room > allowed(folder) / MAX_SUM_SHARE) {
        folder_note_sum(folder, rewrite, -EFBIG);
        return;
    }
    if (used(folder) + room > allowed(folder) &&
        (!can_delete_for(folder, room) || !delete_for(folder, room) ||
         !catalog_find(&folder->catalog, rewrite->inputs.items->first)))
        return;
    const SumFile *first = rewrite->inputs.items, *last = first + rewrite->inputs.count - 1;
    rewrite->sum = (SumFile){first->first, last->last, .level = first->level + 1};
    rewrite->is_backlog = true;
    rewrite->options = (SealOptions){.max_size = room};
    folder_start_rewrite(folder);
}

/* A store that is shrinking thins even its newest files, until a journal and its sealing fit. */
static CatalogEntry *most_urgent(const Folder *folder) {
    uint64_t max_size = folder->sink.limits.max_size;
    CatalogEntry *entry =
        retention_next_to_thin(&folder->catalog, retention_room_in_full(max_size));
    if (!entry || used(folder) + room_to_rewrite(entry) < max_size / 4 * 3)
        entry = next_to_seal(folder) ?: entry;
    if (!entry && folder->is_shrinking && used(folder) > max_size - max_size / 8)
        entry = retention_next_to_thin(&folder->catalog, 0);
    return entry;
}

/* Deletes older files if the rewrite needs their room, as it does in a store that is full. */
static void make_room_and_rewrite(Folder *folder, const CatalogEntry *entry) {
    uint64_t max_size = folder->sink.limits.max_size;
    uint64_t room = room_to_rewrite(entry), number = entry->number;
    if (!folder->is_shrinking && used(folder) + room > max_size) {
        /* An import can be huge, and would displace much that fits again once it is thinned. */
        bool is_outsize = room > max_size / 8 && retention_cap_is_new(entry, max_size);
        if (!is_outsize && can_delete_for(folder, room))
            (void)delete_for(folder, room);
        else
            start_shrinking(folder);
    }
    seal_or_thin(folder, catalog_find(&folder->catalog, number));
}

/* One from under a higher cap. The next flush ends it, and then it can shrink too. */
static bool has_outsize_journal(const Folder *folder) {
    return folder->journal_fd >= 0 &&
           folder->catalog.items[folder->catalog.count - 1].size > folder->sink.limits.max_size / 8;
}

/* No rewrite may be started. With nothing left to rewrite, shrinking ends, and the cap holds. */
static bool start_next_rewrite(Folder *folder) {
    const CatalogEntry *entry = most_urgent(folder);
    if (entry) {
        make_room_and_rewrite(folder, entry);
    } else if (folder->is_shrinking && !has_outsize_journal(folder)) {
        folder->is_shrinking = false;
        if (can_delete_for(folder, 0))
            (void)delete_for(folder, 0);
    }
    return entry != NULL;
}

static bool lacks_resources(int code) {
    return is_disk_full(code) || code == -ENOMEM;
}

static bool writes_outrun_rewrites(const Folder *folder, uint64_t extra) {
    if (used(folder) + extra <= allowed(folder) / 4 * 3 || folder_closed_files(folder) == 0)
        return false;
    return can_shrink(folder->catalog.items) || backlog(folder) > folder->sink.limits.max_size / 8;
}

/* Lets the rewrites catch up in a store that is nearly full, rather than delete for their lag. */
static void catch_up(Folder *folder, uint64_t extra) {
    nsec_t deadline = clock_now(CLOCK_MONOTONIC) + MAX_CATCH_UP;
    while (writes_outrun_rewrites(folder, extra)) {
        if (!folder->rewriting.is_started && !start_next_rewrite(folder))
            return;
        if (clock_now(CLOCK_MONOTONIC) >= deadline ||
            !task_wait_until(&folder->rewriting, deadline)) {
            if (!folder->is_shrinking)
                start_shrinking(folder);
            return;
        }
        if (lacks_resources(folder_await_rewrite(folder)))
            return;
    }
}

static void expire(Folder *folder) {
    const StoreLimits *limits = &folder->sink.limits;
    retention_mark_expired_now(&folder->catalog, limits);
    Deletion deletion = {0};
    for (size_t i = 0; i < folder_closed_files(folder);) {
        const CatalogEntry *entry = &folder->catalog.items[i];
        if (entry->has_expired) {
            deletion.is_notable |= retention_age_is_new(entry, limits->max_age);
            delete_history(folder, entry->number, &deletion);
        } else {
            i++;
        }
    }
    log_deletion(folder, &deletion, "to keep a max-age of ",
                 format_span_in_words(limits->max_age).text);
}

/* At the start, and after a change. */
static void meet_new_limits(Folder *folder) {
    const StoreLimits *limits = &folder->sink.limits;
    if (store_limits_equal(limits, &folder->known_limits))
        return;
    uint64_t old_cap = folder->known_limits.max_size ?: forecast_old_cap(&folder->catalog);
    folder->known_limits = *limits;
    forecast_log(&folder->catalog, folder->path, limits, old_cap);
    expire(folder);
    if (folder->is_shrinking || limits->max_size < old_cap ||
        retention_used(&folder->catalog) > limits->max_size ||
        backlog(folder) > limits->max_size / 4)
        start_shrinking(folder);
}

bool folder_make_room(Folder *folder, uint64_t extra) {
    if (extra > folder->sink.limits.max_size / 2)
        return false;
    meet_new_limits(folder);
    catch_up(folder, extra);
    if (!folder->is_shrinking && !can_delete_for(folder, extra))
        start_shrinking(folder);
    return delete_for(folder, extra);
}

static bool disk_has_room(const Folder *folder) {
    struct statvfs status;
    return fstatvfs(folder->fd, &status) == 0 &&
           status.f_bavail * status.f_frsize > folder->used_when_full / 2;
}

void folder_apply_limits(Folder *folder) {
    int r = task_is_running(&folder->rewriting) ? 0 : folder_await_rewrite(folder);
    meet_new_limits(folder);
    bool has_freed = is_disk_full(r) && folder_free_disk(folder);
    if (!is_disk_full(r) && folder->used_when_full > 0 && disk_has_room(folder))
        folder->used_when_full = 0;
    expire(folder);
    /* What failed for lack of room is tried again after the next flush. */
    if (!folder->rewriting.is_started && (has_freed || !lacks_resources(r)) &&
        !start_next_rewrite(folder) && !folder->is_shrinking && folder->used_when_full == 0)
        start_sum(folder);
    folder->sink.has_backlog =
        folder->rewriting.is_started && (folder->is_shrinking || folder->rewrite.sum.level > 0);
}

/* A journal that cannot be sealed is still readable, and the next writer tries again. */
void folder_settle(Folder *folder) {
    nsec_t deadline = clock_now(CLOCK_MONOTONIC) + MAX_CATCH_UP;
    meet_new_limits(folder);
    while (folder->is_shrinking && clock_now(CLOCK_MONOTONIC) < deadline &&
           task_wait_until(&folder->rewriting, deadline) &&
           !lacks_resources(folder_await_rewrite(folder)))
        (void)start_next_rewrite(folder);

    if (folder->rewrite.options.thin || folder->rewrite.sum.level > 0)
        folder_cancel_rewrite(folder);
    (void)folder_await_rewrite(folder);
    for (const CatalogEntry *entry; (entry = next_to_seal(folder));) {
        make_room_and_rewrite(folder, entry);
        if (lacks_resources(folder_await_rewrite(folder)))
            break;
    }
    uint64_t size = retention_used(&folder->catalog);
    if (size > folder->sink.limits.max_size)
        log_info("%s still takes %s; the next start goes on thinning it", folder->path,
                 format_size(size).text);
}
