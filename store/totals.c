#include "store/totals.h"

#include "store/frame_order.h"

enum {
    MAX_SCOPE_ENTRIES = 327000,
    MAX_ENTRIES = 81000,
    /* Totals by stack are worth their bytes if each spares a reader this many samples. */
    MIN_SAMPLES_PER_STACK = 8,
};

/* In `by_scope`, the entry that counts a scope's samples. */
#define DETAIL_SAMPLES UINT32_MAX

static int find_first_alike(const Segment *segment, bool by_process, uint32_t *first_of) {
    CLEANUP(table_clear) Table firsts = TABLE_OF(Source, uint32_t);
    for (size_t i = 0; i < segment->sources.count; i++) {
        Source key = segment->sources.items[i];
        key.tid = 0;
        key.thread = NULL;
        if (!by_process)
            key.process = key.first_label = key.label_count = 0;
        uint32_t *first = table_ensure(&firsts, &key);
        if (!first)
            return -ENOMEM;
        *first = *first ?: i + 1;
        first_of[i] = *first - 1;
    }
    return 0;
}

int totals_init(Totals *totals, const Segment *segment, bool thinning) {
    *totals = (Totals){
        .segment = segment,
        .thinning = thinning,
        .context_of = calloc(segment->sources.count + 1, sizeof(uint32_t)),
        .scope_of = calloc(segment->sources.count + 1, sizeof(uint32_t)),
        .by_scope = TABLE_OF(TotalKey, uint64_t),
        .by_minute = TABLE_OF(TotalKey, Sums),
        .by_stack = TABLE_OF(TotalKey, Sums),
        .has_scopes = true,
        .has_minutes = true,
        .has_stacks = !thinning,
    };
    if (!totals->context_of || !totals->scope_of)
        return -ENOMEM;
    return find_first_alike(segment, true, totals->context_of)
               ?: find_first_alike(segment, false, totals->scope_of);
}

void totals_clear(Totals *totals) {
    free(TAKE_PTR(totals->context_of));
    free(TAKE_PTR(totals->scope_of));
    table_clear(&totals->by_scope);
    table_clear(&totals->by_minute);
    table_clear(&totals->by_stack);
}

static void give_up(Table *table, bool *has) {
    table_clear(table);
    *has = false;
}

Sums sums_of(const Row *row, const EventType *event) {
    return (Sums){row->value, row->merged ?: 1, row->count, row_total_duration(row, event)};
}

int sums_add(Table *table, TotalKey key, Sums amount) {
    Sums *sums = table_ensure(table, &key);
    if (!sums)
        return -ENOMEM;
    sums->value += amount.value;
    sums->samples += amount.samples;
    sums->count += amount.count;
    sums->duration += amount.duration;
    return 0;
}

static int add_to_scope(Totals *totals, const Row *row) {
    const uint32_t details[] = {row->stack, DETAIL_SAMPLES};
    const uint64_t amounts[] = {row->value, row->merged ?: 1};
    for (size_t i = 0; i < ELEMENTSOF(details); i++) {
        uint64_t *sum =
            table_ensure(&totals->by_scope, &(TotalKey){totals->scope_of[row->source], details[i]});
        if (!sum)
            return -ENOMEM;
        *sum += amounts[i];
    }
    if (totals->by_scope.count > MAX_SCOPE_ENTRIES)
        give_up(&totals->by_scope, &totals->has_scopes);
    return 0;
}

ssize_t sums_add_by_minute(Table *table, uint32_t source, const Row *row, const EventType *event) {
    Sums amount = sums_of(row, event);
    TotalKey key = {source, row->time / NSEC_PER_MINUTE};
    ssize_t minutes = 0;
    for (nsec_t start = key.detail * NSEC_PER_MINUTE; start < row_end(row, event); key.detail++) {
        if (row_is_interval(row, event)) {
            nsec_t end = start + NSEC_PER_MINUTE;
            Row piece = *row;
            piece.value = amount.value = row_value_within(row, start, end);
            piece.duration = MIN(row->time + row->duration, end) - MAX(row->time, start);
            amount.duration = row_total_duration(&piece, event);
        }
        if (++minutes > MAX_ENTRIES)
            return -E2BIG;
        if (sums_add(table, key, amount) < 0)
            return -ENOMEM;
        amount.samples = amount.count = 0;
        start += NSEC_PER_MINUTE;
    }
    return minutes;
}

