/* Each column holds only what the rows before could not foretell. Rows lie by CPU and then by time,
 * so a timer's steps repeat and a thread tends to stay; a value is usually its event's period. */
#include "store/rows.h"

enum {
    COLUMN_TIME,
    COLUMN_CPU,
    COLUMN_RECENT_SOURCE,
    COLUMN_NEW_SOURCE,
    COLUMN_CLASS,
    COLUMN_PLACE,
    COLUMN_MERGED,
    COLUMN_DURATION,
    COLUMN_VALUE,
    COLUMN_COUNT,
    COLUMN_BATCH,
    COLUMN_WAIT,
    COLUMN_FINE_TIME,
};

enum {
    RECENT_SOURCES = 255,
    PLACE_SLOTS = 256,
};

/* What writer and reader both know of the rows so far. */
typedef struct Model {
    Row last;
    uint64_t scale;                  /* of durations and values: counters come in round steps */
    uint32_t recent[RECENT_SOURCES]; /* latest first */
    size_t recent_count;
    uint32_t last_new_source;
    uint32_t places[PLACE_SLOTS][STACK_CLASSES]; /* the last, by source */
} Model;

static uint64_t value_before(const Row *row, nsec_t time) {
    if (time <= row->time)
        return 0;
    if (time - row->time >= row->duration)
        return row->value;
    return (uint64_t)((unsigned __int128)row->value * (uint64_t)(time - row->time) /
                      (uint64_t)row->duration);
}

uint64_t row_value_within(const Row *row, nsec_t since, nsec_t until) {
    return value_before(row, until) - value_before(row, since);
}

void event_stats_add(EventStats *stats, const Row *row, const EventType *event) {
    stats->event = row->event;
    stats->has_stacks |= row->stack != 0;
    stats->samples += row->merged ?: 1;
    range_include(&stats->first, &stats->last, floor_millisecond(row->time), row_end(row, event));
}

static int compare_rows(const void *left, const void *right) {
    const Row *a = left, *b = right;
    if (a->event != b->event)
        return COMPARE(a->event, b->event);
    if (a->cpu != b->cpu)
        return COMPARE(a->cpu, b->cpu);
    if (a->cpu == ID_UNKNOWN && a->source != b->source)
        return COMPARE(a->source, b->source);
    return COMPARE(a->time, b->time) ?: COMPARE(a->stack, b->stack);
}

void rows_sort(Row *rows, size_t count) {
    if (count > 1)
        qsort(rows, count, sizeof(*rows), compare_rows);
}

/* Moves a source to the front, from `position` or, if that is past the end, from outside. */
static void promote_source(Model *model, size_t position, uint32_t source) {
    if (position == model->recent_count) {
        model->last_new_source = source;
        if (model->recent_count < RECENT_SOURCES)
            model->recent_count++;
        position = model->recent_count - 1;
    }
    if (position > 0)
        memmove(model->recent + 1, model->recent, position * sizeof(model->recent[0]));
    model->recent[0] = source;
}

static uint64_t expected_value(const Model *model, const Row *row, const EventType *event) {
    if (event->period > 0)
        return (uint64_t)event->period * (row->merged ?: 1);
    if (event->shape == SHAPE_INTERVAL)
        return row->duration;
    return event->shape == SHAPE_GAUGE && row->source == model->last.source ? model->last.value : 0;
}

