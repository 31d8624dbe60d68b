/* Gathers what `explain` searches, in one pass, since a day's segments are too many to read twice.
 *
 * - All strings are interned in the coverage, so keys compare by their pointers and outlive the
 *   segment that they came from.
 * - The tables `curves`, `gauges` and `lives` give an entry the index that it has in the History's
 *   array, so the two must grow together. What is known by a segment's ids is reset for each
 *   segment.
 * - Steps are numbered through all spans, leaving out the time between them. A row that lasts is
 *   spread evenly over the steps that it touches.
 * - A point's variance is the sum of each value times what one of its samples stands for, so an
 *   event that is measured exactly has none. */
#include "query/history.h"

#include <signal.h>

#include "query/scan.h"
#include "runtimes/origin.h"

#define SOURCE_IS_IGNORED UINT32_MAX
#define MAX_GAUGES 100000
#define MAX_MARKS 10000

typedef struct GaugeKey {
    const char *event, *cgroup;
    uint64_t pid;
    nsec_t start_time;
} GaugeKey;

typedef struct LifeKey {
    uint64_t pid;
    nsec_t start_time;
} LifeKey;

typedef struct FunctionKey {
    uint32_t curve, frame;
} FunctionKey;

typedef struct Historian {
    const HistoryOptions *options;
    History *history;
    ARRAY(size_t) first_steps;   /* by span */
    Table curves, gauges, lives; /* their indexes are those in the history */
    Buffer text;
    StoredLives read;
    /* For the segment at hand. */
    ARRAY(uint32_t) by_source; /* a curve's or a gauge's index, plus 1 */
    Table by_function;         /* likewise */
    ARRAY(Who) places;         /* by cgroup, once `unit` is set */
} Historian;

static void historian_clear(Historian *historian) {
    array_clear(&historian->first_steps);
    table_clear(&historian->curves);
    table_clear(&historian->gauges);
    table_clear(&historian->lives);
    buffer_clear(&historian->text);
    array_clear(&historian->read);
    array_clear(&historian->by_source);
    table_clear(&historian->by_function);
    array_clear(&historian->places);
}

void history_clear(History *history) {
    ARRAY_FOREACH(curve, &history->curves)
        array_clear(&curve->points);
    ARRAY_FOREACH(gauge, &history->gauges)
        array_clear(&gauge->readings);
    array_clear(&history->curves);
    array_clear(&history->gauges);
    array_clear(&history->marks);
    array_clear(&history->lives);
    array_clear(&history->spans);
    coverage_clear(&history->coverage);
}

Span history_step_span(const History *history, size_t step) {
    nsec_t offset = (nsec_t)step * history->step;
    const Span *span = history->spans.items;
    for (; offset >= span_length(*span) && span + 1 < history->spans.items + history->spans.count;
         span++)
        offset -= span_length(*span);
    return (Span){span->since + offset, span->since + offset + history->step};
}

void curve_add_to(const Curve *curve, double *values, double *variances) {
    ARRAY_FOREACH(point, &curve->points) {
        values[point->step] += point->value;
        variances[point->step] += point->variance;
    }
}

bool life_has_failed(Ending ending, uint32_t status) {
    /* A JVM or a shell that is asked to stop exits with 128 and the signal's number. */
    unsigned signal = ending == ENDING_KILLED ? status : status - 128;
    bool was_stopped =
        signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGPIPE;
    return (ending == ENDING_KILLED || ending == ENDING_EXITED) && status != 0 && !was_stopped;
}

static const char *keep(Scan *scan, const char *text) {
    return coverage_builder_string(&scan->builder, text ?: "") ?: "";
}

static const char *value_of(Historian *historian, Scan *scan, KeyKind kind, const Sample *sample) {
    historian->text.bytes.count = 0;
    key_append_value((Key){kind}, sample, &historian->text);
    return keep(scan, buffer_text(&historian->text));
}

static Who who_of(Historian *historian, Scan *scan, const Sample *sample) {
    Who *place =
        &historian->places
             .items[sample->cgroup ? sample->cgroup - scan->segment->cgroups.items + 1 : 0];
    if (!place->unit) {
        *place = (Who){value_of(historian, scan, KEY_UNIT, sample), keep(scan, ""),
                       value_of(historian, scan, KEY_CONTAINER, sample),
                       value_of(historian, scan, KEY_POD, sample)};
        if (*place->pod)
            place->unit = place->cgroup;
        else if (!*place->unit)
            place->cgroup = value_of(historian, scan, KEY_CGROUP, sample);
    }
    Who who = *place;
    who.app = value_of(historian, scan, KEY_APP, sample);
    return who;
}

