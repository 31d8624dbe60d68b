#include "query/copies.h"

#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"
#include "query/stack_prints.h"

enum {
    /* A real thread waits for one thing at a time. Imported intervals can pile up without end. */
    MAX_PILED_INTERVALS = 1024,
    MAX_LOOKALIKES = 1024,
    MAX_COPIED_PARTS = 1 << 20,
};

#define DOUBT_THINNED "a snapshot of thinned data does not know which samples it stands for"
#define DOUBT_TWO_RECORDERS "two recordings sampled the same process"
#define DOUBT_FRAMES \
    "a snapshot lacks frames, so samples were taken for copies without their stacks"
#define DOUBT_LOOKALIKES "too many samples differ only in their stacks"
#define DOUBT_PILED "too many intervals of one thread overlap"

/* Hashes of a source, which are the same in any segment. Both include the event. */
typedef struct Identity {
    uint64_t process;
    uint64_t thread; /* with its labels */
} Identity;

typedef ARRAY(Identity) Identities;

/* In the order of their first four members. Lookalikes have the first three in common. */
typedef struct Entry {
    uint64_t thread;
    nsec_t time;
    uint64_t amounts; /* a hash */
    uint64_t stack;   /* likewise */
    nsec_t end;       /* `time`, unless it is an interval */
    nsec_t reach;     /* the latest end of the thread's entries up to this one */
    uint32_t row, source, node;
    uint32_t settled;       /* in the first of some lookalikes: so many from it on are copies */
    bool is_total;          /* of thinned data, in a snapshot */
    bool is_beside_samples; /* a total, at a time for which another store has samples */
} Entry;

typedef struct Finder {
    Scan *scan;
    Copies *copies;
    Segment segment; /* the scan's once more, as a query changes frames in place */
    ARRAY(Entry) entries;
    ARRAY(Entry) lookalikes; /* the other segment's rows that lack only an equal stack here */
    StackPrints own_stacks, other_stacks;
    Span range; /* of the entries, within the window */
    Identities own, others;
    Table shared; /* by process: for the other segment at hand, what its totals cover */
    Rows rows;
} Finder;

static void finder_clear(Finder *finder) {
    segment_clear(&finder->segment);
    array_clear(&finder->entries);
    array_clear(&finder->lookalikes);
    array_clear(&finder->own_stacks);
    array_clear(&finder->other_stacks);
    array_clear(&finder->own);
    array_clear(&finder->others);
    table_clear(&finder->shared);
    array_clear(&finder->rows);
}

static Identity identify(const Sample *sample) {
    const ProcessInfo *process = sample->process ?: &(ProcessInfo){.pid = ID_UNKNOWN};
    const uint64_t numbers[] = {process->pid, process->start_time};
    uint64_t hash = XXH3_64bits(numbers, sizeof(numbers));
    hash = hash_with_text(hash_with_text(hash, sample->event->name), sample->host);
    hash = hash_with_text(hash_with_text(hash, process->name),
                          sample->cgroup ? sample->cgroup->path : NULL);
    Identity identity = {hash, hash_with_text(hash + sample->tid, sample->thread)};
    for (size_t i = 0; i < sample->label_count; i++)
        identity.thread = hash_with_text(hash_with_text(identity.thread, sample->labels[i].key),
                                         sample->labels[i].value);
    return identity;
}

static int identify_sources(Segment *segment, Identities *identities) {
    identities->count = 0;
    int r = segment_load_sources(segment);
    for (size_t i = 0; r == 0 && i < segment->sources.count; i++) {
        Sample sample = segment_sample(segment, i);
        r = ARRAY_PUSH(identities, identify(&sample));
    }
    return r;
}

static Entry entry_of(const Segment *segment, const Identities *identities,
                      const StackPrints *stacks, const Row *row) {
    uint32_t node = row->stack < stacks->count ? row->stack : 0;
    const uint64_t amounts[] = {row->cpu, row->value, row->count, row->duration, row->merged};
    bool is_interval = row_is_interval(row, &segment->index.events.items[row->event]);
    return (Entry){
        .thread = identities->items[row->source].thread,
        .time = row->time,
        .amounts = XXH3_64bits(amounts, sizeof(amounts)),
        .end = row->time + (is_interval ? row->duration : 0),
        .stack = stacks->items[node].hash,
        .source = row->source,
        .node = node,
        .is_total = row->merged > 0,
    };
}

