/* The coverage hears of each segment at once, in order. The visits wait in a short queue, while
 * threads decode those parts of the waiting segments that the last visit turned out to need. */
#include "query/scan_walk.h"

#include <sched.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/task.h"
#include "query/sum_choice.h"

/* Each takes about 10 MiB. */
#define MAX_WAITING 4

typedef struct Decoded {
    bool sources, frames, tree;
} Decoded;

typedef struct Visit {
    Segment segment; /* with a descriptor of its own */
    char *path;
    size_t store;
    StorePosition position;
    bool is_last_file;
    unsigned sum_level;
    uint64_t done;
    Decoded wanted;
    Task decoding;
} Visit;

typedef struct Walker {
    Scan *scan;
    const Walk *walk;
    Visit next; /* where the walk has got to; it owns nothing */
    Visit queue[MAX_WAITING];
    size_t first, count, capacity;
} Walker;

int scan_report_progress(Scan *scan, uint64_t offset) {
    const Query *query = scan->query;
    uint64_t done = MIN(scan->done + offset, scan->total);
    int r = 0;
    if (query->time_limit > 0 && scan->segment && !scan->adds_nothing_up)
        r = deadline_check(
            &scan->deadline, query->time_limit,
            (ScanProgress){done, scan->total, {scan->segment->header.first, scan->until}},
            scan->error);
    if (r < 0 || !query->hooks.progress)
        return r;
    return query->hooks.progress(query->hooks.progress_context,
                                 scan->is_preview || scan->weighs_sums ? 0 : done, scan->total);
}

static int decode(void *argument) {
    Visit *visit = argument;
    Segment *segment = &visit->segment;
    return (visit->wanted.sources ? segment_load_sources(segment) : 0)
               ?: (visit->wanted.frames ? segment_load_frames(segment) : 0)
               ?: (visit->wanted.tree ? segment_load_tree(segment) : 0);
}

static void drop_first(Walker *walker) {
    Visit *visit = &walker->queue[walker->first];
    (void)task_wait(&visit->decoding);
    closep(&visit->segment.fd);
    segment_clear(&visit->segment);
    free(visit->path);
    walker->first = (walker->first + 1) % MAX_WAITING;
    walker->count--;
}

static void walker_clear(Walker *walker) {
    while (walker->count > 0)
        drop_first(walker);
}

static int run_visitor(Walker *walker, const Visit *visit, Segment *segment) {
    Scan *scan = walker->scan;
    scan->segment = segment;
    scan->store = visit->store;
    scan->position = visit->position;
    scan->is_last_file = visit->is_last_file;
    scan->sum_level = visit->sum_level;
    scan->done = visit->done;
    scan->overlap.preceding.count = 0;
    SegmentPlace place = scan_place(scan);
    int r = scan_report_progress(scan, segment->offset);
    if (r == 0 && visit->sum_level == 0)
        r = overlap_find(&scan->overlap, segment, &place);
    const Walk *walk = walker->walk;
    r = r == 0 && walk->visit ? walk->visit(scan, walk->context) : MIN(r, 0);
    scan->segment = NULL;
    return r;
}

static int visit_first(Walker *walker) {
    Visit *visit = &walker->queue[walker->first];
    Segment *segment = &visit->segment;
    int r = task_wait(&visit->decoding) ?: run_visitor(walker, visit, segment);
    walker->next.wanted = (Decoded){segment->has_sources, segment->has_frames, segment->has_tree};
    coverage_builder_add_damage(&walker->scan->builder, visit->path, segment);
    drop_first(walker);
    return r;
}

/* Takes the segment, and leaves an empty one. */
static int enqueue(Walker *walker, Segment *segment, const char *path) {
    Visit *visit = &walker->queue[(walker->first + walker->count++) % MAX_WAITING];
    *visit = walker->next;
    visit->segment = *segment;
    visit->segment.fd = fcntl(segment->fd, F_DUPFD_CLOEXEC, 3);
    *segment = (Segment){.end = segment->end};
    if (visit->segment.fd < 0)
        return error_set(walker->scan->error, negative_errno(), "cannot read %s: %m", path);
    if (!(visit->path = strdup(path)))
        return -ENOMEM;
    if (walker->capacity > 1 && visit->wanted.sources)
        task_start(&visit->decoding, decode, visit);
    return walker->count == walker->capacity ? visit_first(walker) : 0;
}

static void describe(Walker *walker, const Segment *segment) {
    Scan *scan = walker->scan;
    coverage_builder_add_header(&scan->builder, segment);
    if (scan_overlaps(scan, segment->header.first, segment->header.last))
        coverage_builder_add_index(&scan->builder, segment, walker->next.position.file);
}

static int meet_segment(Walker *walker, Segment *segment, const char *path) {
    Scan *scan = walker->scan;
    if (!scan_wants(scan, &segment->header)) {
        coverage_builder_add_header(&scan->builder, segment);
        /* Unless it is sealed, damage hides where the segment ends, perhaps in the window. */
        if (!segment_is_sealed(segment))
            coverage_builder_add_damage(&scan->builder, path, segment);
        return 0;
    }
    int r = segment_load_index(segment);
    if (r < 0)
        return r;
    describe(walker, segment);
    if (walker->walk->visit)
        return enqueue(walker, segment, path);
    coverage_builder_add_damage(&scan->builder, path, segment);
    scan->done = walker->next.done;
    return scan_report_progress(scan, segment->offset);
}

