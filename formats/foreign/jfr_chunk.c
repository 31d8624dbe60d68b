#include "formats/foreign/jfr_chunk.h"

#include <inttypes.h>

#include "formats/foreign/readers.h"
#include "formats/jfr/schema.h"

#define HEADER_SIZE 68
#define READ_SIZE ((size_t)1 << 20)
#define MAX_NESTING 16
/* A real chunk needs under twenty. */
#define STEPS_A_BYTE 256

typedef struct ConstantKey {
    uint64_t type, key;
} ConstantKey;

static Cursor cursor_at(const JfrChunk *chunk, size_t offset) {
    Cursor cursor = cursor_of(chunk->data.bytes.items, chunk->data.bytes.count);
    cursor_seek(&cursor, offset);
    return cursor;
}

static bool check(JfrChunk *chunk, bool condition, const char *fault) {
    chunk->fault = chunk->fault ?: condition ? NULL : fault;
    return !chunk->fault;
}

static bool charge(JfrChunk *chunk, uint64_t steps) {
    chunk->budget -= MIN(steps, chunk->budget);
    return check(chunk, chunk->budget > 0, "its values take far too long to decode");
}

static const JfrClass *find_type(JfrChunk *chunk, uint64_t id) {
    const JfrClass *type = table_get(&chunk->types.classes, &id);
    check(chunk, type, "a value has a type that is not described");
    return type;
}

static void skip_value(JfrChunk *chunk, Cursor *cursor, const JfrClass *type, unsigned depth);

static void skip_field(JfrChunk *chunk, Cursor *cursor, const JfrField *field, unsigned depth) {
    const JfrClass *type = find_type(chunk, field->type_id);
    for (uint64_t left = field->is_array ? jfr_read_number(cursor) : 1;
         charge(chunk, 1) && left > 0 && !cursor->failed; left--)
        if (field->is_pooled)
            jfr_read_number(cursor);
        else
            skip_value(chunk, cursor, type, depth);
}

static void skip_value(JfrChunk *chunk, Cursor *cursor, const JfrClass *type, unsigned depth) {
    if (!check(chunk, depth < MAX_NESTING, "a type holds itself") || !type)
        return;
    size_t start = cursor->offset;
    if (type->form == JFR_FORM_FIELDS) {
        for (size_t i = 0; i < type->fields.count && !chunk->fault; i++)
            skip_field(chunk, cursor, &type->fields.items[i], depth + 1);
    } else if (type->form == JFR_FORM_STRING) {
        if (jfr_read_string(cursor, NULL) == JFR_STRING_IN_POOL)
            jfr_read_number(cursor);
        charge(chunk, (cursor->offset - start) / 16);
    } else if (type->form == JFR_FORM_NUMBER) {
        jfr_read_number(cursor);
    } else {
        cursor_bytes(cursor, type->form == JFR_FORM_BYTE    ? 1
                             : type->form == JFR_FORM_FLOAT ? 4
                                                            : 8);
    }
    check(chunk, !cursor->failed, "a value is malformed");
}

static JfrValue find_constant(const JfrChunk *chunk, const JfrClass *type, uint64_t key) {
    const size_t *offset =
        type ? table_get(&chunk->constants, &(ConstantKey){type->id, key}) : NULL;
    return offset ? (JfrValue){type, *offset} : (JfrValue){0};
}

static JfrValue value_of_field(JfrChunk *chunk, const JfrField *field, Cursor cursor) {
    const JfrClass *type = find_type(chunk, field->type_id);
    if (field->is_pooled)
        return field->is_array ? (JfrValue){0}
                               : find_constant(chunk, type, jfr_read_number(&cursor));
    return (JfrValue){type, cursor.offset};
}

JfrValue jfr_field(JfrChunk *chunk, JfrValue value, const char *name) {
    Cursor cursor = cursor_at(chunk, value.offset);
    for (size_t i = 0; value.type && i < value.type->fields.count && !chunk->fault; i++) {
        const JfrField *field = &value.type->fields.items[i];
        if (streq(field->name, name))
            return value_of_field(chunk, field, cursor);
        skip_field(chunk, &cursor, field, 0);
    }
    return (JfrValue){0};
}