static int add_to_minutes(Totals *totals, const Row *row) {
    ssize_t minutes = sums_add_by_minute(&totals->by_minute, totals->context_of[row->source], row,
                                         &totals->segment->index.events.items[row->event]);
    if (minutes == -ENOMEM)
        return -ENOMEM;
    if (minutes < 0 || totals->by_minute.count > MAX_ENTRIES ||
        (totals->minute_steps += minutes) > TOTALS_MAX_MINUTE_STEPS)
        give_up(&totals->by_minute, &totals->has_minutes);
    return 0;
}

/* No total exceeds the sum of every amount of every row. */
static bool might_overflow(Totals *totals, const Row *row) {
    const EventType *event = &totals->segment->index.events.items[row->event];
    __uint128_t requests = event->shape == SHAPE_POINT ? MAX(row->count, 1) : 1;
    __uint128_t sum = requests * (uint64_t)row->duration + totals->grand_sum + row->value +
                      row->count + (row->merged ?: 1);
    totals->grand_sum = MIN(sum, (__uint128_t)INT64_MAX);
    return sum > INT64_MAX;
}

int totals_add(Totals *totals, const Row *row) {
    totals->rows++;
    if (might_overflow(totals, row)) { /* a reader then uses the samples, and can say so */
        give_up(&totals->by_scope, &totals->has_scopes);
        give_up(&totals->by_minute, &totals->has_minutes);
        give_up(&totals->by_stack, &totals->has_stacks);
        return totals->thinning ? -EOVERFLOW : 0;
    }
    if (totals->has_scopes && add_to_scope(totals, row) < 0)
        return -ENOMEM;
    return totals->has_minutes ? add_to_minutes(totals, row) : 0;
}

int totals_add_stack(Totals *totals, const Row *row) {
    if (!totals->has_stacks)
        return 0;
    const EventType *event = &totals->segment->index.events.items[row->event];
    Sums sums = sums_of(row, event);
    int r =
        sums_add(&totals->by_stack, (TotalKey){totals->context_of[row->source], row->stack}, sums);
    if (totals->by_stack.count > MIN(totals->rows / MIN_SAMPLES_PER_STACK, (uint64_t)MAX_ENTRIES))
        give_up(&totals->by_stack, &totals->has_stacks);
    return r;
}

void function_totals_write(FunctionTotals *rows, uint32_t event, Batch *batch) {
    uint64_t scale = 0;
    ARRAY_FOREACH(row, rows)
        scale = greatest_common_divisor(row->total, greatest_common_divisor(row->self, scale));
    scale = scale ?: 1;
    ARRAY_FOREACH(row, rows) {
        row->self /= scale;
        row->total = row->total / scale - row->self;
    }
    layout_write(&function_total_layout, rows->items, rows->count, &batch->payload);
    batch_add_part(batch, (Part){.kind = PART_FUNCTION_TOTALS, .event = event, .scale = scale});
    rows->count = 0;
}

typedef struct SumsOrder {
    const Table *table;
    const Source *sources;
} SumsOrder;

static int compare_entries(const void *left, const void *right, void *context) {
    const SumsOrder *order = context;
    const TotalKey *a = table_key(order->table, *(const uint32_t *)left);
    const TotalKey *b = table_key(order->table, *(const uint32_t *)right);
    return COMPARE(order->sources[a->source].event, order->sources[b->source].event)
               ?: COMPARE(a->source, b->source) ?: COMPARE(a->detail, b->detail);
}

/* The indexes of a table's entries by event, source and detail, or NULL. */
static uint32_t *order_entries(const Segment *segment, const Table *table) {
    uint32_t *order = calloc(table->count + 1, sizeof(*order));
    if (!order)
        return NULL;
    for (size_t i = 0; i < table->count; i++)
        order[i] = i;
    qsort_r(order, table->count, sizeof(*order), compare_entries,
            &(SumsOrder){table, segment->sources.items});
    return order;
}

typedef struct FunctionTally {
    uint64_t self, total;
    uint32_t last_stack; /* so that recursion counts once */
} FunctionTally;

typedef struct FunctionSummer {
    const Segment *segment;
    uint32_t *function_of; /* by frame: the first frame of its function */
    FunctionTally *tallies;
    uint32_t stacks;
    FunctionTotal scope;
    FunctionTotals rows;
} FunctionSummer;

static void function_summer_clear(FunctionSummer *summer) {
    free(summer->function_of);
    free(summer->tallies);
    array_clear(&summer->rows);
}

