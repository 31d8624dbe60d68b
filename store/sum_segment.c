#include "store/sum_segment.h"

#include <math.h>

#include "store/frame_order.h"
#include "store/sealed_parts.h"
#include "store/sum.h"

enum {
    /* From these a window of some ten million samples is drawn; a shorter one reads its files. */
    SAMPLES_PER_FIRST_RUN = 24,
    FULL_NODES = 300000,
    FULL_ENTRIES = 80000,
    MAX_MINUTE_ENTRIES = 4 * FULL_ENTRIES,
    FULL_PERCENT = 50,
};

typedef struct ScopeKey {
    uint32_t host, cgroup;
} ScopeKey;

typedef struct ScopeSize {
    double rows, value;
} ScopeSize;

/* One event of one input. Its maps go by the input's ids, and have the sum's plus 1. */
typedef struct Adder {
    SumSegment *sum;
    Segment *input;
    const EventStats *stats;
    const EventType *event;
    uint64_t *bound;
    ARRAY(uint32_t) sources, nodes;
    ARRAY(uint32_t) path;
    Rows rows;
    FunctionTotals functions;
    Subset subset;
    uint64_t minute_steps;
} Adder;

static void adder_clear(Adder *adder) {
    array_clear(&adder->sources);
    array_clear(&adder->nodes);
    array_clear(&adder->path);
    array_clear(&adder->rows);
    array_clear(&adder->functions);
    subset_clear(&adder->subset);
}

int sum_segment_init(SumSegment *sum) {
    *sum = (SumSegment){.functions = TABLE_OF(TotalKey, FunctionTotal),
                        .minutes = TABLE_OF(TotalKey, Sums)};
    return interner_init(&sum->interner) ?: tree_builder_init(&sum->nodes);
}

void sum_segment_clear(SumSegment *sum) {
    interner_clear(&sum->interner);
    tree_builder_clear(&sum->nodes);
    array_clear(&sum->stats);
    table_clear(&sum->functions);
    table_clear(&sum->minutes);
    array_clear(&sum->stacks);
}

static ssize_t intern_source(Adder *adder, uint32_t source, bool as_scope) {
    Sample sample = segment_sample(adder->input, source);
    ProcessInfo program;
    sample.tid = ID_UNKNOWN;
    sample.thread = NULL;
    if (as_scope) {
        sample.process = NULL;
        sample.label_count = 0;
    } else if (sample.process && adder->stats->has_stacks) {
        const ProcessInfo *own = sample.process;
        program = (ProcessInfo){ID_UNKNOWN, ID_UNKNOWN, ID_UNKNOWN, own->uid,
                                0,          own->name,  own->app,   own->user};
        sample.process = &program;
    }
    return interner_source(&adder->sum->interner, &sample, sample.host);
}

static ssize_t map_source(Adder *adder, uint32_t source) {
    uint32_t *known = &adder->sources.items[source];
    ssize_t id = *known ? (ssize_t)*known - 1 : intern_source(adder, source, false);
    *known = MAX(id + 1, 0);
    return id;
}

static ssize_t map_stack(Adder *adder, uint32_t node) {
    const Node *nodes = adder->input->tree.items;
    uint32_t *known = adder->nodes.items;
    for (adder->path.count = 0; node != 0 && !known[node]; node = nodes[node].parent)
        if (ARRAY_PUSH(&adder->path, node) < 0)
            return -ENOMEM;
    ssize_t id = node ? known[node] - 1 : 0;
    while (id >= 0 && adder->path.count > 0) {
        node = adder->path.items[--adder->path.count];
        ssize_t frame =
            interner_frame(&adder->sum->interner, &adder->input->frames.items[nodes[node].frame]);
        id = frame < 0 ? frame : tree_builder_add(&adder->sum->nodes, (Node){id, frame});
        known[node] = MAX(id + 1, 0);
    }
    return id;
}

static void raise_bound(Adder *adder, Sums sums) {
    unsigned __int128 bound = *adder->bound;
    bound = bound + sums.value + sums.samples + sums.count + sums.duration;
    *adder->bound = (uint64_t)MIN(bound, (unsigned __int128)UINT64_MAX);
}

static Sums sums_of_total(const Row *row) {
    return (Sums){row->value, row->merged, row->count, (uint64_t)row->duration};
}

static int add_stats(Adder *adder, uint32_t source, uint64_t samples) {
    SumSegment *sum = adder->sum;
    uint32_t event = interner_sources(&sum->interner)[source].event;
    if (ARRAY_EXTEND(&sum->stats, event + 1) < 0)
        return -ENOMEM;
    EventStats *stats = &sum->stats.items[event];
    stats->event = event;
    stats->has_stacks |= adder->stats->has_stacks;
    stats->samples += samples;
    range_include(&stats->first, &stats->last, adder->stats->first, adder->stats->last);
    return 0;
}

