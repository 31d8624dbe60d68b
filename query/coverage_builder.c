#include "query/coverage_builder.h"

#include "query/selection.h"

#define MIN_GAP NSEC_PER_SEC

void coverage_builder_init(CoverageBuilder *builder) {
    *builder = (CoverageBuilder){
        .events = STRING_TABLE(),
        .tallies = STRING_TABLE(),
        .notes = STRING_TABLE_OF(const char *),
    };
}

void coverage_builder_clear(CoverageBuilder *builder) {
    coverage_clear(&builder->coverage);
    array_clear(&builder->spans);
    array_clear(&builder->last_notes);
    table_clear(&builder->events);
    table_clear(&builder->tallies);
    table_clear(&builder->notes);
}

#define BUILDER_PUSH(builder, array, ...) ((builder)->failed |= ARRAY_PUSH(array, __VA_ARGS__) < 0)

const char *coverage_builder_string(CoverageBuilder *builder, const char *text) {
    if (!text)
        return NULL;
    ssize_t index = table_intern(&builder->coverage.strings, text);
    builder->failed |= index < 0;
    return index < 0 ? "" : table_key(&builder->coverage.strings, index);
}

void coverage_builder_add_header(CoverageBuilder *builder, const Segment *segment) {
    const SegmentHeader *header = &segment->header;
    StoreCoverage *store = &builder->coverage.store;
    store->size += segment->end - segment->offset;
    if (header->version == 0)
        return;
    store->segments++;
    store->samples += header->samples;
    if (header->last > 0)
        range_include(&store->first, &store->last, header->first, header->last);
    if (header->max_size > 0) {
        store->max_size = header->max_size;
        store->max_age = header->max_age;
    }
    if (segment_is_thinned(segment)) {
        store->thinned_segments++;
        store->thinned_size += segment->end - segment->offset;
        store->thinned_samples += header->samples;
        store->thinned_until = MAX(store->thinned_until, header->last);
    }
}

static EventType own_event(CoverageBuilder *builder, const EventType *event) {
    return (EventType){coverage_builder_string(builder, event->name),
                       coverage_builder_string(builder, event->unit), event->shape, event->period};
}

static void shorten_period(EventType *event, nsec_t period) {
    if (period > 0 && (event->period == 0 || period < event->period))
        event->period = period;
}

static void add_event_stats(CoverageBuilder *builder, const EventType *type,
                            const EventStats *stats) {
    Coverage *coverage = &builder->coverage;
    ssize_t index = table_intern(&builder->events, type->name);
    if (index == (ssize_t)coverage->events.count)
        BUILDER_PUSH(builder, &coverage->events, (EventCoverage){.type = own_event(builder, type)});
    builder->failed |= index < 0;
    if (builder->failed)
        return;
    EventCoverage *event = &coverage->events.items[index];
    shorten_period(&event->type, type->period);
    event->samples += stats->samples;
    event->has_stacks |= stats->has_stacks != 0;
    range_include(&event->first, &event->last, stats->first, stats->last);
}

static void add_tally(CoverageBuilder *builder, const Tally *tally) {
    Coverage *coverage = &builder->coverage;
    ssize_t index = table_intern(&builder->tallies, tally->name);
    if (index == (ssize_t)coverage->tallies.count)
        BUILDER_PUSH(builder, &coverage->tallies,
                     (Tally){coverage_builder_string(builder, tally->name), 0});
    builder->failed |= index < 0;
    if (!builder->failed)
        coverage->tallies.items[index].amount += tally->amount;
}

static void add_host(CoverageBuilder *builder, const char *name) {
    const char *host = coverage_builder_string(builder, name);
    ARRAY_FOREACH(known, &builder->coverage.hosts)
        if (*known == host)
            return;
    BUILDER_PUSH(builder, &builder->coverage.hosts, host);
}

