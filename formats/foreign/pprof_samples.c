/* A pprof sample has a value for each of the profile's types, and each type becomes an event. */
#include "formats/foreign/pprof_tables.h"
#include "formats/foreign/readers.h"
#include "formats/pprof_fields.h"
#include "query/coverage.h"
#include "report/known_events.h"

#define READ_SIZE (1 << 20)

/* How the values at one place of each sample are stored. */
typedef struct Column {
    const EventType *event; /* NULL where they only count another column's samples or objects */
    uint64_t scale;
    const uint64_t *samples, *objects; /* in `values`, or NULL */
} Column;

typedef struct Reader {
    Column columns[SINK_MAX_EVENTS];
    uint64_t values[SINK_MAX_EVENTS];
    size_t value_count;
    Label labels[STORE_MAX_LABELS];
    Sample sample;
    ProcessInfo process;
    CgroupInfo cgroup;
    const char *lack;
    int result;
    Error *error;
} Reader;

bool pprof_matches(Cursor head) {
    size_t fields = 0;
    for (ProtobufField field; fields < 4 && protobuf_next(&head, &field); fields++) {
        bool has_bytes = field.id <= PROFILE_STRING_TABLE || field.id == PROFILE_PERIOD_TYPE;
        if (field.id == 0 || field.id >= PPROF_SMALL_IDS ||
            (field.id != PROFILE_COMMENT && has_bytes != (field.wire == PROTOBUF_WIRE_BYTES)))
            return false;
    }
    return fields >= 2;
}

static uint64_t nanoseconds_in(const char *unit) {
    static const char *const names[] = {"nanoseconds", "microseconds", "milliseconds", "seconds"};
    uint64_t scale = 1;
    for (size_t i = 0; i < ELEMENTSOF(names); i++, scale *= 1000)
        if (streq(unit, names[i]))
            return scale;
    return 0;
}

static Column column_of(PprofTables *tables, PprofValueType type) {
    uint64_t scale = nanoseconds_in(type.unit);
    EventType event = {streq(type.name, "off_cpu") ? "off-cpu" : type.name,
                       scale ? "nanoseconds" : type.unit};
    const KnownEvent *known = known_event_find(event.name);
    if (startswith(type.name, "inuse_") || streq(type.name, "goroutine") ||
        (known && known->type.shape == SHAPE_GAUGE))
        event.shape = SHAPE_GAUGE;
    uint64_t period_scale = nanoseconds_in(tables->period_type.unit ?: "");
    if (streq(event.name, "cpu") && period_scale && tables->period <= NSEC_PER_SEC)
        event.period = (nsec_t)(tables->period * period_scale);
    return (Column){sink_event(tables->sink, event), scale ?: 1};
}

/* Go writes "alloc_objects" before "alloc_space", and "samples" before "cpu". */
static void plan_columns(PprofTables *tables, Reader *reader) {
    Column *measure = NULL;
    for (size_t i = tables->types.count; i-- > 0;) {
        PprofValueType type = tables->types.items[i];
        const uint64_t **role = !measure || !streq(type.unit, "count") ? NULL
                                : streq(type.name, "samples")          ? &measure->samples
                                                                       : &measure->objects;
        if (role && !*role) {
            *role = &reader->values[i];
        } else {
            measure = &reader->columns[i];
            *measure = column_of(tables, type);
            if (streq(type.name, "samples") && streq(type.unit, "count"))
                measure->samples = &reader->values[i];
        }
        if (!tables->sink->main_event || type.name == tables->default_type)
            tables->sink->main_event = measure->event->name;
        measure = measure->samples == &reader->values[i] || streq(measure->event->unit, "count")
                      ? NULL
                      : measure;
    }
}

static void read_label(PprofTables *tables, Reader *reader, Cursor message) {
    PprofNumbers fields = pprof_numbers(tables, message);
    Label label = {pprof_string(tables, fields.of[LABEL_KEY]),
                   pprof_string(tables, fields.of[LABEL_STR])};
    Sample *sample = &reader->sample;
    if (!label.key || !label.value)
        return;
    if (streq(label.key, "app")) {
        reader->process.name = label.value;
    } else if (streq(label.key, "host")) {
        sample->host = label.value;
    } else if (streq(label.key, "thread")) {
        sample->thread = label.value;
    } else if (streq(label.key, "unit") && strchr(label.value, '.')) {
        char path[FRAME_NAME_MAX];
        (void)snprintf(path, sizeof(path), "/%s", label.value);
        reader->cgroup = (CgroupInfo){sink_text(tables->sink, path, strlen(path))};
        sample->cgroup = reader->cgroup.path ? &reader->cgroup : NULL;
    } else if (sample->label_count == STORE_MAX_LABELS) {
        pprof_fail(tables, "a sample has more than 64 labels");
    } else {
        reader->labels[sample->label_count++] = label;
    }
}