uint64_t jfr_number(JfrChunk *chunk, JfrValue value) {
    Cursor cursor = cursor_at(chunk, value.offset);
    JfrForm form = value.type ? value.type->form : JFR_FORM_FIELDS;
    return form == JFR_FORM_NUMBER ? jfr_read_number(&cursor)
           : form == JFR_FORM_BYTE ? cursor_u8(&cursor)
                                   : 0;
}

const char *jfr_text(JfrChunk *chunk, JfrValue value, Buffer *room) {
    room->bytes.count = 0;
    for (int hops = 0; hops < MAX_NESTING && value.type && !chunk->fault; hops++) {
        Cursor cursor = cursor_at(chunk, value.offset);
        if (value.type->form != JFR_FORM_STRING && value.type->fields.count == 1)
            value = value_of_field(chunk, value.type->fields.items, cursor);
        else if (value.type->form == JFR_FORM_STRING &&
                 jfr_read_string(&cursor, room) == JFR_STRING_IN_POOL)
            value = find_constant(chunk, value.type, jfr_read_number(&cursor));
        else if (charge(chunk, (cursor.offset - value.offset) / 16))
            break;
    }
    return buffer_text(room) ?: "";
}

uint64_t jfr_array_length(JfrChunk *chunk, JfrValue *array) {
    Cursor cursor = cursor_at(chunk, array->offset);
    uint64_t length = array->type ? jfr_read_number(&cursor) : 0;
    array->offset = cursor.offset;
    return check(chunk, length <= cursor_left(&cursor), "an array is too long") ? length : 0;
}

void jfr_array_advance(JfrChunk *chunk, JfrValue *element) {
    Cursor cursor = cursor_at(chunk, element->offset);
    skip_value(chunk, &cursor, element->type, 0);
    /* Else a few bytes could stand for any number of frames. */
    check(chunk, cursor.offset > element->offset, "an array's elements are empty");
    element->offset = cursor.offset;
    charge(chunk, 1);
}

nsec_t jfr_span_of_ticks(const JfrChunk *chunk, int64_t ticks) {
    __int128 span = (__int128)ticks * NSEC_PER_SEC / chunk->ticks_a_second;
    return (nsec_t)MAX(MIN(span, (__int128)1 << 60), -((__int128)1 << 60));
}

/* Leaves `ret` on the event's fields, and no further. */
static bool next_record(JfrChunk *chunk, size_t *position, uint64_t *ret_type, Cursor *ret) {
    size_t start = MAX(*position, (size_t)HEADER_SIZE);
    if (start >= chunk->data.bytes.count || chunk->fault)
        return false;
    *ret = cursor_at(chunk, chunk->event_offset = start);
    uint64_t size = jfr_read_number(ret);
    *ret_type = jfr_read_number(ret);
    if (!check(chunk, !ret->failed && size >= ret->offset - start && size <= ret->size - start,
               "an event has a wrong size"))
        return false;
    *position = ret->size = start + size;
    return true;
}

bool jfr_next_event(JfrChunk *chunk, size_t *position, JfrValue *ret) {
    Cursor fields;
    for (uint64_t type; next_record(chunk, position, &type, &fields);)
        if (type > JFR_CONSTANTS) {
            *ret = (JfrValue){find_type(chunk, type), fields.offset};
            return ret->type;
        }
    return false;
}

static int index_constants(JfrChunk *chunk, Cursor cursor) {
    for (int i = 0; i < 3; i++)
        jfr_read_number(&cursor); /* its start, its duration, and where the one before is */
    cursor_u8(&cursor);
    for (uint64_t pools = jfr_read_number(&cursor); pools > 0 && !chunk->fault; pools--) {
        uint64_t id = jfr_read_number(&cursor);
        const JfrClass *type = find_type(chunk, id);
        for (uint64_t left = jfr_read_number(&cursor); charge(chunk, 1) && left > 0; left--) {
            size_t *offset =
                table_ensure(&chunk->constants, &(ConstantKey){id, jfr_read_number(&cursor)});
            if (!offset)
                return -ENOMEM;
            *offset = *offset ?: cursor.offset;
            skip_value(chunk, &cursor, type, 0);
        }
        check(chunk, !cursor.failed, "its constants are malformed");
    }
    return 0;
}