/* Of totals by minute or of samples. Fails with -E2BIG if those span too many minutes. */
static int add_minutes(Adder *adder, const Part *part) {
    Table *minutes = &adder->sum->minutes;
    bool is_total = part->kind == PART_MINUTE_TOTALS;
    int r = segment_read_rows(adder->input, part, &adder->rows);
    for (size_t i = 0; r == 0 && i < adder->rows.count; i++) {
        const Row *row = &adder->rows.items[i];
        Sums sums = is_total ? sums_of_total(row) : sums_of(row, adder->event);
        ssize_t source = map_source(adder, row->source);
        if (source < 0 || add_stats(adder, source, sums.samples) < 0)
            return -ENOMEM;
        raise_bound(adder, sums);
        ssize_t steps =
            is_total ? sums_add(minutes, (TotalKey){source, row->time / NSEC_PER_MINUTE}, sums)
                     : sums_add_by_minute(minutes, source, row, adder->event);
        r = (int)MIN(steps, 0);
        if (r == 0 && ((adder->minute_steps += steps) > TOTALS_MAX_MINUTE_STEPS ||
                       minutes->count > MAX_MINUTE_ENTRIES))
            r = -E2BIG;
    }
    return r;
}

static int add_functions(Adder *adder, const Part *part) {
    SumSegment *sum = adder->sum;
    int r = segment_read_function_totals(adder->input, part, &adder->functions);
    ssize_t scope = 0;
    ARRAY_FOREACH(total, &adder->functions) {
        if (total == adder->functions.items || total[-1].source != total->source)
            scope = intern_source(adder, total->source, true);
        ssize_t frame =
            total->frame
                ? interner_frame(&sum->interner, &adder->input->frames.items[total->frame - 1]) + 1
                : 0;
        FunctionTotal *known = scope < 0 || frame < 0
                                   ? NULL
                                   : table_ensure(&sum->functions, &(TotalKey){scope, frame});
        if (!known)
            return -ENOMEM;
        *known = (FunctionTotal){scope, frame, known->self + total->self,
                                 known->total + total->total, known->samples + total->samples};
    }
    return r;
}

static ScopeSize *scope_of(const Adder *adder, Table *scopes, const Row *row) {
    const Source *source = &adder->input->sources.items[row->source];
    return table_ensure(scopes, &(ScopeKey){source->host, source->cgroup});
}