static ssize_t ensure_curve(Historian *historian, Scan *scan, CurveKey key, const char *unit) {
    History *history = historian->history;
    ssize_t index = table_intern(&historian->curves, &key);
    if (index < (ssize_t)history->curves.count)
        return index;
    if (index == HISTORY_MAX_CURVES)
        return error_set(scan->error, -E2BIG,
                         "the window has over %d combinations of an event, a unit and an app; take "
                         "a shorter one",
                         HISTORY_MAX_CURVES);
    return ARRAY_PUSH(&history->curves, (Curve){key, keep(scan, unit)}) ?: index;
}

static ssize_t ensure_gauge(Historian *historian, Scan *scan, const Sample *sample) {
    History *history = historian->history;
    const ProcessInfo *process = sample->process;
    GaugeKey key = {keep(scan, sample->event->name),
                    keep(scan, sample->cgroup ? sample->cgroup->path : NULL),
                    process ? process->pid : ID_UNKNOWN, process ? process->start_time : 0};
    ssize_t index = history->gauges.count < MAX_GAUGES ? table_intern(&historian->gauges, &key)
                                                       : table_find(&historian->gauges, &key);
    if (index < (ssize_t)history->gauges.count)
        return index == -ENOENT ? SOURCE_IS_IGNORED - 1 : index;
    Gauge gauge = {key.event, keep(scan, sample->event->unit), who_of(historian, scan, sample),
                   key.pid, key.start_time};
    return ARRAY_PUSH(&history->gauges, gauge) ?: index;
}

/* Returns what `by_source` gets, less 1. */
static ssize_t identify_source(Historian *historian, Scan *scan, uint32_t source) {
    Sample sample = segment_sample(scan->segment, source);
    if (sample.event->shape == SHAPE_GAUGE)
        return ensure_gauge(historian, scan, &sample);
    if (sample_label(&sample, "idle"))
        return SOURCE_IS_IGNORED - 1;
    CurveKey key = {
        keep(scan, sample.event->name),
        keep(scan, sample_label(&sample, "state") ?: sample_label(&sample, "operation")),
        keep(scan, ""), who_of(historian, scan, &sample)};
    return ensure_curve(historian, scan, key, sample.event->unit);
}

static ssize_t function_curve(Historian *historian, Scan *scan, uint32_t whole, uint32_t node) {
    uint32_t frame = node ? scan->segment->tree.items[node].frame : UINT32_MAX;
    uint32_t *known = table_ensure(&historian->by_function, &(FunctionKey){whole, frame});
    if (!known || *known)
        return known ? (ssize_t)*known - 1 : -ENOMEM;
    Curve curve = historian->history->curves.items[whole];
    Frame *code = node ? &scan->segment->frames.items[frame] : NULL;
    /* A server's framework waits for its next request in the same way as for an answer. */
    bool is_named = code && (streq(curve.key.event, "cpu") || frame_origin(code) == ORIGIN_APP);
    curve.key.function =
        keep(scan, is_named ? late_namer_display(&scan->namer, code) : FRAME_NAME_UNKNOWN);
    ssize_t index = ensure_curve(historian, scan, curve.key, curve.unit);
    *known = index + 1;
    return index;
}

static int make_dense(Curve *curve, size_t step_count) {
    Curve dense = *curve;
    dense.points = (__typeof__(dense.points)){0};
    if (ARRAY_EXTEND(&dense.points, step_count) < 0 || !dense.points.items)
        return -ENOMEM;
    for (uint32_t i = 0; i < step_count; i++)
        dense.points.items[i].step = i;
    ARRAY_FOREACH(point, &curve->points) {
        dense.points.items[point->step].value += point->value;
        dense.points.items[point->step].variance += point->variance;
    }
    array_clear(&curve->points);
    dense.is_dense = true;
    *curve = dense;
    return 0;
}

static int add_point(Curve *curve, size_t step_count, CurvePoint point) {
    curve->total += point.value;
    CurvePoint *last = curve->points.count ? &curve->points.items[curve->points.count - 1] : NULL;
    CurvePoint *same = curve->is_dense                    ? &curve->points.items[point.step]
                       : last && last->step == point.step ? last
                                                          : NULL;
    if (!same)
        return ARRAY_PUSH(&curve->points, point)
                   ?: curve->points.count > step_count / 2 ? make_dense(curve, step_count)
                                                           : 0;
    same->value += point.value;
    same->variance += point.variance;
    return 0;
}

