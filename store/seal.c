/* Two passes over the samples. The first counts them by node and sums them; with those counts the
 * tree is written, which gives each stack its code; the second writes the samples with the codes.
 * Thinning draws the same subset in both. Memory follows the tree and the totals, never the number
 * of samples. */
#include "store/seal.h"

#include <sys/stat.h>

#include "store/frame_order.h"
#include "store/sealed_parts.h"
#include "store/thinning.h"

typedef struct Sealer {
    Segment *segment;
    bool thin;
    Batch batch;
    Totals totals;
    Rows read, kept;
    bool *has_totals;  /* by event */
    EventStats *stats; /* by event */
    uint32_t *codes;   /* by node: first the number of rows, then the code */
} Sealer;

typedef int (*RowStep)(Sealer *sealer, Row *row);

static void sealer_clear(Sealer *sealer) {
    batch_clear(&sealer->batch);
    totals_clear(&sealer->totals);
    array_clear(&sealer->read);
    array_clear(&sealer->kept);
    free(sealer->has_totals);
    free(sealer->stats);
    free(sealer->codes);
}

static int sealer_init(Sealer *sealer) {
    const Segment *segment = sealer->segment;
    size_t events = segment->index.events.count + 1;
    sealer->has_totals = calloc(events, sizeof(*sealer->has_totals));
    sealer->stats = calloc(events, sizeof(*sealer->stats));
    sealer->codes = calloc(segment->tree.count, sizeof(*sealer->codes));
    if (!sealer->has_totals || !sealer->stats || !sealer->codes)
        return -ENOMEM;

    ARRAY_FOREACH(stats, &segment->index.stats)
        if (stats->has_stacks && segment->index.events.items[stats->event].shape != SHAPE_GAUGE)
            sealer->has_totals[stats->event] = true;
    return totals_init(&sealer->totals, segment, sealer->thin);
}

static int sort_frames(Segment *segment) {
    CLEANUP(freep) uint32_t *new_ids = calloc(segment->frames.count + 1, sizeof(*new_ids));
    return new_ids ? sealed_sort_frames(segment, new_ids) : -ENOMEM;
}

static int step_rows(Sealer *sealer, RowStep step) {
    int r = 0;
    for (size_t i = 0; step && r == 0 && i < sealer->read.count; i++)
        r = step(sealer, &sealer->read.items[i]);
    return r;
}

/* `of_all`, which may be NULL, gets every row. `of_kept` gets those that are to be written. */
static int for_each_row(Sealer *sealer, RowStep of_all, RowStep of_kept) {
    ARRAY_FOREACH(part, &sealer->segment->index.parts) {
        if (part->kind != PART_SAMPLES)
            continue;
        int r =
            segment_read_rows(sealer->segment, part, &sealer->read) ?: step_rows(sealer, of_all);
        if (r == 0 && sealer->thin)
            r = thinning_apply(&sealer->totals, sealer->has_totals, &sealer->read);
        if (r < 0 || (r = step_rows(sealer, of_kept)) < 0)
            return r;
    }
    array_clear(&sealer->read); /* memory peaks between the passes */
    return 0;
}

static int sum_row(Sealer *sealer, Row *row) {
    event_stats_add(&sealer->stats[row->event], row,
                    &sealer->segment->index.events.items[row->event]);
    return sealer->has_totals[row->event] ? totals_add(&sealer->totals, row) : 0;
}

static int count_row(Sealer *sealer, Row *row) {
    sealer->codes[row->stack]++;
    return 0;
}

/* For each node that a kept row's stack goes through: 1. Or NULL. */
static uint32_t *mark_reached(const Sealer *sealer) {
    const Tree *tree = &sealer->segment->tree;
    uint32_t *marks = calloc(tree->count, sizeof(*marks));
    for (size_t i = tree->count; marks && i-- > 1;)
        if (marks[i] || sealer->codes[i])
            marks[i] = marks[tree->items[i].parent] = 1;
    return marks;
}