/* A point takes a nanosecond here. */
static Span span_of(const Entry *entry) {
    return (Span){entry->time, MAX(entry->end, entry->time + 1)};
}

static int compare_without_stacks(const Entry *a, const Entry *b) {
    return COMPARE(a->thread, b->thread) ?: COMPARE(a->time, b->time)
                                         ?: COMPARE(a->amounts, b->amounts);
}

static int compare_entries(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    return compare_without_stacks(a, b) ?: COMPARE(a->stack, b->stack);
}

static int add_entries(Finder *finder, Segment *segment, const Part *part) {
    Scan *scan = finder->scan;
    size_t first = finder->copies->is_copy.count;
    int r = segment_read_rows(segment, part, &finder->rows)
                ?: ARRAY_EXTEND(&finder->copies->is_copy, first + finder->rows.count);
    for (size_t i = 0; r == 0 && i < finder->rows.count; i++) {
        Entry entry = entry_of(segment, &finder->own, &finder->own_stacks, &finder->rows.items[i]);
        entry.row = first + i;
        Span span = span_shared(span_of(&entry), (Span){scan->since, scan->until});
        if (!scan->takes_source.bytes.items[entry.source] || span.since >= span.until)
            continue;
        range_include(&finder->range.since, &finder->range.until, span.since, span.until);
        r = ARRAY_PUSH(&finder->entries, entry);
    }
    return r;
}

static bool may_have_selected_rows(const Scan *scan, const Segment *segment, const Part *part,
                                   Span range) {
    return part->kind == PART_SAMPLES && part->first < range.until && part->last > range.since &&
           (part->event == PART_ANY_EVENT ||
            matcher_takes_event(&scan->matcher, segment->index.events.items[part->event].name));
}

static int read_own_rows(Finder *finder) {
    const Scan *scan = finder->scan;
    Segment *segment = &finder->segment;
    int r = segment_open(scan->segment->fd, scan->segment->file_size, scan->segment->offset, segment)
        ?: stack_prints_take(&finder->own_stacks, segment) ?: identify_sources(scan->segment, &finder->own);
    /* Damaged stacks cost rows that the scan may still see, and both must see the same. */
    if (segment->damage || segment->index.parts.count != scan->segment->index.parts.count) {
        segment = scan->segment;
        finder->own_stacks.count = MIN(finder->own_stacks.count, (size_t)1);
    }
    ARRAY_FOREACH(part, &scan->segment->index.parts) {
        r = r ?: ARRAY_PUSH(&finder->copies->first_row, finder->copies->is_copy.count);
        if (r == 0 &&
            may_have_selected_rows(scan, scan->segment, part, (Span){scan->since, scan->until}))
            r = add_entries(finder, segment, part);
    }
    ARRAY_SORT(&finder->entries, compare_entries);
    ARRAY_FOREACH(entry, &finder->entries) {
        bool follows = entry > finder->entries.items && entry[-1].thread == entry->thread;
        entry->reach = follows ? MAX(entry[-1].reach, entry->end) : entry->end;
        if (r == 0 && table_intern(&finder->shared, &finder->own.items[entry->source].process) < 0)
            r = -ENOMEM;
    }
    return r;
}

static void doubt(Finder *finder, const char *reason) {
    finder->scan->builder.coverage.overlap_doubt = reason;
}

/* Notes that what the entry has in `span` is a copy. */
static int cover(Finder *finder, const Entry *entry, Span span) {
    Copies *copies = finder->copies;
    Span own = span_shared(span_of(entry), finder->range), shared = span_shared(own, span);
    if (copies->is_copy.items[entry->row] || span_length(shared) == 0)
        return 0;
    if (span_length(shared) == span_length(own))
        copies->is_copy.items[entry->row] = true;
    else if (copies->parts.count < MAX_COPIED_PARTS)
        return ARRAY_PUSH(&copies->parts, (CopiedPart){entry->row, shared});
    else
        doubt(finder, DOUBT_PILED);
    return 0;
}

