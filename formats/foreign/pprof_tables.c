#include "formats/foreign/pprof_tables.h"

#include "formats/foreign/frames.h"
#include "formats/pprof_fields.h"

#define TOO_MANY "it has more than 8 million strings, functions or locations, or memory ran out"

typedef struct Mapping {
    const char *path;
    uint64_t bias; /* an address less this is an offset in the file */
} Mapping;

void pprof_fail(PprofTables *tables, const char *fault) {
    if (!tables->fault) {
        tables->fault = fault;
        tables->fault_offset = tables->offset;
    }
}

void pprof_visit(PprofTables *tables, unsigned id,
                 void (*visit)(PprofTables *tables, Cursor field, void *context), void *context) {
    Cursor message = tables->message;
    while (!tables->fault && cursor_left(&message) > 0) {
        tables->offset = message.offset;
        ProtobufField field;
        if (!protobuf_next(&message, &field) || message.failed || field.id == 0)
            pprof_fail(tables, "a field is malformed or cut short");
        else if (field.id == id)
            visit(tables, field.bytes, context);
    }
}

const char *pprof_string(PprofTables *tables, uint64_t index) {
    if (index >= tables->strings.count) {
        pprof_fail(tables, "it refers to a string that it lacks; is it cut short?");
        return NULL;
    }
    Cursor text = tables->strings.items[index];
    return sink_text(tables->sink, (const char *)text.data, text.size);
}

PprofNumbers pprof_numbers(PprofTables *tables, Cursor message) {
    PprofNumbers numbers = {0};
    for (ProtobufField field; protobuf_next(&message, &field);)
        if (field.id < PPROF_SMALL_IDS)
            numbers.of[field.id] = field.number;
    if (message.failed)
        pprof_fail(tables, "a field is malformed");
    return numbers;
}

static void define(PprofTables *tables, Table *table, uint64_t id, const void *value) {
    size_t count = table->count;
    void *room = count < PPROF_MAX_ENTRIES ? table_ensure(table, &id) : NULL;
    if (!room || table->count == count)
        pprof_fail(tables, room ? "an id is given twice" : TOO_MANY);
    else
        memcpy(room, value, table->value_size);
}

static void read_string(PprofTables *tables, Cursor text, void *context) {
    if (tables->strings.count == PPROF_MAX_ENTRIES || ARRAY_PUSH(&tables->strings, text) < 0)
        pprof_fail(tables, TOO_MANY);
}

static void read_value_type(PprofTables *tables, Cursor message, void *ret) {
    PprofNumbers type = pprof_numbers(tables, message);
    *(PprofValueType *)ret =
        (PprofValueType){pprof_string(tables, type.of[VALUE_TYPE_TYPE]) ?: "samples",
                         pprof_string(tables, type.of[VALUE_TYPE_UNIT]) ?: "count"};
}

static void read_sample_type(PprofTables *tables, Cursor message, void *context) {
    PprofValueType type;
    read_value_type(tables, message, &type);
    if (tables->types.count == SINK_MAX_EVENTS || ARRAY_PUSH(&tables->types, type) < 0)
        pprof_fail(tables, "it has more than 64 types of sample");
}

static void read_mapping(PprofTables *tables, Cursor message, void *context) {
    PprofNumbers fields = pprof_numbers(tables, message);
    Mapping mapping = {pprof_string(tables, fields.of[MAPPING_FILENAME]),
                       fields.of[MAPPING_MEMORY_START] - fields.of[MAPPING_FILE_OFFSET]};
    if (tables->mappings.count == 0 && mapping.path && mapping.path[0] != '[')
        tables->program = basename(mapping.path);
    define(tables, &tables->mappings, fields.of[ANY_ID], &mapping);
}

static void read_function(PprofTables *tables, Cursor message, void *context) {
    PprofNumbers fields = pprof_numbers(tables, message);
    Frame frame = {
        pprof_string(tables, fields.of[FUNCTION_NAME] ?: fields.of[FUNCTION_SYSTEM_NAME]),
        .source_file = pprof_string(tables, fields.of[FUNCTION_FILENAME]),
        .start_line = MAX((int32_t)fields.of[FUNCTION_START_LINE], 0)};
    define(tables, &tables->functions, fields.of[ANY_ID], &frame);
}

static void add_frame(PprofTables *tables, Frame frame, const Mapping *mapping, uint64_t address) {
    const char *path = mapping && mapping->path ? mapping->path : "";
    if (!frame.name && *path)
        frame.address = address - mapping->bias;
    Frame *kept = frame_in_file(tables->sink, frame, path, strlen(path));
    if (tables->frames.count == PPROF_MAX_ENTRIES || ARRAY_PUSH(&tables->frames, kept) < 0)
        pprof_fail(tables, TOO_MANY);
}

/* Each of its lines but the last was inlined into the next. */
static void read_location(PprofTables *tables, Cursor message, void *context) {
    PprofNumbers fields = pprof_numbers(tables, message);
    const Mapping *mapping = table_get(&tables->mappings, &fields.of[LOCATION_MAPPING_ID]);
    PprofLocation location = {tables->frames.count};
    Frame last = {0};
    bool has_line = false;
    for (ProtobufField field; !tables->fault && protobuf_next(&message, &field);) {
        if (field.id != LOCATION_LINE)
            continue;
        last.is_inlined = true;
        if (has_line)
            add_frame(tables, last, mapping, fields.of[LOCATION_ADDRESS]);
        PprofNumbers line = pprof_numbers(tables, field.bytes);
        const Frame *function = table_get(&tables->functions, &line.of[LINE_FUNCTION_ID]);
        if (!function && line.of[LINE_FUNCTION_ID] != 0)
            pprof_fail(tables, "it refers to a function that it lacks");
        last = function ? *function : (Frame){0};
        last.source_line = MAX((int32_t)line.of[LINE_LINE], 0);
        has_line = true;
    }
    add_frame(tables, last, mapping, fields.of[LOCATION_ADDRESS]);
    location.count = tables->frames.count - location.first;
    define(tables, &tables->locations, fields.of[ANY_ID], &location);
}

void pprof_tables_read(PprofTables *tables, Sink *sink, Cursor message) {
    *tables = (PprofTables){sink, message, .mappings = TABLE_OF(uint64_t, Mapping),
                            .functions = TABLE_OF(uint64_t, Frame),
                            .locations = TABLE_OF(uint64_t, PprofLocation)};
    pprof_visit(tables, PROFILE_STRING_TABLE, read_string, NULL);
    pprof_visit(tables, PROFILE_SAMPLE_TYPE, read_sample_type, NULL);
    pprof_visit(tables, PROFILE_PERIOD_TYPE, read_value_type, &tables->period_type);
    pprof_visit(tables, PROFILE_MAPPING, read_mapping, NULL);
    pprof_visit(tables, PROFILE_FUNCTION, read_function, NULL);
    pprof_visit(tables, PROFILE_LOCATION, read_location, NULL);
    PprofNumbers profile = pprof_numbers(tables, message);
    tables->period = profile.of[PROFILE_PERIOD];
    tables->time = profile.of[PROFILE_TIME_NANOS];
    tables->duration = profile.of[PROFILE_DURATION_NANOS];
    tables->default_type = pprof_string(tables, profile.of[PROFILE_DEFAULT_SAMPLE_TYPE]);
}

void pprof_tables_clear(PprofTables *tables) {
    array_clear(&tables->strings);
    array_clear(&tables->frames);
    array_clear(&tables->types);
    table_clear(&tables->mappings);
    table_clear(&tables->functions);
    table_clear(&tables->locations);
}