static int meet_file(Walker *walker, int fd, const char *path) {
    Error *error = walker->scan->error;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_set(error, negative_errno(), "cannot read %s: %m", path);
    StorePosition *position = &walker->next.position;
    position->segment = 0;
    for (uint64_t offset = 0; offset < (uint64_t)status.st_size; position->segment++) {
        CLEANUP(segment_clear) Segment segment;
        int r = segment_open(fd, status.st_size, offset, &segment);
        if (r == -EPROTONOSUPPORT)
            return error_set(error, r,
                             "%s has store format %u%s, which is newer than format %u that this "
                             "retroprof reads; upgrade it",
                             path, segment.header.version,
                             segment.header.version > FORMAT_VERSION ? "" : " with extensions",
                             FORMAT_VERSION);
        if (r < 0 || (r = meet_segment(walker, &segment, path)) < 0)
            return r;
        offset = segment.end;
    }
    return 0;
}

static int meet_listed_file(Walker *walker, const OpenStore *store, uint64_t number) {
    CLEANUP(buffer_clear) Buffer path = {0};
    CLEANUP(closep) int fd = open_store_file(store, number, &path, walker->scan->error);
    if (fd < 0) /* retention may have been quicker */
        return fd == -ENOENT ? 0 : fd;
    return meet_file(walker, fd, buffer_text(&path));
}

static int meet_member(Walker *walker, const SumChoice *choice, const SumMember *member) {
    Scan *scan = walker->scan;
    if (member->offset == 0)
        coverage_builder_end_file(&scan->builder);
    walker->next.position.file = member->file.number;
    if (!scan_wants(scan, &member->header) || scan->weighs_sums) {
        coverage_builder_add_header(
            &scan->builder, &(Segment){.header = member->header, .end = member->header.size});
        return 0;
    }
    CLEANUP(segment_clear) Segment outline;
    int r = sum_open_member(&choice->sum, member, &outline);
    if (r < 0)
        return r;
    describe(walker, &outline);
    coverage_builder_add_damage(&scan->builder, choice->path, &outline);
    return walker->walk->reads_only_indexes ? run_visitor(walker, &walker->next, &outline) : 0;
}

static int meet_sum(Walker *walker, const SumChoice *choice) {
    const Sum *sum = &choice->sum;
    int r = 0;
    ARRAY_FOREACH(member, &sum->members)
        r = r ?: meet_member(walker, choice, member);
    walker->next.sum_level = choice->level;
    for (uint64_t offset = SUM_FIRST_SEGMENT;
         r == 0 && choice->is_read && sum_has_segment_at(sum, offset);) {
        CLEANUP(segment_clear) Segment segment;
        r = sum_open_segment(sum, offset, &segment)
                ?: segment_load_index(&segment) ?: enqueue(walker, &segment, choice->path);
        offset = segment.end;
    }
    walker->next.sum_level = 0;
    return r;
}

static int meet_store(Walker *walker, const OpenStore *store) {
    CoverageBuilder *builder = &walker->scan->builder;
    const StoreFile *files = store->files.items;
    for (size_t i = 0; i < store->files.count;) {
        CLEANUP(sum_choice_clear) SumChoice choice = {SUM_EMPTY};
        bool reads_samples = walker->walk->visit && !walker->walk->reads_only_indexes;
        int r = sum_choose(walker->scan, reads_samples, walker->next.store, i, &choice);
        walker->next.position.file = files[i].number;
        walker->next.is_last_file = i + 1 == store->files.count;
        if (r == 0)
            r = choice.files > 0   ? meet_sum(walker, &choice)
                : store->is_folder ? meet_listed_file(walker, store, files[i].number)
                                   : meet_file(walker, store->fd, store->path);
        if (r < 0)
            return r;
        coverage_builder_end_file(builder);
        for (size_t end = i + MAX(choice.files, 1U); i < end; i++)
            walker->next.done += files[i].size;
    }
    ARRAY_FOREACH(sum, &store->sums)
        builder->coverage.store.sums_size += sum->size;
    coverage_builder_end_store(builder);
    return 0;
}

static size_t count_cpus(void) {
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof(cpus), &cpus) < 0 ? MAX_WAITING : CPU_COUNT(&cpus);
}

int scan_walk(Scan *scan, const Walk *walk) {
    CLEANUP(open_stores_clear) OpenStores stores = {0};
    int r = open_stores(scan->query, &stores, scan->error);
    scan->done = scan->total = 0;
    ARRAY_FOREACH(store, &stores)
        ARRAY_FOREACH(file, &store->files)
            scan->total += file->size;
    scan->stores = &stores;
    CLEANUP(walker_clear)
    Walker walker = {scan, walk,
                     .capacity = scan->reads_ahead ? MIN(count_cpus(), (size_t)MAX_WAITING) : 1};
    for (; r == 0 && walker.next.store < stores.count; walker.next.store++)
        r = meet_store(&walker, &stores.items[walker.next.store]);
    while (r == 0 && walker.count > 0)
        r = visit_first(&walker);
    scan->stores = NULL;
    return r;
}