/* Starts are rounded down to the millisecond, so a thread's next wait can seem to begin up to that
 * much before its last one ended. */
static int cover_intervals(Finder *finder, const Entry *other) {
    const Entry *entries = finder->entries.items, end = {other->thread, other->end};
    size_t i = COUNT_LEADING(at, finder->entries.count, compare_entries(&entries[at], &end) < 0);
    int r = 0;
    for (size_t seen = 0; r == 0 && i-- > 0; seen++) {
        const Entry *entry = &entries[i];
        if (entry->thread != other->thread || entry->reach <= other->time)
            break;
        if (seen == MAX_PILED_INTERVALS) {
            doubt(finder, DOUBT_PILED);
            break;
        }
        if (entry->end == other->end ||
            span_length(span_shared(span_of(entry), span_of(other))) >= NSEC_PER_MSEC)
            r = cover(finder, entry, span_of(other));
    }
    return r;
}

/* One recorder has one timer. */
static bool is_of_another_timer(const Finder *finder, const Entry *entry, const Entry *other,
                                nsec_t period) {
    const Scan *scan = finder->scan;
    nsec_t own = scan_event(scan, scan->segment->sources.items[entry->source].event)->period;
    return entry->thread == other->thread && !finder->copies->is_copy.items[entry->row] &&
           own > 0 && period > 0 && own != period &&
           llabs(entry->time - other->time) <= MAX(own, period);
}

static int match_row(Finder *finder, const Entry *other, nsec_t period) {
    const Entry *entries = finder->entries.items;
    bool *is_copy = finder->copies->is_copy.items;
    size_t count = finder->entries.count;
    /* Among equal entries, those that have found their match come first. */
    size_t i = COUNT_LEADING(
        at, count, (compare_entries(&entries[at], other) ?: -is_copy[entries[at].row]) < 0);
    if (i < count && compare_entries(&entries[i], other) == 0) {
        is_copy[entries[i].row] = true;
        return 0;
    }
    if ((i < count && is_of_another_timer(finder, &entries[i], other, period)) ||
        (i > 0 && is_of_another_timer(finder, &entries[i - 1], other, period)))
        doubt(finder, DOUBT_TWO_RECORDERS);
    if (i > 0 && compare_entries(&entries[i - 1], other) == 0) /* a third store had it too */
        return 0;
    bool has_lookalike = (i < count && compare_without_stacks(&entries[i], other) == 0) ||
                         (i > 0 && compare_without_stacks(&entries[i - 1], other) == 0);
    if (has_lookalike)
        return ARRAY_PUSH(&finder->lookalikes, *other);
    return other->end > other->time ? cover_intervals(finder, other) : 0;
}

static bool has_note(const Segment *segment, const char *key) {
    ARRAY_FOREACH(note, &segment->index.notes)
        if (streq(note->key, key))
            return true;
    return false;
}

static bool is_of_thinned(const Segment *snapshot) {
    return has_note(snapshot, NOTE_SNAPSHOT_THINNED) || has_note(snapshot, NOTE_SNAPSHOT_SUBSET);
}

static bool lacks_frames(const Segment *segment) {
    return segment->damage || has_note(segment, NOTE_SNAPSHOT_FRAMES);
}

/* The first release, which wrote no episodes, did not note --frames. */
static bool may_lack_kinds(const Segment *segment, bool is_in_folder) {
    return !is_in_folder && segment->index.episodes.count == 0;
}