/* What one of the row's samples stands for, or 0 where nothing was passed over. */
static double weight_of(const Scan *scan, const Row *row, const Amount *amount) {
    const EventType *event = scan_event(scan, row->event);
    if (scan->needs & NEEDS_STACKS && scan_row_is_drawn(scan, row))
        return (double)(row_is_interval(row, event) ? scan->whole_row.value : row->value);
    if (event->shape == SHAPE_POINT && event->period > 0)
        return (double)event->period;
    const Row *whole =
        scan->part_kind == PART_SAMPLES && row_is_interval(row, event) ? &scan->whole_row : row;
    uint64_t duration =
        scan->part_kind == PART_SAMPLES ? (uint64_t)whole->duration : amount->duration;
    bool is_counter = strchr(event->name, '.');
    bool is_exact = event->shape == SHAPE_INTERVAL && event->period == 0 &&
                    (whole->value <= duration || is_counter);
    return is_exact ? 0 : (double)whole->value / (double)MAX(amount->samples, 1);
}

static int add_to_curve(Historian *historian, Scan *scan, const Row *row, const Amount *amount,
                        Curve *curve) {
    const History *history = historian->history;
    bool is_spread =
        scan->part_kind != PART_SAMPLES || row_is_interval(row, scan_event(scan, row->event));
    Span own = {row->time, row->time + (is_spread ? row->duration : 1)};
    double rate = (double)row->value / (double)span_length(own),
           weight = weight_of(scan, row, amount);
    int r = 0;
    const Spans *spans = &history->spans;
    for (size_t i = COUNT_LEADING(at, spans->count, spans->items[at].until <= own.since);
         i < spans->count && spans->items[i].since < own.until; i++) {
        Span left = span_shared(own, spans->items[i]);
        nsec_t offset = left.since - spans->items[i].since,
               room = history->step - offset % history->step;
        size_t step = historian->first_steps.items[i] + offset / history->step;
        for (; r == 0 && span_length(left) > 0; left.since += room, room = history->step) {
            double value = rate * (double)MIN(room, span_length(left));
            r = add_point(curve, history->step_count,
                          (CurvePoint){step++, (float)value, (float)(value * weight)});
        }
    }
    return r;
}

static int add_reading(Gauge *gauge, nsec_t step, const Row *row) {
    GaugeReading *last =
        gauge->readings.count ? &gauge->readings.items[gauge->readings.count - 1] : NULL;
    if (last && row->time <= last->time)
        return 0;
    gauge->readings.count -= last && last->time / step == row->time / step;
    return ARRAY_PUSH(&gauge->readings, (GaugeReading){row->time, (double)row->value});
}

static int add_mark(Historian *historian, Scan *scan, const Row *row) {
    Sample sample = segment_sample(scan->segment, row->source);
    HistoryMark mark = {keep(scan, sample_label(&sample, "kind")), who_of(historian, scan, &sample),
                        sample.process ? sample.process->pid : ID_UNKNOWN, row->time};
    return historian->history->marks.count < MAX_MARKS
               ? ARRAY_PUSH(&historian->history->marks, mark)
               : 0;
}

static int add_row(Scan *scan, void *context, const Row *row, const Amount *amount) {
    Historian *historian = context;
    History *history = historian->history;
    uint32_t *known = &historian->by_source.items[row->source];
    const EventType *event = scan_event(scan, row->event);
    if (!*known && streq(event->name, "mark"))
        return add_mark(historian, scan, row);
    ssize_t index = *known ? *known - 1 : identify_source(historian, scan, row->source);
    if (index < 0 || (*known = index + 1) == SOURCE_IS_IGNORED)
        return (int)MIN(index, 0);
    if (event->shape == SHAPE_GAUGE)
        return add_reading(&history->gauges.items[index], history->step, row);
    if (historian->options->by_function &&
        (index = function_curve(historian, scan, index, row->stack)) < 0)
        return (int)index;
    return add_to_curve(historian, scan, row, amount, &history->curves.items[index]);
}