static int index_chunk(JfrChunk *chunk, size_t metadata_at) {
    chunk->constants = TABLE_OF(ConstantKey, size_t);
    chunk->budget = STEPS_A_BYTE * chunk->data.bytes.count;
    uint64_t type = JFR_CONSTANTS;
    Cursor fields;
    int r = next_record(chunk, &metadata_at, &type, &fields) && type == JFR_METADATA
                ? jfr_types_read(&chunk->types, fields)
                : -EBADMSG;
    check(chunk, r >= 0, "the description of its types is malformed");
    for (size_t position = 0; r >= 0 && next_record(chunk, &position, &type, &fields);)
        if (type == JFR_CONSTANTS)
            r = index_constants(chunk, fields);
    return r == -ENOMEM ? r : 0;
}

/* A little at a time, so that a false size takes no memory. */
static int read_up_to(JfrChunk *chunk, FILE *file, size_t size, Error *error) {
    Buffer *data = &chunk->data;
    while (data->bytes.count < size) {
        size_t wanted = MIN(size - data->bytes.count, READ_SIZE);
        uint8_t *room = buffer_extend(data, wanted);
        if (!room)
            return error_out_of_memory(error);
        size_t got = fread(room, 1, wanted, file);
        data->bytes.count -= wanted - got;
        if (got < wanted)
            return error_set(error, -ENODATA,
                             "it is cut short at byte %" PRIu64 "; is it still being written?",
                             chunk->file_offset + data->bytes.count);
    }
    return 0;
}

int jfr_chunk_read(JfrChunk *chunk, FILE *file, Error *error) {
    uint64_t offset = chunk->file_offset + chunk->data.bytes.count;
    jfr_chunk_clear(chunk);
    chunk->file_offset = offset;
    int r = read_up_to(chunk, file, HEADER_SIZE, error);
    if (r < 0)
        return r == -ENODATA && chunk->data.bytes.count == 0 && !ferror(file) ? 0 : r;
    Cursor header = cursor_at(chunk, 0);
    check(chunk, streq(cursor_string(&header), JFR_MAGIC), "no chunk starts there");
    uint64_t major = cursor_big_endian(&header, 2), minor = cursor_big_endian(&header, 2);
    if (!chunk->fault && major != 1 && major != 2)
        return error_set(error, -EPROTONOSUPPORT,
                         "it has version %" PRIu64 ".%" PRIu64
                         " of JFR; versions 1 and 2 are read, "
                         "which OpenJDK writes",
                         major, minor);
    uint64_t size = cursor_big_endian(&header, 8), constants_at = cursor_big_endian(&header, 8);
    uint64_t metadata_at = cursor_big_endian(&header, 8);
    uint64_t start = cursor_big_endian(&header, 8), duration = cursor_big_endian(&header, 8);
    chunk->start = (nsec_t)start;
    chunk->duration = (nsec_t)duration;
    chunk->start_ticks = cursor_big_endian(&header, 8);
    chunk->ticks_a_second = cursor_big_endian(&header, 8);
    check(chunk, constants_at > 0 && metadata_at > 0, "the recording was not finished");
    check(chunk, size <= FOREIGN_MAX_UNPACKED_SIZE, "a chunk is larger than 1 GiB");
    check(chunk,
          metadata_at >= HEADER_SIZE && metadata_at < size && chunk->ticks_a_second > 0 &&
              start < (uint64_t)STORE_MAX_TIME && duration < (uint64_t)STORE_MAX_TIME - start,
          "a chunk's header is malformed");
    if (!chunk->fault && (r = read_up_to(chunk, file, size, error)) < 0)
        return r;
    if (!chunk->fault && index_chunk(chunk, metadata_at) < 0)
        return error_out_of_memory(error);
    return jfr_chunk_check(chunk, error) ?: 1;
}

int jfr_chunk_check(const JfrChunk *chunk, Error *error) {
    return chunk->fault ? error_set(error, -EBADMSG, "at byte %" PRIu64 ", %s",
                                    chunk->file_offset + chunk->event_offset, chunk->fault)
                        : 0;
}

void jfr_chunk_clear(JfrChunk *chunk) {
    buffer_clear(&chunk->data);
    jfr_types_clear(&chunk->types);
    table_clear(&chunk->constants);
    *chunk = (JfrChunk){0};
}