/* Pairs the rows whose stacks differ, where making a snapshot can have caused that. */
static void match_lookalikes(Finder *finder, const Segment *other, bool is_in_folder) {
    const Scan *scan = finder->scan;
    bool own_is_in_folder = scan->stores->items[scan->store].is_folder;
    if (is_in_folder && own_is_in_folder && !finder->segment.damage && !other->damage)
        return;
    bool ignores_stacks = lacks_frames(&finder->segment) || lacks_frames(other);
    bool ignores_kinds =
        may_lack_kinds(scan->segment, own_is_in_folder) || may_lack_kinds(other, is_in_folder);
    Entry *entries = finder->entries.items, *end = entries + finder->entries.count;
    bool *is_copy = finder->copies->is_copy.items;
    ARRAY_FOREACH(row, &finder->lookalikes) {
        const StackPrint *theirs = &finder->other_stacks.items[row->node];
        Entry *first = entries + COUNT_LEADING(at, finder->entries.count,
                                               compare_without_stacks(&entries[at], row) < 0);
        Entry *entry = first + first->settled;
        for (; entry < end && compare_without_stacks(entry, row) == 0 && is_copy[entry->row];
             entry++)
            first->settled++;
        for (size_t seen = 0; entry < end && compare_without_stacks(entry, row) == 0; entry++) {
            const StackPrint *ours = &finder->own_stacks.items[entry->node];
            if (seen++ == MAX_LOOKALIKES) {
                doubt(finder, DOUBT_LOOKALIKES);
                break;
            }
            bool was_named = stack_prints_differ_by_late_names(ours, theirs);
            if (is_copy[entry->row] ||
                !(was_named || ignores_stacks || (ignores_kinds && ours->kinds != theirs->kinds)))
                continue;
            is_copy[entry->row] = true;
            /* A folder has all samples of its snapshots, so which is which does not matter. */
            if (!was_named && !is_in_folder)
                doubt(finder, DOUBT_FRAMES);
            break;
        }
    }
}

static int match_rows(Finder *finder, Segment *other) {
    Scan *scan = finder->scan;
    finder->lookalikes.count = 0;
    int r = stack_prints_take(&finder->other_stacks, other);
    ARRAY_FOREACH(part, &other->index.parts) {
        if (r < 0 || !may_have_selected_rows(scan, other, part, finder->range))
            continue;
        r = scan_report_progress(scan, scan->segment->offset)
                ?: segment_read_rows(other, part, &finder->rows);
        ARRAY_FOREACH(row, &finder->rows) {
            Entry entry = entry_of(other, &finder->others, &finder->other_stacks, row);
            if (r == 0 && span_length(span_shared(span_of(&entry), finder->range)) > 0)
                r = match_row(finder, &entry, other->index.events.items[row->event].period);
        }
    }
    return r;
}

/* Fills `shared`. Returns whether the segments have any selected process in common. */
static bool find_shared_processes(Finder *finder, const Segment *other) {
    memset(finder->shared.values, 0, finder->shared.count * sizeof(Span));
    bool any = false;
    for (size_t i = 0; i < finder->others.count; i++) {
        Span *covered = table_get(&finder->shared, &finder->others.items[i].process);
        any |= covered != NULL;
        uint32_t event = other->sources.items[i].event;
        const EventStats *stats = covered ? thinned_stats(other, event) : NULL;
        if (stats && !(has_only_totals(other, event) && scan_needs_more_than_totals(finder->scan)))
            range_include(&covered->since, &covered->until, stats->first, stats->last);
    }
    return any;
}

static int match_totals(Finder *finder) {
    int r = 0;
    ARRAY_FOREACH(entry, &finder->entries) {
        const Span *covered = table_get(&finder->shared, &finder->own.items[entry->source].process);
        r = r ?: cover(finder, entry, *covered);
    }
    return r;
}

/* A total is dated at the start of the time that it sums, which can be that of a minute. */
static void mark_totals_beside(Finder *finder, const SegmentHeader *other) {
    ARRAY_FOREACH(entry, &finder->entries)
        entry->is_beside_samples |= entry->is_total &&
                                    entry->time > other->first - NSEC_PER_MINUTE &&
                                    entry->time < other->last;
}