static void take_number(PprofTables *tables, Reader *reader, uint64_t id, uint64_t number) {
    if (id == SAMPLE_VALUE) {
        if ((int64_t)number < 0)
            pprof_fail(tables, "a value is negative, as in a comparison; give 'retroprof diff' the "
                               "two profiles instead");
        reader->values[reader->value_count++ % SINK_MAX_EVENTS] = number;
        return;
    }
    const PprofLocation *location = table_get(&tables->locations, &number);
    if (!location)
        pprof_fail(tables, "a sample refers to a location that it lacks");
    for (uint32_t i = 0;
         location && i < location->count && tables->sink->stack.count <= STORE_MAX_DEPTH; i++)
        sink_push(tables->sink, tables->frames.items[location->first + i]);
}

static void add_columns(PprofTables *tables, Reader *reader) {
    for (size_t i = 0; i < tables->types.count && !tables->fault; i++) {
        const Column *column = &reader->columns[i];
        Sample sample = reader->sample;
        sample.event = column->event;
        sample.merged = column->samples ? *column->samples : 0;
        sample.count = column->objects ? *column->objects : 0;
        sample.process = reader->process.name ? &reader->process : NULL;
        if (__builtin_mul_overflow(reader->values[i], column->scale, &sample.value) ||
            sample.value > INT64_MAX)
            pprof_fail(tables, "a value is beyond 2^63 - 1 nanoseconds");
        else if (column->event && (sample.value > 0 || sample.count > 0) &&
                 (reader->result = sink_add(tables->sink, sample, reader->lack, reader->error)) < 0)
            pprof_fail(tables, "");
    }
}

static void read_sample(PprofTables *tables, Cursor message, void *context) {
    Reader *reader = context;
    reader->process = process_named(tables->program, 0);
    reader->sample = (Sample){.time = tables->time ? (nsec_t)tables->time : tables->sink->file_time,
                              .tid = ID_UNKNOWN,
                              .cpu = ID_UNKNOWN,
                              .labels = reader->labels};
    reader->value_count = tables->sink->stack.count = 0;
    for (ProtobufField field; !tables->fault && protobuf_next(&message, &field);) {
        if (field.id == SAMPLE_LABEL)
            read_label(tables, reader, field.bytes);
        if (field.id != SAMPLE_LOCATION_ID && field.id != SAMPLE_VALUE)
            continue;
        if (field.wire == PROTOBUF_WIRE_VARINT)
            take_number(tables, reader, field.id, field.number);
        while (cursor_left(&field.bytes) > 0)
            take_number(tables, reader, field.id, cursor_uleb(&field.bytes));
        message.failed |= field.bytes.failed;
    }
    if (message.failed || reader->value_count != tables->types.count)
        pprof_fail(tables, message.failed ? "a sample is malformed"
                                          : "a sample has not one value for each type");
    add_columns(tables, reader);
}

static int read_whole(FILE *file, Buffer *content, Error *error) {
    for (size_t got = READ_SIZE; got == READ_SIZE;) {
        if (content->bytes.count > FOREIGN_MAX_UNPACKED_SIZE)
            return error_set(error, -EFBIG, "it is larger than 1 GiB unpacked");
        uint8_t *room = buffer_extend(content, READ_SIZE);
        if (!room)
            return error_out_of_memory(error);
        got = fread(room, 1, READ_SIZE, file);
        content->bytes.count -= READ_SIZE - got;
    }
    return ferror(file) ? error_set(error, -EIO, "cannot read it") : 0;
}

int pprof_read(FILE *file, Sink *sink, Error *error) {
    CLEANUP(buffer_clear) Buffer content = {0};
    int r = read_whole(file, &content, error);
    if (r < 0)
        return r;
    CLEANUP(pprof_tables_clear) PprofTables tables;
    pprof_tables_read(&tables, sink, cursor_of(content.bytes.items, content.bytes.count));
    Reader reader = {.lack = tables.duration ? TALLY_IMPORT_UNTIMED : TALLY_IMPORT_UNDATED,
                     .error = error};
    plan_columns(&tables, &reader);
    pprof_visit(&tables, PROFILE_SAMPLE, read_sample, &reader);
    if (reader.result < 0)
        return reader.result;
    if (tables.fault)
        return error_set(error, -EBADMSG, "at byte %zu, %s", tables.fault_offset, tables.fault);
    uint64_t start = MIN(tables.time ?: (uint64_t)sink->file_time, (uint64_t)STORE_MAX_TIME);
    return sink_cover(sink,
                      (Span){(nsec_t)start, (nsec_t)(start + MIN(tables.duration,
                                                                 (uint64_t)(365 * NSEC_PER_DAY)))},
                      error);
}