/* Walks each stack whole. Summing up the tree would be quicker, but takes 16 bytes a node. */
static void sum_entry(FunctionSummer *summer, uint32_t detail, uint64_t value) {
    if (detail == DETAIL_SAMPLES) {
        summer->scope.samples = value;
        return;
    }
    const Node *nodes = summer->segment->tree.items;
    summer->scope.total += value;
    summer->stacks++;
    for (uint32_t node = detail; node != 0; node = nodes[node].parent) {
        FunctionTally *tally = &summer->tallies[summer->function_of[nodes[node].frame]];
        tally->self += node == detail ? value : 0;
        tally->total += tally->last_stack != summer->stacks ? value : 0;
        tally->last_stack = summer->stacks;
    }
}

static int end_scope(FunctionSummer *summer, uint32_t source) {
    summer->scope.source = source;
    int r = ARRAY_PUSH(&summer->rows, summer->scope);
    summer->scope = (FunctionTotal){0};
    for (uint32_t i = 0; r == 0 && i < summer->segment->frames.count; i++) {
        FunctionTally *tally = &summer->tallies[i];
        if (tally->total == 0 && tally->self == 0)
            continue;
        r = ARRAY_PUSH(&summer->rows, (FunctionTotal){source, i + 1, tally->self, tally->total, 0});
        *tally = (FunctionTally){0};
    }
    return r;
}

int totals_write_functions(Totals *totals, Batch *batch) {
    const Segment *segment = totals->segment;
    const Source *sources = segment->sources.items;
    const Frame *frames = segment->frames.items;
    size_t frame_count = segment->frames.count;
    Table *table = &totals->by_scope;
    CLEANUP(freep) uint32_t *order = order_entries(segment, table);
    CLEANUP(function_summer_clear)
    FunctionSummer summer = {
        .segment = segment,
        .function_of = calloc(frame_count + 1, sizeof(uint32_t)),
        .tallies = calloc(frame_count + 1, sizeof(FunctionTally)),
    };
    if (!order || !summer.function_of || !summer.tallies)
        return -ENOMEM;
    for (size_t i = 1; i < frame_count; i++)
        summer.function_of[i] =
            frames_are_one_function(&frames[i - 1], &frames[i]) ? summer.function_of[i - 1] : i;

    for (size_t i = 0; i < table->count; i++) {
        const TotalKey *key = table_key(table, order[i]);
        const TotalKey *next = i + 1 < table->count ? table_key(table, order[i + 1]) : NULL;
        sum_entry(&summer, key->detail, *(const uint64_t *)table_value(table, order[i]));
        if (next && next->source == key->source)
            continue;
        if (end_scope(&summer, key->source) < 0)
            return -ENOMEM;
        uint32_t event = sources[key->source].event;
        if (!next || sources[next->source].event != event ||
            summer.rows.count + frame_count >= FORMAT_MAX_RECORDS)
            function_totals_write(&summer.rows, event, batch);
    }
    table_clear(table);
    return 0;
}

int sums_write(const Segment *segment, Table *table, PartKind kind, Batch *batch) {
    CLEANUP(freep) uint32_t *order = order_entries(segment, table);
    CLEANUP(freep) Row *rows = calloc(MIN(table->count + 1, (size_t)ROWS_PER_PART), sizeof(*rows));
    if (!order || !rows)
        return -ENOMEM;

    for (size_t i = 0, count = 0; i < table->count; i++) {
        const TotalKey *key = table_key(table, order[i]);
        const Sums *sums = table_value(table, order[i]);
        rows[count++] = (Row){
            .time = kind == PART_MINUTE_TOTALS ? key->detail * NSEC_PER_MINUTE : 0,
            .stack = kind == PART_STACK_TOTALS ? key->detail : 0,
            .source = key->source,
            .event = segment->sources.items[key->source].event,
            .cpu = ID_UNKNOWN,
            .value = sums->value,
            .merged = sums->samples,
            .count = sums->count,
            .duration = (nsec_t)sums->duration,
        };
        if (count == ROWS_PER_PART || i + 1 == table->count) {
            rows_write_by_event(rows, count, segment->index.events.items, kind, batch);
            count = 0;
        }
    }
    table_clear(table);
    return 0;
}

int totals_write_minutes(Totals *totals, Batch *batch) {
    return sums_write(totals->segment, &totals->by_minute, PART_MINUTE_TOTALS, batch);
}

int totals_write_stacks(Totals *totals, Batch *batch) {
    return sums_write(totals->segment, &totals->by_stack, PART_STACK_TOTALS, batch);
}