/* Every function keeps a frame for its totals. Its others go if no kept row has them. */
static int drop_unreached_frames(Sealer *sealer) {
    Segment *segment = sealer->segment;
    Frame *frames = segment->frames.items;
    CLEANUP(freep) uint32_t *reached = mark_reached(sealer);
    CLEANUP(freep) uint32_t *new_ids = calloc(segment->frames.count + 1, sizeof(*new_ids));
    if (!reached || !new_ids)
        return -ENOMEM;
    for (size_t i = 1; i < segment->tree.count; i++)
        new_ids[segment->tree.items[i].frame] |= reached[i];
    size_t kept = 0;
    for (size_t i = 0; i < segment->frames.count; i++) {
        if (new_ids[i] || kept == 0 || !frames_are_one_function(&frames[kept - 1], &frames[i]))
            frames[kept++] = frames[i];
        new_ids[i] = kept - 1;
    }
    segment->frames.count = kept;
    for (size_t i = 1; i < segment->tree.count; i++)
        segment->tree.items[i].frame = new_ids[segment->tree.items[i].frame];
    return 0;
}

/* The segment keeps its own tree, which the second pass reads by. */
static int write_thinned_tree(Sealer *sealer) {
    const Tree *whole = &sealer->segment->tree;
    CLEANUP(freep) uint32_t *new_ids = mark_reached(sealer);
    CLEANUP(array_clear) Tree tree = {0};
    CLEANUP(array_clear) ARRAY(uint32_t) codes = {0};
    int r = new_ids ? ARRAY_PUSH(&tree, (Node){0}) ?: ARRAY_PUSH(&codes, 0) : -ENOMEM;
    if (r < 0)
        return r;
    new_ids[0] = 0;
    for (size_t i = 1; r == 0 && i < whole->count; i++) {
        if (!new_ids[i])
            continue;
        new_ids[i] = tree.count;
        r = ARRAY_PUSH(&tree, (Node){new_ids[whole->items[i].parent], whole->items[i].frame})
                ?: ARRAY_PUSH(&codes, sealer->codes[i]);
    }
    r = r ?: tree_write(&tree, sealer->segment->frames.count, codes.items, &sealer->batch.payload);
    for (size_t i = 0; r == 0 && i < whole->count; i++)
        sealer->codes[i] = codes.items[new_ids[i]];
    return r;
}

static int write_tree(Sealer *sealer) {
    const Segment *segment = sealer->segment;
    int r = sealer->thin ? write_thinned_tree(sealer)
                         : tree_write(&segment->tree, segment->frames.count, sealer->codes,
                                      &sealer->batch.payload);
    batch_add_part(&sealer->batch, (Part){.kind = PART_TREE, .event = PART_ANY_EVENT});
    return r;
}

static void write_kept_rows(Sealer *sealer) {
    rows_sort(sealer->kept.items, sealer->kept.count);
    rows_write_by_event(sealer->kept.items, sealer->kept.count, sealer->segment->index.events.items,
                        PART_SAMPLES, &sealer->batch);
    sealer->kept.count = 0;
}

static int keep_row(Sealer *sealer, Row *row) {
    row->stack = sealer->codes[row->stack];
    row->wait = row->wait != 0;
    if (sealer->has_totals[row->event] && totals_add_stack(&sealer->totals, row) < 0)
        return -ENOMEM;
    if (sealer->kept.count == ROWS_PER_PART)
        write_kept_rows(sealer);
    return ARRAY_PUSH(&sealer->kept, *row);
}

static int copy_lives(Sealer *sealer) {
    Segment *segment = sealer->segment;
    CLEANUP(array_clear) StoredLives read = {0}, kept = {0};
    ARRAY_FOREACH(part, &segment->index.parts) {
        if (part->kind != PART_LIVES)
            continue;
        int r = segment_read_lives(segment, part, &read);
        for (size_t i = 0; r == 0 && i < read.count; i++) {
            r = ARRAY_PUSH(&kept, read.items[i]);
            if (kept.count == ROWS_PER_PART)
                lives_write(&kept, segment->processes.items, &sealer->batch);
        }
        if (r < 0)
            return r;
    }
    lives_write(&kept, segment->processes.items, &sealer->batch);
    return 0;
}

static int merge_spans(const Index *from, Index *index) {
    if (from->spans.count == 0)
        return 0;
    Span merged = from->spans.items[0];
    ARRAY_FOREACH(span, &from->spans) {
        if (span->since >= merged.since && span->since <= merged.until) {
            merged.until = MAX(merged.until, span->until);
            continue;
        }
        if (ARRAY_PUSH(&index->spans, merged) < 0)
            return -ENOMEM;
        merged = *span;
    }
    return ARRAY_PUSH(&index->spans, merged);
}

