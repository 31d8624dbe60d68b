/* The half of query/scan.h that works within one segment.
 *
 * - Samples and totals hold the same values, so each event is read from exactly one kind of part,
 *   which best_part() chooses. Reading two would count it twice.
 * - A visitor gets a row that is already cut to the window. For an interval sample, `whole_row` has
 *   the row as it was stored.
 * - Names are tested once for each frame and then passed down the tree, so a row costs the same
 *   however deep its stack is.
 * - Only the rows that the visitor takes count in the coverage, so a report's total is that of its
 *   rows. */
#include "query/copies.h"
#include "query/gauge.h"
#include "query/scan.h"

static const EventStats *stats_of(const Segment *segment, uint32_t event) {
    ARRAY_FOREACH(stats, &segment->index.stats)
        if (stats->event == event)
            return stats;
    return NULL;
}

const EventStats *thinned_stats(const Segment *segment, uint32_t event) {
    const EventStats *stats = segment_is_thinned(segment) ? stats_of(segment, event) : NULL;
    return stats && stats->has_stacks && segment->index.events.items[event].shape != SHAPE_GAUGE
               ? stats
               : NULL;
}

bool scan_can_use_totals(const Scan *scan, PartKind kind, uint32_t event) {
    const Segment *segment = scan->segment;
    const EventStats *stats = stats_of(segment, event);
    if (!stats || !segment_is_sealed(segment) || !segment_has_part(segment, kind, event))
        return false;
    if (has_only_totals(segment, event))
        return true;
    /* A minute's total does not count the intervals that began before it. */
    bool ends_by_minute =
        kind == PART_MINUTE_TOTALS && scan_event(scan, event)->shape == SHAPE_POINT;
    return scan->overlap.preceding.count == 0 && !(scan->needs & (NEEDS_THREADS | NEEDS_TIMES)) &&
           (stats->first >= scan->since ||
            (ends_by_minute && scan->since % NSEC_PER_MINUTE == 0)) &&
           (stats->last <= scan->until || (ends_by_minute && scan->until % NSEC_PER_MINUTE == 0));
}

void scan_count(Scan *scan, PartKind kind, uint32_t event, const Amount *amount) {
    CoverageBuilder *builder = &scan->builder;
    Coverage *coverage = &builder->coverage;
    if (amount->samples == 0 && amount->value == 0)
        return;
    coverage->samples = add_saturating(coverage->samples, amount->samples);
    coverage->value = add_saturating(coverage->value, amount->value);
    if (scan->latest_readings_only || scan_event(scan, event)->shape != SHAPE_GAUGE)
        amount_add(&scan->sum, amount);
    coverage_builder_add_event(builder, scan_event(scan, event));
    if (kind == PART_SAMPLES && thinned_stats(scan->segment, event))
        coverage->resolution = MAX(coverage->resolution, NSEC_PER_SEC);
    if (kind == PART_SAMPLES || !has_only_totals(scan->segment, event))
        return;

    const EventStats *stats = stats_of(scan->segment, event);
    if (kind == PART_MINUTE_TOTALS) {
        coverage->resolution = MAX(coverage->resolution, NSEC_PER_MINUTE);
    } else {
        coverage->resolution = MAX(coverage->resolution, stats->last - stats->first);
        range_include(&builder->thinned.since, &builder->thinned.until, stats->first, stats->last);
    }
}

/* That time then counts in no rate, and is not drawn as idle. Another store may still have it. */
static void skip_thinned(Scan *scan) {
    CoverageBuilder *builder = &scan->builder;
    const Index *index = &scan->segment->index;
    builder->coverage.thinned_skipped = true;
    ARRAY_FOREACH(span, &index->spans)
        if (scan->query->store_count == 1)
            builder->failed |= ARRAY_PUSH(&builder->coverage.unobserved, *span) < 0;
}

/* PART_KIND_COUNT if there is none. */
static PartKind best_part(Scan *scan, uint32_t event) {
    if (scan_event(scan, event)->shape == SHAPE_GAUGE)
        return PART_SAMPLES;
    unsigned needs = scan->needs;
    bool is_thinned = has_only_totals(scan->segment, event);
    bool by_time = needs & NEEDS_MINUTES;
    if (scan->sum_level > 0)
        return needs & NEEDS_STACKS || scan->weighs_sums ? PART_STACK_TOTALS : PART_MINUTE_TOTALS;
    if (is_thinned && scan_needs_more_than_totals(scan)) {
        skip_thinned(scan);
        return PART_KIND_COUNT;
    }
    /* Where a thinned window is not split by time, it must widen alike for every report. */
    if ((by_time || !is_thinned) && !(needs & NEEDS_STACKS) &&
        scan_can_use_totals(scan, PART_MINUTE_TOTALS, event))
        return PART_MINUTE_TOTALS;
    if ((!by_time || is_thinned) && scan_can_use_totals(scan, PART_STACK_TOTALS, event))
        return PART_STACK_TOTALS;
    return PART_SAMPLES;
}