static void write_row(Model *model, const Row *row, const EventType *event, Column *columns) {
    column_put_difference(&columns[COLUMN_TIME], row->time / NSEC_PER_MSEC,
                          model->last.time / NSEC_PER_MSEC);
    column_put_difference(&columns[COLUMN_CPU], row->cpu, model->last.cpu);

    size_t position = 0;
    while (position < model->recent_count && model->recent[position] != row->source)
        position++;
    column_put(&columns[COLUMN_RECENT_SOURCE], position < model->recent_count ? position + 1 : 0);
    if (position == model->recent_count)
        column_put_difference(&columns[COLUMN_NEW_SOURCE], row->source, model->last_new_source);
    promote_source(model, position, row->source);

    uint32_t class = row->stack % STACK_CLASSES;
    uint32_t *place = &model->places[row->source % PLACE_SLOTS][class];
    column_put(&columns[COLUMN_CLASS], class);
    column_put_difference(&columns[COLUMN_PLACE], row->stack >> STACK_CLASS_BITS, *place);
    *place = row->stack >> STACK_CLASS_BITS;

    column_put(&columns[COLUMN_MERGED], row->merged);
    column_put(&columns[COLUMN_DURATION], (uint64_t)row->duration / model->scale);
    column_put_difference(&columns[COLUMN_VALUE], row->value / model->scale,
                          expected_value(model, row, event) / model->scale);
    column_put(&columns[COLUMN_COUNT], row->count);
    column_put_difference(&columns[COLUMN_BATCH], row->batch, model->last.batch);
    column_put_difference(&columns[COLUMN_WAIT], row->wait, model->last.wait);
    column_put(&columns[COLUMN_FINE_TIME], row->time % NSEC_PER_MSEC);
    model->last = *row;
}

static Model model_for(const Part *part) {
    return (Model){.last = {.time = part->first, .batch = part->last_batch, .cpu = ID_UNKNOWN},
                   .scale = part->scale ?: 1};
}

void rows_write(const Row *rows, size_t count, const EventType *events, PartKind kind,
                Batch *batch) {
    Part part = {.kind = kind, .event = rows[0].event};
    for (const Row *row = rows; row < rows + count; row++) {
        nsec_t start = floor_millisecond(row->time), end = start + NSEC_PER_MSEC;
        if (kind == PART_SAMPLES) /* a journal learns later how long a wait lasts */
            end = row->wait && row->value == 0 ? STORE_MAX_TIME : row_end(row, &events[row->event]);
        range_include(&part.first, &part.last, start, end);
        part.last_batch = MAX(part.last_batch, row->batch);
        part.scale =
            greatest_common_divisor(greatest_common_divisor(part.scale, row->value), row->duration);
        if (row->event != part.event)
            part.event = PART_ANY_EVENT;
    }

    Model model = model_for(&part);
    ColumnSet set = {0};
    for (const Row *row = rows; row < rows + count; row++)
        write_row(&model, row, &events[row->event], set.columns);
    column_set_finish(&set, count, &batch->payload);
    batch_add_part(batch, part);
}

void rows_write_by_event(const Row *rows, size_t count, const EventType *events, PartKind kind,
                         Batch *batch) {
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && end - start < ROWS_PER_PART && rows[end].event == rows[start].event)
            end++;
        rows_write(rows + start, end - start, events, kind, batch);
    }
}

void lives_write(StoredLives *lives, const ProcessInfo *processes, Batch *batch) {
    if (lives->count == 0)
        return;
    Part part = {.kind = PART_LIVES, .event = PART_ANY_EVENT};
    ARRAY_FOREACH(life, lives)
        range_include(&part.first, &part.last,
                      MIN(processes[life->process - 1].start_time, life->time),
                      floor_millisecond(life->time) + NSEC_PER_MSEC);
    ARRAY_FOREACH(life, lives)
        part.scale = greatest_common_divisor(greatest_common_divisor(part.scale, life->cpu_time),
                                             life->peak_memory);
    ARRAY_FOREACH(life, lives) {
        life->cpu_time = (nsec_t)((uint64_t)life->cpu_time / (part.scale ?: 1));
        life->peak_memory /= part.scale ?: 1;
    }
    layout_write(&life_layout, lives->items, lives->count, &batch->payload);
    batch_add_part(batch, part);
    lives->count = 0;
}

static bool read_source(Model *model, ColumnReader *columns, const RowContext *context, Row *row) {
    uint64_t recent = column_get(&columns[COLUMN_RECENT_SOURCE]);
    if (recent > model->recent_count)
        return false;
    uint64_t source =
        recent ? model->recent[recent - 1]
               : column_get_difference(&columns[COLUMN_NEW_SOURCE], model->last_new_source);
    if (source >= context->source_count)
        return false;
    promote_source(model, recent ? recent - 1 : model->recent_count, source);
    row->source = source;
    row->event = context->sources[source].event;
    return true;
}