static int merge_health(const Index *from, Index *index) {
    CLEANUP(table_clear) Table tallies = STRING_TABLE(), notes = STRING_TABLE();
    ARRAY_FOREACH(tally, &from->tallies) {
        ssize_t i = table_intern(&tallies, tally->name);
        if (i >= 0 && (size_t)i < index->tallies.count)
            index->tallies.items[i].amount += tally->amount;
        else if (i < 0 || ARRAY_PUSH(&index->tallies, *tally) < 0)
            return -ENOMEM;
    }
    ARRAY_FOREACH(note, &from->notes) {
        ssize_t i = table_intern(&notes, note->key);
        if (i >= 0 && (size_t)i < index->notes.count)
            index->notes.items[i] = *note;
        else if (i < 0 || ARRAY_PUSH(&index->notes, *note) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* Every flush states the events again, and such a run becomes one episode. */
static int merge_episodes(const Index *from, Index *index) {
    size_t run = SIZE_MAX;
    ARRAY_FOREACH(episode, &from->episodes) {
        bool is_recording = episode->kind == EPISODE_RECORDING;
        Episode *last = is_recording && run != SIZE_MAX ? &index->episodes.items[run] : NULL;
        if (last && last->until == episode->since && streq(last->host, episode->host) &&
            streq(last->text, episode->text)) {
            last->until = episode->until;
            continue;
        }
        run = is_recording ? index->episodes.count : run;
        if (ARRAY_PUSH(&index->episodes, *episode) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int fill_index(Sealer *sealer) {
    const Segment *segment = sealer->segment;
    const Index *from = &segment->index;
    Index *index = &sealer->batch.index;
    int r = ARRAY_PUSH(&index->infos,
                       (BatchInfo){segment->header.uptime, segment_journal_batches(segment),
                                   segment_until(segment)});
    for (size_t i = 0; r == 0 && i < from->hosts.count; i++)
        r = ARRAY_PUSH(&index->hosts, from->hosts.items[i]);
    for (size_t i = 0; r == 0 && i < from->events.count; i++) {
        r = ARRAY_PUSH(&index->events, from->events.items[i]);
        if (r == 0 && sealer->stats[i].samples > 0)
            r = ARRAY_PUSH(&index->stats, sealer->stats[i]);
    }
    return r ?: merge_spans(from, index) ?: merge_health(from, index) ?: merge_episodes(from, index);
}

static int write_parts(Sealer *sealer) {
    Batch *batch = &sealer->batch;
    int r = sort_frames(sealer->segment)
                ?: sealer_init(sealer)
                ?: for_each_row(sealer, sum_row, count_row)
                ?: (sealer->thin ? drop_unreached_frames(sealer) : 0);
    if (r < 0)
        return r;
    sealed_add_dictionary(sealer->segment, batch);
    r = totals_write_functions(&sealer->totals, batch)
            ?: totals_write_minutes(&sealer->totals, batch)
            ?: write_tree(sealer) ?: for_each_row(sealer, NULL, keep_row);
    if (r < 0)
        return r;
    write_kept_rows(sealer);
    array_clear(&sealer->kept);
    return totals_write_stacks(&sealer->totals, batch) ?: copy_lives(sealer);
}

static int seal_segment(Segment *segment, bool thin, int output, uint64_t *room) {
    CLEANUP(sealer_clear) Sealer sealer = {.segment = segment, .thin = thin, .batch.tight = true};
    int r = segment_load_tree(segment);
    if (r < 0 || segment->damage || segment->usable_batches == 0)
        return segment->damage ? -EBADMSG : r;
    r = write_parts(&sealer) ?: fill_index(&sealer);
    if (r < 0 || segment->damage)
        return r ?: -EBADMSG;
    SegmentHeader header = segment->header;
    header.flags = SEGMENT_SEALED | (thin ? SEGMENT_THINNED : 0);
    /* Whatever a later release meant by others was not copied. */
    header.compatible_flags = thin ? SEGMENT_HAS_SUBSET : 0;
    return sealed_write(&sealer.batch, header, output, room);
}

int seal_file(int input, int output, const SealOptions *options) {
    struct stat status;
    if (fstat(input, &status) < 0)
        return negative_errno();
    uint64_t room = options->max_size ?: UINT64_MAX, size = status.st_size;
    for (uint64_t offset = 0; offset < size;) {
        if (options->stop && atomic_load(options->stop))
            return -ECANCELED;
        CLEANUP(segment_clear) Segment segment;
        int r = segment_open(input, size, offset, &segment);
        if (r == 0)
            r = segment_is_thinned(&segment) ? -EALREADY
                                             : seal_segment(&segment, options->thin, output, &room);
        if (r < 0)
            return r;
        offset = segment.end;
    }
    return 0;
}