/* Of a sum, every cgroup keeps the same share, as the first level has favoured the small ones. */
static int list_candidates(Adder *adder, bool is_of_sum) {
    CLEANUP(table_clear) Table scopes = TABLE_OF(ScopeKey, ScopeSize);
    ARRAY_FOREACH(row, &adder->rows) {
        ScopeSize *size = scope_of(adder, &scopes, row);
        if (!size)
            return -ENOMEM;
        size->rows++;
        size->value += (double)row->value;
    }
    double roots = 0;
    for (size_t i = 0; i < scopes.count; i++)
        roots += sqrt(((const ScopeSize *)table_value(&scopes, i))->rows);
    double rows = (double)adder->rows.count;
    double wanted = rows / (segment_is_thinned(adder->input) ? SUM_FAN_OUT : SAMPLES_PER_FIRST_RUN);
    ARRAY_FOREACH(row, &adder->rows) {
        const ScopeSize *size = scope_of(adder, &scopes, row);
        ssize_t source = map_source(adder, row->source);
        if (!size || source < 0)
            return -ENOMEM;
        double runs = is_of_sum ? size->rows / SUM_FAN_OUT : wanted * sqrt(size->rows) / roots;
        uint64_t run_value = (uint64_t)fmin(size->value / runs + 1, 0x1p62);
        if (ARRAY_PUSH(&adder->subset.candidates,
                       (Candidate){row->value, run_value, source, row->stack}) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* Of samples, or of another sum's subset. */
static int add_stacks(Adder *adder, const Part *part) {
    bool is_of_sum = part->kind == PART_STACK_TOTALS;
    int r = segment_read_rows(adder->input, part, &adder->rows)
                ?: list_candidates(adder, is_of_sum) ?: subset_draw(&adder->subset, part->checksum + adder->stats->first);
    if (r < 0)
        return r;
    Row *rows = adder->rows.items;
    const uint32_t *leaders = adder->subset.leaders.items;
    for (size_t i = 0; !is_of_sum && i < adder->rows.count; i++) {
        rows[i].duration = (nsec_t)row_total_duration(&rows[i], adder->event);
        rows[i].merged = rows[i].merged ?: 1;
    }
    for (size_t i = 0; i < adder->rows.count; i++) {
        Row *leader = &rows[leaders[i]];
        if (leader == &rows[i])
            continue;
        leader->value += rows[i].value;
        leader->merged += rows[i].merged;
        leader->count += rows[i].count;
        leader->duration = (nsec_t)((uint64_t)leader->duration + (uint64_t)rows[i].duration);
    }
    for (size_t i = 0; r == 0 && i < adder->rows.count; i++) {
        if (leaders[i] != i)
            continue;
        ssize_t node = map_stack(adder, rows[i].stack);
        uint32_t source = adder->sources.items[rows[i].source] - 1;
        Row row = {.duration = rows[i].duration,
                   .value = rows[i].value,
                   .count = rows[i].count,
                   .merged = rows[i].merged,
                   .source = source,
                   .stack = node,
                   .cpu = ID_UNKNOWN,
                   .event = interner_sources(&adder->sum->interner)[source].event};
        r = node < 0 ? -ENOMEM : ARRAY_PUSH(&adder->sum->stacks, row);
    }
    return r;
}

static int add_parts(Adder *adder, PartKind kind, int (*add)(Adder *adder, const Part *part)) {
    int r = 0;
    ARRAY_FOREACH(part, &adder->input->index.parts)
        if (r == 0 && part->kind == kind && part->event == adder->stats->event)
            r = add(adder, part);
    return r;
}

int sum_segment_add(SumSegment *sum, Segment *input, bool is_of_sum, const EventStats *stats,
                    uint64_t *bound) {
    CLEANUP(adder_clear)
    Adder adder = {sum, input, stats, &input->index.events.items[stats->event], bound};
    PartKind of_stacks = is_of_sum ? PART_STACK_TOTALS : PART_SAMPLES;
    PartKind of_minutes = segment_has_part(input, PART_MINUTE_TOTALS, stats->event)
                              ? PART_MINUTE_TOTALS
                              : PART_SAMPLES;
    /* What the first release thinned has no samples. */
    if (adder.event->shape == SHAPE_GAUGE ||
        (!is_of_sum && !segment_has_part(input, PART_SAMPLES, stats->event)))
        return SUM_LACKS_ALL;
    int r = ARRAY_EXTEND(&adder.sources, input->sources.count)
                ?: add_parts(&adder, of_minutes, add_minutes);
    if (r < 0)
        return r == -E2BIG ? SUM_LACKS_ALL : r;

    int lacks = stats->has_stacks ? SUM_LACKS_PIDS : 0;
    if (!segment_has_part(input, PART_FUNCTION_TOTALS, stats->event))
        return lacks | SUM_LACKS_STACKS;
    return ARRAY_EXTEND(&adder.nodes, input->tree.count)
               ?: add_parts(&adder, PART_FUNCTION_TOTALS, add_functions)
               ?: add_parts(&adder, of_stacks, add_stacks) ?: lacks;
}

bool sum_segment_is_full(const SumSegment *sum) {
    return sum->nodes.tree.count >= FULL_NODES ||
           interner_percent_full(&sum->interner) >= FULL_PERCENT ||
           sum->functions.count >= FULL_ENTRIES ||
           MAX(sum->minutes.count, sum->stacks.count) >= FULL_ENTRIES;
}

bool sum_segment_can_take(const SumSegment *sum, const Segment *input) {
    return sum->nodes.tree.count + input->tree.count <= FORMAT_MAX_NODES;
}

static int compare_function_totals(const void *left, const void *right, void *sources) {
    const FunctionTotal *a = left, *b = right;
    const Source *source = sources;
    return COMPARE(source[a->source].event, source[b->source].event)
               ?: COMPARE(a->source, b->source) ?: COMPARE(a->frame, b->frame);
}

/* Inputs can know one function by different frames. Its totals go to the first of them. */
static int write_functions(SumSegment *sum, const Segment *segment, const uint32_t *new_ids,
                           Batch *batch) {
    const Frame *frames = segment->frames.items;
    const Source *sources = segment->sources.items;
    FunctionTotal *totals = (FunctionTotal *)sum->functions.values;
    size_t count = sum->functions.count;
    if (count == 0)
        return 0;
    for (FunctionTotal *total = totals; total < totals + count; total++) {
        total->frame = total->frame ? new_ids[total->frame - 1] + 1 : 0;
        while (total->frame > 1 &&
               frames_are_one_function(&frames[total->frame - 2], &frames[total->frame - 1]))
            total->frame--;
    }
    qsort_r(totals, count, sizeof(*totals), compare_function_totals, (void *)sources);

    CLEANUP(array_clear) FunctionTotals rows = {0};
    for (size_t i = 0; i < count; i++) {
        FunctionTotal *total = &totals[i], *next = i + 1 < count ? total + 1 : NULL;
        if (next && next->source == total->source && next->frame == total->frame) {
            next->self += total->self;
            next->total += total->total;
            continue;
        }
        if (ARRAY_PUSH(&rows, *total) < 0)
            return -ENOMEM;
        uint32_t event = sources[total->source].event;
        if (!next || sources[next->source].event != event ||
            (next->source != total->source &&
             rows.count + segment->frames.count >= FORMAT_MAX_RECORDS))
            function_totals_write(&rows, event, batch);
    }
    table_clear(&sum->functions);
    return 0;
}

static int write_stacks(SumSegment *sum, const Segment *segment, Batch *batch) {
    CLEANUP(freep) uint32_t *codes = calloc(segment->tree.count, sizeof(*codes));
    if (!codes)
        return -ENOMEM;
    ARRAY_FOREACH(row, &sum->stacks)
        codes[row->stack]++;
    int r = tree_write(&segment->tree, segment->frames.count, codes, &batch->payload);
    batch_add_part(batch, (Part){.kind = PART_TREE, .event = PART_ANY_EVENT});
    ARRAY_FOREACH(row, &sum->stacks)
        row->stack = codes[row->stack];
    rows_sort(sum->stacks.items, sum->stacks.count);
    rows_write_by_event(sum->stacks.items, sum->stacks.count, segment->index.events.items,
                        PART_STACK_TOTALS, batch);
    return r;
}

static int fill_index(const SumSegment *sum, Index *index) {
    const Interner *interner = &sum->interner;
    int r = ARRAY_PUSH(&index->infos, (BatchInfo){0});
    for (size_t i = 0; r == 0 && i < interner->hosts.count; i++)
        r = ARRAY_PUSH(&index->hosts, table_key(&interner->hosts, i));
    for (size_t i = 0; r == 0 && i < interner->events.count; i++)
        r = ARRAY_PUSH(&index->events, interner_events(interner)[i]);
    ARRAY_FOREACH(stats, &sum->stats)
        if (r == 0 && stats->last > 0)
            r = ARRAY_PUSH(&index->stats, *stats);
    return r;
}

#define KEYS_OF(table) \
    { (void *)(table).keys, (table).count }

/* It borrows all, and sorting its frames spoils the interner's table of them. */
static Segment view_of(const SumSegment *sum) {
    const Interner *interner = &sum->interner;
    return (Segment){
        .index.events = KEYS_OF(interner->events),
        .processes = KEYS_OF(interner->processes),
        .cgroups = KEYS_OF(interner->cgroups),
        .labels = {interner->labels.items, interner->labels.count},
        .sources = KEYS_OF(interner->sources),
        .frames = KEYS_OF(interner->frames),
        .tree = sum->nodes.tree,
    };
}

static bool fits_format(const Segment *segment, size_t text_size) {
    const size_t counts[] = {segment->processes.count, segment->cgroups.count,
                             segment->labels.count, segment->sources.count, segment->frames.count};
    for (size_t i = 0; i < ELEMENTSOF(counts); i++)
        if (counts[i] >= FORMAT_MAX_RECORDS)
            return false;
    return text_size <= FORMAT_MAX_PAYLOAD / 2;
}

static int write_segment(SumSegment *sum, int output, uint64_t *room) {
    Segment segment = view_of(sum);
    if (!fits_format(&segment, sum->interner.text_size))
        return -EFBIG;
    array_clear(&sum->nodes.first_children);
    table_clear(&sum->nodes.later_children);
    CLEANUP(batch_clear) Batch batch = {.tight = true};
    CLEANUP(freep) uint32_t *new_ids = calloc(segment.frames.count + 1, sizeof(*new_ids));
    if (!new_ids || sealed_sort_frames(&segment, new_ids) < 0)
        return -ENOMEM;
    sealed_add_dictionary(&segment, &batch);
    return write_functions(sum, &segment, new_ids, &batch)
               ?: sums_write(&segment, &sum->minutes, PART_MINUTE_TOTALS, &batch)
               ?: write_stacks(sum, &segment, &batch)
               ?: fill_index(sum, &batch.index)
               ?: sealed_write(&batch, (SegmentHeader){.flags = SEGMENT_SEALED}, output, room);
}

int sum_segment_write(SumSegment *sum, int output, uint64_t *room) {
    int r = sum->stats.count > 0 ? write_segment(sum, output, room) : 0;
    sum_segment_clear(sum);
    return sum_segment_init(sum) ?: r;
}