static int add_life(Historian *historian, Scan *scan, const Life *life) {
    History *history = historian->history;
    const ProcessInfo *process = life->process;
    Sample owner = {.host = life->host, .process = life->process, .cgroup = life->cgroup};
    bool is_short = life->time - process->start_time < HISTORY_MIN_LIFE &&
                    !life_has_failed(life->ending, life->status);
    if (life->count > 1 || !process->start_time || !matcher_takes_owner(&scan->matcher, &owner))
        return 0;
    LifeKey key = {process->pid, process->start_time};
    ssize_t index = table_find(&historian->lives, &key);
    if (index < 0 && is_short && life->ending != ENDING_RUNNING)
        return 0;
    history->lacks_lives |= index < 0 && history->lives.count == HISTORY_MAX_LIVES;
    if (index < 0 && !history->lacks_lives &&
        ((index = table_intern(&historian->lives, &key)) < 0 ||
         ARRAY_PUSH(&history->lives, (HistoryLife){0}) < 0))
        return -ENOMEM;
    if (index >= 0 && life->time >= history->lives.items[index].time)
        history->lives.items[index] = (HistoryLife){who_of(historian, scan, &owner),
                                                    keep(scan, process->name),
                                                    process->pid,
                                                    life->status,
                                                    life->ending,
                                                    process->start_time,
                                                    life->time,
                                                    life->cpu_time};
    return 0;
}

static int add_lives(Historian *historian, Scan *scan) {
    Segment *segment = scan->segment;
    int r = 0;
    ARRAY_FOREACH(part, &segment->index.parts) {
        if (r < 0 || part->kind != PART_LIVES ||
            (r = segment_read_lives(segment, part, &historian->read)) < 0)
            continue;
        for (size_t i = 0; r == 0 && i < historian->read.count; i++) {
            Life life = segment_life(segment, &historian->read.items[i]);
            r = add_life(historian, scan, &life);
        }
    }
    return r;
}

static int read_segment(Scan *scan, void *context) {
    Historian *historian = context;
    int r = scan_select_sources(scan);
    if (r <= 0)
        return r;
    historian->by_source.count = historian->places.count = 0;
    table_clear(&historian->by_function);
    if (ARRAY_EXTEND(&historian->by_source, scan->segment->sources.count) < 0 ||
        ARRAY_EXTEND(&historian->places, scan->segment->cgroups.count + 1) < 0)
        return -ENOMEM;
    return scan_rows(scan, add_row, NULL, historian)
               ?: historian->options->with_lives ? add_lives(historian, scan)
                                                 : 0;
}

static int lay_out_steps(Historian *historian) {
    History *history = historian->history;
    ARRAY_FOREACH(span, historian->options->spans) {
        if (ARRAY_PUSH(&history->spans, *span) < 0 ||
            ARRAY_PUSH(&historian->first_steps, history->step_count) < 0)
            return -ENOMEM;
        history->step_count += span_length(*span) / history->step;
    }
    return 0;
}

static int compare_starts(const void *left, const void *right) {
    const HistoryLife *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->pid, b->pid);
}

int query_history(const Query *query, const HistoryOptions *options, History *ret, Error *error) {
    CLEANUP(history_clear) History history = {.step = options->step};
    CLEANUP(historian_clear)
    Historian historian = {options,
                           &history,
                           .curves = TABLE_OF_KEYS(CurveKey),
                           .gauges = TABLE_OF_KEYS(GaugeKey),
                           .lives = TABLE_OF_KEYS(LifeKey),
                           .by_function = TABLE_OF(FunctionKey, uint32_t)};
    const Spans *spans = options->spans;
    Selection selection = *query->selection;
    selection.since = spans->items[0].since;
    selection.until = spans->items[spans->count - 1].until;
    selection.ends_at_own = options->by_function;
    Query own = *query;
    own.selection = &selection;

    CLEANUP(scan_clear) Scan scan;
    int r = scan_init(&scan, &own, error) ?: lay_out_steps(&historian);
    scan.needs |= NEEDS_MINUTES | NEEDS_PROCESSES |
                  (options->step % NSEC_PER_MINUTE ? NEEDS_TIMES : 0) |
                  (options->by_function ? NEEDS_STACKS : 0);
    scan.adds_nothing_up = scan.reads_ahead = true;
    scan.only = spans;
    r = r ?: scan_run(&scan, read_segment, &historian);
    scan.builder.thinned = (Span){0}; /* the steps are fixed, so the window must not widen */
    if ((r = scan_finish(&scan, r, &history.coverage)) < 0)
        return r;
    ARRAY_SORT(&history.lives, compare_starts);
    *ret = history;
    history = (History){0};
    return 0;
}