static int match_segment(Finder *finder, const SegmentPlace *place, int fd) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return negative_errno();
    CLEANUP(segment_clear) Segment other;
    int r = segment_open(fd, status.st_size, place->offset, &other)
                ?: identify_sources(&other, &finder->others);
    if (r < 0 || !find_shared_processes(finder, &other))
        return r;
    if (!place->is_in_folder && (is_of_thinned(&other) || is_of_thinned(finder->scan->segment)))
        doubt(finder, DOUBT_THINNED);
    if ((r = match_rows(finder, &other)) < 0)
        return r;
    match_lookalikes(finder, &other, place->is_in_folder);
    if (segment_is_thinned(&other))
        return match_totals(finder);
    mark_totals_beside(finder, &place->header);
    return 0;
}

static int match_place(Finder *finder, const SegmentPlace *place) {
    const OpenStore *store = &finder->scan->stores->items[place->store];
    if (!store->is_folder)
        return match_segment(finder, place, store->fd);
    CLEANUP(buffer_clear) Buffer path = {0};
    CLEANUP(closep) int fd = open_store_file(store, place->file, &path, finder->scan->error);
    if (fd < 0) /* retention may have been quicker */
        return fd == -ENOENT ? 0 : fd;
    return match_segment(finder, place, fd);
}

static int compare_copied_parts(const void *left, const void *right) {
    const CopiedPart *a = left, *b = right;
    return COMPARE(a->row, b->row);
}

int copies_find(Copies *copies, Scan *scan) {
    copies_clear(copies);
    if (scan->overlap.preceding.count == 0)
        return 0;
    CLEANUP(finder_clear) Finder finder = {scan, copies, .shared = TABLE_OF(uint64_t, Span)};
    int r = read_own_rows(&finder);
    ARRAY_FOREACH(place, &scan->overlap.preceding)
        if (r == 0 && finder.entries.count > 0)
            r = match_place(&finder, place);
    ARRAY_FOREACH(entry, &finder.entries)
        if (entry->is_beside_samples && !copies->is_copy.items[entry->row])
            doubt(&finder, DOUBT_THINNED);
    ARRAY_SORT(&copies->parts, compare_copied_parts);
    return r;
}

/* Adds the pieces of the row that lie outside its copied parts, which start at `*next`. */
static int add_rest(const Copies *copies, size_t *next, const Row *row, Rows *rests) {
    CLEANUP(array_clear) Spans copied = {0}, pieces = {0};
    const CopiedPart *parts = copies->parts.items;
    int r = 0;
    for (size_t own = parts[*next].row; *next < copies->parts.count && parts[*next].row == own;)
        r = ARRAY_PUSH(&copied, parts[(*next)++].span) ?: r;
    spans_merge(&copied);
    r = r ?: spans_add_outside(&pieces, (Span){row->time, row->time + row->duration}, &copied, 1);
    ARRAY_FOREACH(piece, &pieces) {
        Row rest = *row;
        rest.time = piece->since;
        rest.duration = span_length(*piece);
        rest.value = row_value_within(row, piece->since, piece->until);
        rest.count = 0;
        r = r ?: ARRAY_PUSH(rests, rest);
    }
    return r;
}

int copies_remove(const Copies *copies, size_t part, Rows *rows, size_t *ret_first_rest) {
    *ret_first_rest = rows->count;
    if (part >= copies->first_row.count)
        return 0;
    CLEANUP(array_clear) Rows rests = {0};
    const CopiedPart *parts = copies->parts.items;
    size_t first = copies->first_row.items[part], kept = 0;
    size_t next = COUNT_LEADING(i, copies->parts.count, parts[i].row < first);
    int r = 0;
    for (size_t i = 0; r == 0 && i < rows->count; i++) {
        if (first + i < copies->is_copy.count && copies->is_copy.items[first + i])
            continue;
        while (next < copies->parts.count && parts[next].row < first + i)
            next++;
        if (next < copies->parts.count && parts[next].row == first + i)
            r = add_rest(copies, &next, &rows->items[i], &rests);
        else
            rows->items[kept++] = rows->items[i];
    }
    *ret_first_rest = rows->count = kept;
    ARRAY_FOREACH(rest, &rests)
        r = r ?: ARRAY_PUSH(rows, *rest);
    return r;
}
