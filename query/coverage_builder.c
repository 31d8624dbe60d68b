#include "query/coverage_builder.h"

#include "query/holes.h"

void coverage_builder_init(CoverageBuilder *builder, const Matcher *matcher) {
    *builder = (CoverageBuilder){
        .matcher = matcher,
        .events = STRING_TABLE(),
        .tallies = STRING_TABLE(),
        .notes = STRING_TABLE_OF(const char *),
    };
    episode_log_init(&builder->episodes, &builder->coverage);
}

void coverage_builder_clear(CoverageBuilder *builder) {
    coverage_clear(&builder->coverage);
    episode_log_clear(&builder->episodes);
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
    Span extent = segment_extent(segment);
    if (extent.until > 0)
        range_include(&store->first, &store->last, extent.since, extent.until);
    if (header->max_size > 0) {
        store->max_size = header->max_size;
        store->max_age = header->max_age;
    }
    if (segment_is_thinned(segment)) {
        store->thinned_segments++;
        store->thinned_size += segment->end - segment->offset;
        store->thinned_samples += header->samples;
        store->thinned_until = MAX(store->thinned_until, header->last);
        if (!(header->compatible_flags & SEGMENT_HAS_SUBSET))
            store->only_totals_until = MAX(store->only_totals_until, header->last);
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
    event->longest_period = MAX(event->longest_period, type->period);
    event->samples += stats->samples;
    event->has_stacks |= stats->has_stacks != 0;
    range_include(&event->first, &event->last, stats->first, stats->last);
}

static void add_tally(CoverageBuilder *builder, const Episode *tally) {
    Coverage *coverage = &builder->coverage;
    ssize_t index = table_intern(&builder->tallies, tally->text);
    if (index == (ssize_t)coverage->tallies.count)
        BUILDER_PUSH(builder, &coverage->tallies,
                     (Tally){coverage_builder_string(builder, tally->text), 0});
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
    ARRAY_FOREACH(host, &index->hosts)
        add_host(builder, *host);
    builder->failed |= episode_log_add_segment(&builder->episodes, segment, builder->matcher) < 0;

    /* Each segment restates the notes in force, but an import knows of none. */
    if (index->spans.count > 0 || index->notes.count > 0)
        builder->last_notes.count = 0;
    ARRAY_FOREACH(note, &index->notes)
        BUILDER_PUSH(builder, &builder->last_notes,
                     (Note){coverage_builder_string(builder, note->key),
                            coverage_builder_string(builder, note->text)});
}

void coverage_builder_end_file(CoverageBuilder *builder) {
    builder->failed |= episode_log_end_file(&builder->episodes) < 0;
}

void coverage_builder_end_store(CoverageBuilder *builder) {
    builder->episodes.store++;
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
    Damage damage = {path, segment->damage_offset, segment->damage};
    builder->failed |= damage.reason && coverage_add_damage(&builder->coverage, &damage) < 0;
}

void coverage_builder_add_event(CoverageBuilder *builder, const EventType *event) {
    EventType *selected = &builder->coverage.event;
    if (!selected->name)
        *selected = own_event(builder, event);
    else if (!streq(selected->name, event->name))
        builder->coverage.has_several_events = true;
    else if (!streq(selected->unit, event->unit))
        builder->other_unit = coverage_builder_string(builder, event->unit);
    shorten_period(selected, event->period);
}

/* For records that start with their name. */
static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

Span coverage_builder_window(const CoverageBuilder *builder, nsec_t since, nsec_t until) {
    const StoreCoverage *store = &builder->coverage.store;
    nsec_t last = floor_millisecond(store->last + NSEC_PER_MSEC - 1);
    if (since == TIME_MIN && last > 0)
        since = MIN(floor_millisecond(store->first), until);
    else if (since == TIME_MIN)
        since = until == TIME_MAX ? 0 : until;
    if (until == TIME_MAX)
        until = MAX(last, since);
    if (builder->thinned.until > 0) {
        since = MIN(since, builder->thinned.since);
        until = MAX(until, builder->thinned.until);
    }
    since = MIN(MAX(since, 0), STORE_MAX_TIME);
    return (Span){since, MIN(MAX(until, since), STORE_MAX_TIME)};
}

int coverage_builder_finish(CoverageBuilder *builder, nsec_t since, nsec_t until, Coverage *ret) {
    Coverage *coverage = &builder->coverage;
    Span window = coverage_builder_window(builder, since, until);
    coverage->since = window.since;
    coverage->until = window.until;
    if (builder->thinned.until > 0)
        coverage->files = (FileRange){0};
    ARRAY_FOREACH(episode, &coverage->episodes)
        if (episode->kind == EPISODE_TALLY)
            add_tally(builder, episode);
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
    if (builder->failed || holes_find(coverage, builder->matcher) < 0)
        return -ENOMEM;
    if (ret) {
        *ret = *coverage;
        *coverage = (Coverage){0};
    }
    return 0;
}