void coverage_builder_add_index(CoverageBuilder *builder, const Segment *segment, uint64_t file) {
    const Index *index = &segment->index;
    FileRange *files = &builder->coverage.files;
    *files = (FileRange){files->end ? MIN(files->first, file) : file, MAX(files->end, file + 1)};
    ARRAY_FOREACH(stats, &index->stats)
        add_event_stats(builder, &index->events.items[stats->event], stats);
    ARRAY_FOREACH(tally, &index->tallies)
        add_tally(builder, tally);
    ARRAY_FOREACH(host, &index->hosts)
        add_host(builder, *host);
    ARRAY_FOREACH(span, &index->spans)
        BUILDER_PUSH(builder, &builder->spans, *span);
    if (index->spans.count == 0)
        BUILDER_PUSH(builder, &builder->spans, (Span){segment->header.first, segment->header.last});

    /* Each segment restates the notes in force, but an import knows of none. */
    if (index->spans.count > 0 || index->notes.count > 0)
        builder->last_notes.count = 0;
    ARRAY_FOREACH(note, &index->notes)
        BUILDER_PUSH(builder, &builder->last_notes,
                     (Note){coverage_builder_string(builder, note->key),
                            coverage_builder_string(builder, note->text)});
}

void coverage_builder_end_store(CoverageBuilder *builder) {
    ARRAY_FOREACH(note, &builder->last_notes) {
        const char **text = table_ensure(&builder->notes, note->key);
        builder->failed |= !text;
        if (text)
            *text = note->text;
    }
    builder->last_notes.count = 0;
}

void coverage_builder_add_damage(CoverageBuilder *builder, const char *path,
                                 const Segment *segment) {
    if (segment->damage)
        BUILDER_PUSH(builder, &builder->coverage.damage,
                     (Damage){coverage_builder_string(builder, path), segment->damage_offset,
                              segment->damage});
}

void coverage_builder_add_event(CoverageBuilder *builder, const EventType *event) {
    EventType *selected = &builder->coverage.event;
    if (!selected->name)
        *selected = own_event(builder, event);
    shorten_period(selected, event->period);
}

static int compare_spans(const void *left, const void *right) {
    const Span *a = left, *b = right;
    return COMPARE(a->since, b->since);
}

/* For records that start with their name. */
static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void add_gap(CoverageBuilder *builder, nsec_t since, nsec_t until) {
    if (until - since < MIN_GAP)
        return;
    BUILDER_PUSH(builder, &builder->coverage.gaps, (Span){since, until});
    builder->coverage.recorded -= until - since;
}

static void find_gaps(CoverageBuilder *builder) {
    Coverage *coverage = &builder->coverage;
    nsec_t reached = coverage->since;
    coverage->recorded = coverage->until - coverage->since;
    ARRAY_SORT(&builder->spans, compare_spans);
    ARRAY_FOREACH(span, &builder->spans) {
        add_gap(builder, reached, MIN(span->since, coverage->until));
        reached = MAX(reached, span->until);
    }
    add_gap(builder, reached, coverage->until);
}

/* Closes the open ends at those of the stores, and takes in the thinned data that was read. */
static void settle_window(CoverageBuilder *builder, nsec_t since, nsec_t until) {
    Coverage *coverage = &builder->coverage;
    nsec_t last = floor_millisecond(coverage->store.last + NSEC_PER_MSEC - 1);
    if (since == TIME_MIN && last > 0)
        since = MIN(floor_millisecond(coverage->store.first), until);
    else if (since == TIME_MIN)
        since = until == TIME_MAX ? 0 : until;
    if (until == TIME_MAX)
        until = MAX(last, since);
    if (builder->thinned.until > 0) {
        coverage->files = (FileRange){0};
        since = MIN(since, builder->thinned.since);
        until = MAX(until, builder->thinned.until);
    }
    coverage->since = MIN(MAX(since, 0), STORE_MAX_TIME);
    coverage->until = MIN(MAX(until, coverage->since), STORE_MAX_TIME);
}

int coverage_builder_finish(CoverageBuilder *builder, nsec_t since, nsec_t until, Coverage *ret) {
    Coverage *coverage = &builder->coverage;
    settle_window(builder, since, until);
    find_gaps(builder);
    for (size_t i = 0; i < builder->notes.count; i++) {
        const char *text = *(const char **)table_value(&builder->notes, i);
        if (text)
            BUILDER_PUSH(
                builder, &coverage->notes,
                (Note){coverage_builder_string(builder, table_key(&builder->notes, i)), text});
    }
    ARRAY_SORT(&coverage->events, compare_names);
    ARRAY_SORT(&coverage->hosts, compare_names);
    ARRAY_SORT(&coverage->tallies, compare_names);
    ARRAY_SORT(&coverage->notes, compare_names);
    if (builder->failed)
        return -ENOMEM;
    if (ret) {
        *ret = *coverage;
        *coverage = (Coverage){0};
    }
    return 0;
}