/* Leaves the stack's code in the row. */
static bool read_stack(Model *model, ColumnReader *columns, Row *row) {
    uint64_t class = column_get(&columns[COLUMN_CLASS]);
    if (class >= STACK_CLASSES)
        return false;
    uint32_t *place = &model->places[row->source % PLACE_SLOTS][class];
    *place = column_get_difference(&columns[COLUMN_PLACE], *place);
    row->stack = *place << STACK_CLASS_BITS | class;
    return *place < FORMAT_MAX_NODES;
}

/* A pass of its own, in which the cache misses overlap. */
static bool resolve_stacks(Row *rows, size_t count, const RowContext *context) {
    const StackClasses *classes = context->classes;
    bool is_journal = classes->nodes[0].count == 0;
    for (Row *row = rows; row < rows + count; row++) {
        uint32_t class = row->stack % STACK_CLASSES, place = row->stack >> STACK_CLASS_BITS;
        if (is_journal && class == 0 && place < context->tree->count)
            row->stack = place;
        else if (place < classes->nodes[class].count)
            row->stack = classes->nodes[class].items[place];
        else
            return false;
    }
    return true;
}

static bool read_row(Model *model, ColumnReader *columns, const RowContext *context, Row *row) {
    uint64_t milliseconds =
        column_get_difference(&columns[COLUMN_TIME], model->last.time / NSEC_PER_MSEC);
    uint64_t fine_time = column_get(&columns[COLUMN_FINE_TIME]);
    row->stack = 0;
    if (milliseconds >= STORE_MAX_TIME / NSEC_PER_MSEC ||
        !read_source(model, columns, context, row) ||
        (context->tree && !read_stack(model, columns, row)))
        return false;
    /* Field by field: copying the row just after writing it would stall. */
    Row *last = &model->last;
    last->time = (nsec_t)milliseconds * NSEC_PER_MSEC;
    row->time = last->time + (nsec_t)MIN(fine_time, NSEC_PER_MSEC - 1);
    row->cpu = last->cpu = column_get_difference(&columns[COLUMN_CPU], last->cpu);
    row->merged = column_get(&columns[COLUMN_MERGED]);
    row->duration = (nsec_t)(column_get(&columns[COLUMN_DURATION]) * model->scale);
    uint64_t expected = expected_value(model, row, &context->events[row->event]);
    row->value = last->value =
        column_get_difference(&columns[COLUMN_VALUE], expected / model->scale) * model->scale;
    row->count = column_get(&columns[COLUMN_COUNT]);
    row->batch = last->batch = column_get_difference(&columns[COLUMN_BATCH], last->batch);
    row->wait = last->wait = column_get_difference(&columns[COLUMN_WAIT], last->wait);
    last->source = row->source;
    return true;
}

static bool row_fits_part(const Row *row, const Part *part) {
    if (part->event != PART_ANY_EVENT && row->event != part->event)
        return false;
    /* In totals the duration is a sum, and may be anything. */
    return part->kind != PART_SAMPLES ||
           (uint64_t)row->duration <= (uint64_t)(STORE_MAX_TIME - row->time);
}

int rows_read(Cursor *payload, const Part *part, const RowContext *context, Rows *rows) {
    ColumnSetReader set;
    rows->count = 0;
    int r = column_set_open(payload, FORMAT_MAX_PART_ROWS, &set);
    if (r == 0)
        r = ARRAY_RESERVE(rows, set.count);
    if (r < 0)
        return r;

    Model model = model_for(part);
    for (size_t i = 0; i < set.count; i++)
        if (!read_row(&model, set.columns, context, &rows->items[i]) ||
            !row_fits_part(&rows->items[i], part))
            return -EBADMSG;
    if (column_set_failed(&set) ||
        (context->tree && set.count > 0 && !resolve_stacks(rows->items, set.count, context)))
        return -EBADMSG;
    rows->count = set.count;
    return 0;
}
