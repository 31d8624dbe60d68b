#include "query/sum_choice.h"

void sum_choice_clear(SumChoice *choice) {
    sum_clear(&choice->sum);
    free(choice->path);
    *choice = (SumChoice){SUM_EMPTY};
}

static bool wants_any_member(const Scan *scan, const Sum *sum) {
    ARRAY_FOREACH(member, &sum->members)
        if (scan_wants(scan, &member->header))
            return true;
    return false;
}

static bool answers(const Scan *scan, const Sum *sum) {
    unsigned needs = scan->needs;
    if (needs & (NEEDS_THREADS | NEEDS_TIMES) || (needs & NEEDS_MINUTES && needs & NEEDS_STACKS))
        return false;
    unsigned fatal = SUM_LACKS_ALL | (needs & NEEDS_PIDS ? SUM_LACKS_PIDS : 0) |
                     (needs & NEEDS_STACKS || scan->weighs_sums ? SUM_LACKS_STACKS : 0);
    ARRAY_FOREACH(event, &sum->events)
        if (matcher_takes_event(&scan->matcher, event->name) &&
            (event->lacks & fatal || event->first < scan->since || event->last > scan->until))
            return false;
    return true;
}

/* Returns 1 if another store has copies, which only the samples themselves can tell. */
static int find_copies(Scan *scan, const Sum *sum, size_t store) {
    int r = 0;
    for (size_t i = 0; r == 0 && scan->overlap.hosts.count > 0 && i < sum->members.count; i++) {
        const SumMember *member = &sum->members.items[i];
        CLEANUP(segment_clear) Segment outline;
        r = sum_open_member(sum, member, &outline);
        SegmentPlace place =
            segment_place(&outline, &scan->stores->items[store], store, member->file.number);
        r = r ?: overlap_find(&scan->overlap, &outline, &place) ?: scan->overlap.preceding.count > 0;
    }
    return r;
}

static bool may_be_read(const Scan *scan, const Segment *segment, const Part *part) {
    if (part->event != PART_ANY_EVENT)
        return matcher_takes_event(&scan->matcher, segment->index.events.items[part->event].name);
    return part->kind == PART_SOURCES || scan->needs & NEEDS_STACKS;
}

/* Before anything is counted, as the files beneath could not take over halfway. */
static int check_segments(const Scan *scan, const Sum *sum) {
    for (uint64_t offset = SUM_FIRST_SEGMENT; sum_has_segment_at(sum, offset);) {
        CLEANUP(segment_clear) Segment segment;
        int r = sum_open_segment(sum, offset, &segment) ?: segment_load_index(&segment);
        ARRAY_FOREACH(part, &segment.index.parts)
            if (r == 0 && may_be_read(scan, &segment, part))
                r = segment_check_part(&segment, part);
        if (r < 0 || segment.damage || !segment_is_sealed(&segment))
            return r ?: -EBADMSG;
        offset = segment.end;
    }
    return 0;
}

/* Returns whether the sum serves, or why it cannot be read. */
static int try_sum(Scan *scan, bool reads_samples, size_t store, SumChoice *choice) {
    const Sum *sum = &choice->sum;
    if (!wants_any_member(scan, sum))
        return 1;
    choice->is_read = reads_samples;
    if (choice->is_read && (choice->level > scan->max_sum_level || !answers(scan, sum)))
        return 0;
    CLEANUP(buffer_clear) Buffer outlines = {0};
    int r = sum_read_outlines(sum, &outlines);
    if (r == 0 && choice->is_read)
        r = find_copies(scan, sum, store) ?: check_segments(scan, sum);
    return r < 0 ? r : r == 0;
}

int sum_choose(Scan *scan, bool reads_samples, size_t store, size_t file, SumChoice *ret) {
    const OpenStore *folder = &scan->stores->items[store];
    const SumFiles *sums = &folder->sums;
    const StoreFile *files = folder->files.items + file;
    for (size_t at = COUNT_LEADING(i, sums->count, sums->items[i].first < files->number);
         at < sums->count && sums->items[at].first == files->number; at++) {
        const SumFile *name = &sums->items[at];
        ret->level = name->level;
        if (asprintf(&ret->path, "%s/%s", folder->path, sum_file_name(name).text) < 0) {
            ret->path = NULL;
            return -ENOMEM;
        }
        int r = sum_open(folder->fd, name, &ret->sum);
        if (r == 0 && (ret->files = sum_count_files(&ret->sum, files, folder->files.count - file)))
            r = try_sum(scan, reads_samples, store, ret);
        if (r > 0 || r == -ENOMEM)
            return MIN(r, 0);
        if (r == -EBADMSG)
            scan->builder.coverage.damaged_sum = coverage_builder_string(&scan->builder, ret->path);
        sum_choice_clear(ret);
    }
    return 0;
}
