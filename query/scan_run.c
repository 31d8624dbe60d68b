/* A scan from its start to its finish. */
#include "query/scan_walk.h"

/* How far around the window `descendants` looks for ancestors. */
#define FAMILY_SPAN NSEC_PER_DAY

void scan_need_keys(Scan *scan, const Key *keys, size_t count) {
    for (size_t i = 0; i < count; i++) {
        KeyKind kind = keys[i].kind;
        if (kind == KEY_THREAD || kind == KEY_TID || kind == KEY_CPU)
            scan->needs |= NEEDS_THREADS;
        else if (kind >= KEY_USER)
            scan->needs |= NEEDS_PROCESSES | (kind == KEY_PID ? NEEDS_PIDS : 0);
    }
}

static int init_parts(Scan *scan, const Query *query, Error *error) {
    *scan = (Scan){
        .query = query,
        .error = error,
        .since = query->selection->since,
        .until = query->selection->until,
        .latest_readings = TABLE_OF(GaugeOwner, nsec_t),
    };
    late_namer_init(&scan->namer, query);
    coverage_builder_init(&scan->builder, &scan->matcher);
    return matcher_init(&scan->matcher, query->selection);
}

void scan_clear(Scan *scan) {
    matcher_clear(&scan->matcher);
    late_namer_clear(&scan->namer);
    coverage_builder_clear(&scan->builder);
    table_clear(&scan->latest_readings);
    buffer_clear(&scan->takes_event);
    buffer_clear(&scan->takes_source);
    array_clear(&scan->stack_names);
    own_code_clear(&scan->own_code);
    array_clear(&scan->rows);
    overlap_clear(&scan->overlap);
    copies_clear(&scan->copies);
}

/* A segment does not say which host a process was on, so it counts for each that it has. */
static int meet_processes(Scan *scan, void *family) {
    Segment *segment = scan->segment;
    int r = segment_load_sources(segment);
    ARRAY_FOREACH(host, &segment->index.hosts)
        for (size_t i = 0; r == 0 && i < segment->processes.count; i++)
            r = family_add(family, *host, &segment->processes.items[i]);
    return r;
}

int scan_init(Scan *scan, const Query *query, Error *error) {
    const Selection *selection = query->selection;
    if (error)
        error->message[0] = 0;
    int r = init_parts(scan, query, error);
    for (KeyKind kind = 0; kind < KEY_KIND_COUNT; kind++)
        if (selection->keys[kind].count > 0)
            scan_need_keys(scan, &(Key){.kind = kind}, 1);
    if (selection_tests_names(selection))
        scan->needs |= NEEDS_STACKS;
    if (selection->hides_idle)
        scan->needs |= NEEDS_STACKS | NEEDS_PROCESSES;
    if (r < 0 || selection->descendants.count == 0)
        return r;

    /* An ancestor that was idle in the window may be known only from when it started or ended. */
    scan->needs |= NEEDS_PROCESSES | NEEDS_PIDS;
    Scan around = {
        .query = query,
        .error = error,
        .since = MAX(scan->since, 0) - FAMILY_SPAN,
        .until = MIN(scan->until, STORE_MAX_TIME) + FAMILY_SPAN,
    };
    CLEANUP(scan_clear) Scan preview = {0};
    Family *family = &scan->matcher.family;
    return scan_preview(&around, &preview, meet_processes, family)
               ?: coverage_merge_damage(&scan->builder.coverage, &preview.builder.coverage)
               ?: family_settle(family, &selection->descendants);
}

static int walk_as_preview(const Scan *scan, Scan *preview, const Walk *walk) {
    int r = init_parts(preview, scan->query, scan->error);
    preview->since = scan->since;
    preview->until = scan->until;
    preview->is_preview = true;
    return r ?: scan_walk(preview, walk);
}

int scan_preview(const Scan *scan, Scan *preview, SegmentVisitor visit, void *context) {
    return walk_as_preview(scan, preview, &(Walk){visit, context});
}

static int note_place(Scan *preview, void *overlap) {
    SegmentPlace place = scan_place(preview);
    int r = scan_select_events(preview);
    return r <= 0 ? r : overlap_add(overlap, preview->segment, &place);
}

int scan_run(Scan *scan, SegmentVisitor visit, void *context) {
    CLEANUP(scan_clear) Scan preview = {0};
    /* Copies of a life need no search, as the latest one replaces the others. */
    bool may_meet_copies = scan->query->store_count > 1 && visit && !scan->seeks_lives;
    int r = may_meet_copies
                ? walk_as_preview(scan, &preview, &(Walk){note_place, &scan->overlap, true})
                : 0;
    return r ?: scan_walk(scan, &(Walk){visit, context});
}

/* With nothing selected, the event is described by what the stores know of it. */
static void settle_event(Scan *scan) {
    Coverage *coverage = &scan->builder.coverage;
    const Patterns *wanted = &scan->query->selection->keys[KEY_EVENT];
    const char *name = wanted->count > 0 ? wanted->items[0] : EVENT_DEFAULT;
    ARRAY_FOREACH(event, &coverage->events)
        if (!coverage->event.name && matcher_takes_event(&scan->matcher, event->type.name))
            coverage->event = event->type;
    if (!coverage->event.name)
        coverage->event = (EventType){.name = coverage_builder_string(&scan->builder, name),
                                      .unit = "nanoseconds"};
    if (wanted->count == 1 && strcasecmp(name, EVENT_WALL) == 0) {
        coverage->event.name = EVENT_WALL;
        coverage->event.shape = SHAPE_INTERVAL;
    }
}

static int check_sum(const Scan *scan) {
    const EventType *event = &scan->builder.coverage.event;
    const char *what = amount_find_overflow(&scan->sum), *other_unit = scan->builder.other_unit;
    if (scan->adds_nothing_up || (!what && !other_unit))
        return 0;
    if (other_unit)
        return error_set(scan->error, -EDOM,
                         "some '%.100s' samples are in %.30s and some in %.30s, which cannot be "
                         "added up; select one kind by its store, host or time",
                         event->name, event->unit, other_unit);
    return error_set(scan->error, -EOVERFLOW,
                     "the %s of the selected '%.100s' samples add up to more than 2^63 - 1, the "
                     "most that a report can give; select fewer with --since, --until or --app",
                     what, event->name);
}

int scan_finish(Scan *scan, int result, Coverage *ret) {
    if (result >= 0) {
        settle_event(scan);
        result = check_sum(scan) ?: coverage_builder_finish(&scan->builder, scan->since, scan->until, ret) ?: result;
    }
    if (result >= 0 || !scan->error || scan->error->message[0])
        return result;
    if (result == -ENOMEM)
        return error_out_of_memory(scan->error);
    return error_set(scan->error, result, "the query was stopped: %m");
}

int query_coverage(const Query *query, Coverage *ret, Error *error) {
    CLEANUP(scan_clear) Scan scan;
    int r = scan_init(&scan, query, error) ?: scan_run(&scan, NULL, NULL);
    return scan_finish(&scan, r, ret);
}

static int verify_segment(Scan *scan, void *context) {
    uint64_t samples;
    int r = segment_verify(scan->segment, &samples);
    scan->builder.coverage.samples += samples;
    return r;
}

int query_verify(const Query *query, Coverage *ret, Error *error) {
    Query whole = *query;
    whole.selection = &SELECTION_ALL;
    CLEANUP(scan_clear) Scan scan;
    int r = scan_init(&scan, &whole, error) ?: scan_walk(&scan, &(Walk){verify_segment});
    return scan_finish(&scan, r, ret);
}
