/* Decides which sums a folder is to have. store/folder_parts.h has the rules. */
#include "base/file.h"
#include "base/log.h"
#include "store/folder_parts.h"
#include "store/sum.h"

/* So many files make a sum even if they have few samples. */
#define MAX_FILES_PER_SUM 64

static size_t index_of_file(const Folder *folder, uint64_t number) {
    const Catalog *catalog = &folder->catalog;
    return COUNT_LEADING(i, catalog->count, catalog->items[i].number < number);
}

static void delete_sum(Folder *folder, const SumFile *sum) {
    StoreFileName name = sum_file_name(sum);
    if (unlinkat(folder->fd, name.text, 0) < 0 && errno != ENOENT)
        log_warning_errno(negative_errno(), "cannot delete %s/%s: %m", folder->path, name.text);
    folder->may_lack_sums = true;
}

void folder_delete_sums_of(Folder *folder, uint64_t first, uint64_t last, unsigned lowest_level) {
    size_t kept = 0;
    ARRAY_FOREACH(sum, &folder->sums)
        if (sum->first <= last && sum->last >= first && sum->level >= lowest_level)
            delete_sum(folder, sum);
        else
            folder->sums.items[kept++] = *sum;
    folder->sums.count = kept;
}

/* What cannot be told for lack of memory or descriptors is taken to hold. Readers check anyway. */
static bool still_holds(const Folder *folder, const SumFile *file, const StoreFiles *files) {
    CLEANUP(sum_clear) Sum sum = SUM_EMPTY;
    int r = sum_open(folder->fd, file, &sum);
    if (r < 0)
        return r != -EBADMSG && r != -EPROTONOSUPPORT;
    size_t first = COUNT_LEADING(i, files->count, files->items[i].number < file->first);
    return first < files->count &&
           sum_count_files(&sum, files->items + first, files->count - first) > 0;
}

int folder_load_sums(Folder *folder) {
    CLEANUP(array_clear) StoreFiles files = {0};
    folder->sums.count = 0;
    int r = store_list_range(folder->fd, (FileRange){0}, &files, &folder->sums);
    size_t kept = 0;
    ARRAY_FOREACH(sum, &folder->sums)
        if (r < 0 || still_holds(folder, sum, &files))
            folder->sums.items[kept++] = *sum;
        else
            delete_sum(folder, sum);
    folder->sums.count = kept;
    folder->may_lack_sums = true;
    return r;
}

void folder_list_sums(Folder *folder) {
    size_t known = folder->sums.count;
    folder->sums.count = 0;
    (void)store_list_range(folder->fd, (FileRange){0}, NULL, &folder->sums);
    folder->may_lack_sums |= folder->sums.count != known;
}

uint64_t folder_size_of_sums(const Folder *folder) {
    uint64_t size = 0;
    ARRAY_FOREACH(sum, &folder->sums)
        size += retention_charge(sum->size);
    return size;
}

static const SumFile *find_sum(const Folder *folder, uint64_t first, unsigned level) {
    const SumFiles *sums = &folder->sums;
    for (size_t at = COUNT_LEADING(i, sums->count, sums->items[i].first < first);
         at < sums->count && sums->items[at].first == first; at++)
        if (sums->items[at].level == level)
            return &sums->items[at];
    return NULL;
}

/* The input for a sum of `level` that starts at the file. Returns whether there is one. */
static bool find_input(const Folder *folder, const CatalogEntry *entry, unsigned level,
                       SumFile *ret) {
    const SumFile *below = level > 1 ? find_sum(folder, entry->number, level - 1) : NULL;
    *ret = below ? *below : (SumFile){entry->number, entry->number, entry->size};
    bool has_only_totals = entry->header.flags & SEGMENT_THINNED &&
                           !(entry->header.compatible_flags & SEGMENT_HAS_SUBSET);
    return (below || level == 1) && !has_only_totals && entry->header.flags & SEGMENT_SEALED &&
           !entry->is_stuck && !(entry->failed_sums & 1U << level);
}

/* The oldest files that are not thinned are about to be, which would take their sum along. */
static size_t first_lasting_file(const Folder *folder, size_t *ret_thinned) {
    const Catalog *catalog = &folder->catalog;
    uint64_t room = retention_room_in_full(folder->sink.limits.max_size);
    const CatalogEntry *next = retention_next_to_thin(catalog, room - room / 8);
    *ret_thinned = next ? (size_t)(next - catalog->items) : 0;
    return next ? *ret_thinned + SUM_FAN_OUT : 0;
}

/* A run has either thinned files or none, since thinning goes on. */
static int find_run(const Folder *folder, unsigned level, SumFiles *inputs) {
    uint64_t samples = 0;
    unsigned flags = 0;
    size_t thinned, lasting = first_lasting_file(folder, &thinned);
    inputs->count = 0;
    for (size_t i = 0; i < folder_closed_files(folder);) {
        const CatalogEntry *entry = &folder->catalog.items[i];
        const SumFile *made = find_sum(folder, entry->number, level);
        SumFile input = {0};
        bool is_input =
            !made && find_input(folder, entry, level, &input) && (i < thinned || i >= lasting);
        if (!is_input || entry->header.flags != flags)
            inputs->count = samples = 0;
        flags = entry->header.flags;
        i = MAX(i + 1, index_of_file(folder, (made ? made->last : input.last) + 1));
        if (!is_input)
            continue;
        if (ARRAY_PUSH(inputs, input) < 0)
            return -ENOMEM;
        samples += entry->header.samples;
        if (inputs->count >= SUM_FAN_OUT &&
            (level > 1 || samples >= folder->sink.limits.samples_per_sum ||
             inputs->count == MAX_FILES_PER_SUM))
            return 1;
    }
    return 0;
}

bool folder_plan_sum(Folder *folder, SumFiles *inputs) {
    for (unsigned level = 1; folder->may_lack_sums && level <= SUM_MAX_LEVEL; level++) {
        int r = find_run(folder, level, inputs);
        if (r != 0)
            return r > 0;
    }
    folder->may_lack_sums = false;
    return false;
}

void folder_note_sum(Folder *folder, const Rewrite *rewrite, int result) {
    const SumFile *culprit = &rewrite->inputs.items[rewrite->failed_input];
    if (result == -EBADMSG && culprit->level > 0) {
        log_warning("%s/%s is damaged, and is made again", folder->path,
                    sum_file_name(culprit).text);
        folder_delete_sums_of(folder, culprit->first, culprit->last, culprit->level);
    } else if (result < 0 && result != -ECANCELED && result != -ENOMEM) {
        CatalogEntry *entry = catalog_find(&folder->catalog, culprit->first);
        if (entry)
            entry->failed_sums |= 1U << rewrite->sum.level;
        log_debug("cannot make %s/%s: %s", folder->path, sum_file_name(&rewrite->sum).text,
                  strerror(-result));
    }
    if (result == 0) /* someone may have removed one of its files meanwhile */
        (void)folder_load_sums(folder);
}