/* Gives each node what the names on its path say. */
static int test_stacks(Scan *scan) {
    Segment *segment = scan->segment;
    CLEANUP(freep) uint32_t *of_frame = calloc(segment->frames.count + 1, sizeof(*of_frame));
    scan->stack_names.count = 0;
    if (!of_frame || ARRAY_EXTEND(&scan->stack_names, segment->tree.count) < 0)
        return -ENOMEM;
    uint32_t *of_node = scan->stack_names.items;
    for (size_t i = 0; i < segment->frames.count; i++) {
        const char *name = late_namer_display(&scan->namer, &segment->frames.items[i]);
        if (!name)
            return -ENOMEM;
        int r = matcher_test_name(&scan->matcher, name, scan->error);
        bool is_pruned =
            segment->frames.items[i].kind == FRAME_MARKER && streq(name, FRAME_NAME_PRUNED);
        of_frame[i] = r | (is_pruned ? NAME_HIDES_OTHERS : 0);
        if (r >= 0 && i % 1024 == 0)
            r = scan_report_progress(scan, segment->offset);
        if (r < 0)
            return r;
    }
    const Node *nodes = segment->tree.items;
    for (size_t i = 1; i < segment->tree.count; i++)
        of_node[i] = of_node[nodes[i].parent] | of_frame[nodes[i].frame];
    return 0;
}

static bool ends_at_own(const Scan *scan) {
    return scan->query->selection->ends_at_own && scan->needs & NEEDS_STACKS;
}

static int prepare_rows(Scan *scan) {
    int r = scan->needs & NEEDS_STACKS ? segment_load_tree(scan->segment) : 0;
    const Selection *selection = scan->query->selection;
    if (r == 0 && selection_tests_names(selection))
        r = test_stacks(scan);
    if (r == 0 && selection->hides_idle)
        r = own_code_find_signs(&scan->own_code, scan->segment);
    if (r == 0 && ends_at_own(scan))
        r = own_code_find_leaves(&scan->own_code, scan->segment);
    r = r ?: copies_find(&scan->copies, scan);
    return r == 0 && scan->latest_readings_only ? gauge_find_latest_readings(scan) : r;
}

/* Returns whether anything of the row is in the window. */
static bool cut_sample(Scan *scan, Row *row, Amount *amount) {
    const EventType *event = scan_event(scan, row->event);
    if (!row_is_interval(row, event)) {
        if (row->time < scan->since || row->time >= scan->until)
            return false;
    } else {
        nsec_t since = MAX(row->time, scan->since);
        nsec_t until = MIN(row->time + row->duration, scan->until);
        if (since >= until)
            return false;
        scan->whole_row = *row;
        row->value = row_value_within(row, since, until);
        row->time = since;
        row->duration = until - since;
    }
    *amount = (Amount){row->value, row->merged ?: 1, row->count, row_total_duration(row, event)};
    return true;
}

/* Gives a total the time that it spans. A minute is cut to the window as if it were even. */
static bool cut_total(const Scan *scan, const Part *part, const EventStats *stats, Row *row,
                      Amount *amount) {
    *amount = (Amount){row->value, row->merged, row->count, row->duration};
    nsec_t since = stats->first, until = stats->last;
    if (part->kind == PART_MINUTE_TOTALS) {
        until = MIN(until, row->time + NSEC_PER_MINUTE);
        since = MAX(since, row->time);
    }
    row->time = since;
    row->duration = until - since;
    if (part->kind == PART_STACK_TOTALS)
        return true;

    since = MAX(since, scan->since);
    until = MIN(until, scan->until);
    if (since >= until)
        return false;
    amount->value = row->value = row_value_within(row, since, until);
    row->time = since;
    row->duration = until - since;
    return true;
}

static bool takes_stack(Scan *scan, const Row *row) {
    unsigned names = scan->stack_names.items[row->stack];
    uint64_t *undecided = &scan->builder.coverage.undecided_value;
    if (matcher_doubts_stack(&scan->matcher, names) &&
        (scan->part_kind != PART_SAMPLES ||
         scan_overlaps(scan, row->time, row_end(row, scan_event(scan, row->event)))))
        *undecided = add_saturating(*undecided, row->value);
    return matcher_takes_stack(&scan->matcher, names);
}

static bool takes_row(Scan *scan, const Row *row) {
    return scan->takes_source.bytes.items[row->source] &&
           (!(scan->needs & NEEDS_THREADS) || matcher_takes_cpu(&scan->matcher, row->cpu)) &&
           (!selection_tests_names(scan->query->selection) || takes_stack(scan, row)) &&
           (!scan->latest_readings_only || scan_event(scan, row->event)->shape != SHAPE_GAUGE ||
            gauge_is_latest_reading(scan, row));
}

static bool sets_apart(Scan *scan, const Row *row, const Amount *amount) {
    bool is_idle = scan->takes_source.bytes.items[row->source] & SOURCE_MAY_IDLE &&
                   own_code_is_idle(&scan->own_code, row->stack);
    uint64_t *idle = &scan->builder.coverage.idle_value;
    if (is_idle)
        *idle = add_saturating(*idle, amount->value);
    return is_idle;
}

static int visit_part(Scan *scan, const Part *part, RowVisitor visit, void *context) {
    const EventStats *stats = stats_of(scan->segment, part->event);
    int r = scan_report_progress(scan, part->offset)
                ?: segment_read_rows(scan->segment, part, &scan->rows);
    size_t first_rest = SIZE_MAX;
    if (r == 0 && part->kind == PART_SAMPLES)
        r = copies_remove(&scan->copies, part - scan->segment->index.parts.items, &scan->rows,
                          &first_rest);
    scan->part_kind = part->kind;
    Amount sum = {0};
    uint32_t event = 0;
    for (size_t i = 0; r == 0 && i < scan->rows.count; i++) {
        Row *row = &scan->rows.items[i];
        Amount amount;
        if (!takes_row(scan, row) ||
            !(part->kind == PART_SAMPLES ? cut_sample(scan, row, &amount)
                                         : cut_total(scan, part, stats, row, &amount)) ||
            sets_apart(scan, row, &amount))
            continue;
        if (ends_at_own(scan))
            row->stack = scan->own_code.leaves.items[row->stack];
        if (i >= first_rest)
            amount.samples = 0;
        if (row->merged > 1 && scan->needs & (NEEDS_STACKS | NEEDS_THREADS) &&
            scan_row_is_drawn(scan, row))
            scan->builder.coverage.drawn_squares += (double)amount.value * (double)amount.value;
        r = visit(scan, context, row, &amount);
        if (r == ROW_PASSED_OVER) {
            r = 0;
            continue;
        }
        if (row->event != event) {
            scan_count(scan, part->kind, event, &sum);
            sum = (Amount){0};
            event = row->event;
        }
        amount_add(&sum, &amount);
    }
    scan_count(scan, part->kind, event, &sum);
    return r;
}

static bool has_wanted_samples(const Scan *scan, const Part *part) {
    bool may_have_waits = segment_is_sealed(scan->segment)
                              ? part->event == PART_ANY_EVENT ||
                                    scan_event(scan, part->event)->shape == SHAPE_INTERVAL
                              : part->last == STORE_MAX_TIME;
    return scan_overlaps(scan, part->first, part->last) &&
           (part->last_batch >= scan->first_batch || may_have_waits);
}

int scan_rows(Scan *scan, RowVisitor visit, SegmentVisitor end_part, void *context) {
    const Index *index = &scan->segment->index;
    CLEANUP(freep) PartKind *kinds = calloc(index->events.count + 1, sizeof(*kinds));
    if (!kinds)
        return -ENOMEM;
    for (size_t i = 0; i < index->events.count; i++)
        kinds[i] = scan->takes_event.bytes.items[i] ? best_part(scan, i) : PART_KIND_COUNT;

    bool is_prepared = false;
    ARRAY_FOREACH(part, &index->parts) {
        PartKind wanted = part->event == PART_ANY_EVENT ? PART_SAMPLES : kinds[part->event];
        if (part->kind != wanted || wanted == PART_KIND_COUNT ||
            (wanted == PART_SAMPLES && !has_wanted_samples(scan, part)))
            continue;
        int r = (is_prepared ? 0 : prepare_rows(scan)) ?: visit_part(scan, part, visit, context);
        if (r == 0 && end_part)
            r = end_part(scan, context);
        if (r < 0)
            return r;
        is_prepared = true;
    }
    return 0;
}
