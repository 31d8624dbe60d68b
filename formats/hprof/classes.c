#include "formats/hprof/classes.h"

#include "runtimes/hotspot/java_name.h"

#define MAX_CLASSES 4000000
#define MAX_ANCESTORS 256
/* A file could make each of many classes inherit very many. */
#define MAX_INHERITED_FIELDS 64000000

static const char *const array_names[HPROF_TYPE_COUNT] = {[HPROF_BOOLEAN] = "boolean[]",
                                                          "char[]",
                                                          "float[]",
                                                          "double[]",
                                                          "byte[]",
                                                          "short[]",
                                                          "int[]",
                                                          "long[]"};

int heap_classes_init(HeapClasses *classes) {
    *classes = (HeapClasses){TABLE_OF(uint64_t, HeapClass),
                             .text_offsets = TABLE_OF(uint64_t, size_t), .names = STRING_TABLE()};
    for (uint64_t type = 0; type < HPROF_TYPE_COUNT; type++) {
        HeapClass *class = table_ensure(&classes->classes, &type);
        if (!class)
            return -ENOMEM;
        *class = (HeapClass){.name = array_names[type] ?: FRAME_NAME_UNKNOWN, .element_type = type};
    }
    return 0;
}

void heap_classes_clear(HeapClasses *classes) {
    table_clear(&classes->classes);
    array_clear(&classes->fields);
    array_clear(&classes->slots);
    table_clear(&classes->text_offsets);
    buffer_clear(&classes->texts);
    table_clear(&classes->names);
}

static int add_text(HeapClasses *classes, HprofRecord *record) {
    size_t *offset = table_ensure(&classes->text_offsets, &record->id);
    if (!offset)
        return -ENOMEM;
    *offset = classes->texts.bytes.count;
    size_t length = MIN(cursor_left(&record->body), FRAME_NAME_MAX);
    buffer_append(&classes->texts, cursor_bytes(&record->body, length), length);
    buffer_u8(&classes->texts, 0);
    return classes->texts.failed ? -ENOMEM : 0;
}

/* Returns how many. */
static int add_fields(HeapClasses *classes, uint32_t owner, bool are_static, Cursor *body,
                      unsigned id_size) {
    int count = (int)cursor_big_endian(body, 2);
    for (int i = 0; i < count; i++) {
        HeapField field = {cursor_big_endian(body, id_size), owner};
        field.type = cursor_u8(body);
        unsigned size = hprof_type_size(field.type, id_size);
        if (size == 0)
            return -EBADMSG;
        uint64_t value = cursor_big_endian(body, are_static ? size : 0);
        field.value = field.type == HPROF_OBJECT ? value : 0;
        if (ARRAY_PUSH(&classes->fields, field) < 0)
            return -ENOMEM;
    }
    return count;
}

static int add_class(HeapClasses *classes, uint32_t number, Cursor *body, unsigned id_size) {
    HeapClass *class = heap_class(classes, number);
    if (class->is_dumped) /* JDK 8 writes some twice */
        return 0;
    class->is_dumped = true;
    class->super_address = cursor_big_endian(body, id_size);
    for (size_t i = 0; i < ELEMENTSOF(class->attachments); i++)
        class->attachments[i] = cursor_big_endian(body, id_size);
    cursor_bytes(body, 2 * id_size + 4 + 2); /* two spare ids, a size and no constants */
    class->first_field = classes->fields.count;
    int statics = add_fields(classes, number, true, body, id_size);
    int others = statics < 0 ? statics : add_fields(classes, number, false, body, id_size);
    class->static_count = MAX(statics, 0);
    class->field_count = MAX(others, 0);
    return MIN(others, 0);
}

int heap_classes_add(HeapClasses *classes, const HprofFile *file, HprofRecord *record,
                     Error *error) {
    if (record->kind == HPROF_TEXT)
        return add_text(classes, record) < 0 ? error_out_of_memory(error) : 0;
    if (record->id < HPROF_TYPE_COUNT || classes->classes.count >= MAX_CLASSES)
        return hprof_corrupt(file,
                             record->id < HPROF_TYPE_COUNT ? "a class has no address"
                                                           : "it has over four million classes",
                             error);
    ssize_t number = table_intern(&classes->classes, &record->id);
    if (number < 0)
        return error_out_of_memory(error);
    heap_class(classes, number)->address = record->id;
    if (record->kind == HPROF_CLASS_NAME) {
        heap_class(classes, number)->name_id = record->other;
        return 0;
    }
    int r = add_class(classes, number, &record->body, file->id_size);
    return r == -ENOMEM ? error_out_of_memory(error)
           : r < 0      ? hprof_corrupt(file, "a field has no known type", error)
                        : 0;
}

static const char *text_of(const HeapClasses *classes, uint64_t id) {
    const size_t *offset = table_get(&classes->text_offsets, &id);
    return offset ? (const char *)classes->texts.bytes.items + *offset : FRAME_NAME_UNKNOWN;
}

static int name_class(HeapClasses *classes, HeapClass *class) {
    const char *raw = text_of(classes, class->name_id);
    CLEANUP(buffer_clear) Buffer name = {0};
    if (streq(raw, FRAME_NAME_UNKNOWN))
        buffer_append_text(&name, raw);
    else
        java_name_class(&name, raw);
    ssize_t index =
        buffer_text(&name) ? table_intern(&classes->names, buffer_text(&name)) : -ENOMEM;
    if (index < 0)
        return -ENOMEM;
    class->name = table_key(&classes->names, index);
    class->element_type = endswith(class->name, "[]") ? HPROF_OBJECT : 0;
    for (size_t i = 0; i < class->static_count + class->field_count; i++) {
        HeapField *field = &classes->fields.items[class->first_field + i];
        field->name = text_of(classes, field->name_id);
        field->is_weak = streq(class->name, "java.lang.ref.Reference") &&
                         (streq(field->name, "referent") || streq(field->name, "discovered"));
    }
    return 0;
}

/* A record has the class's own fields first, and then each ancestor's. */
static int find_slots(HeapClasses *classes, HeapClass *class, unsigned id_size,
                      size_t *fields_left) {
    class->first_slot = classes->slots.count;
    const HeapClass *owner = class;
    for (int depth = 0; owner; depth++) {
        if (depth == MAX_ANCESTORS || owner->field_count > *fields_left)
            return -EBADMSG;
        *fields_left -= owner->field_count;
        for (uint32_t i = 0; i < owner->field_count; i++) {
            HeapSlot slot = {class->record_size, owner->first_field + owner->static_count + i};
            unsigned type = classes->fields.items[slot.field].type;
            if (type == HPROF_OBJECT && ARRAY_PUSH(&classes->slots, slot) < 0)
                return -ENOMEM;
            class->record_size += hprof_type_size(type, id_size);
            if (owner == class && hprof_type_size(type, 0) == 4 &&
                streq(class->name, "jdk.internal.vm.StackChunk") &&
                streq(classes->fields.items[slot.field].name, "size"))
                class->words_end = class->record_size;
            class->primitive_size += hprof_type_size(type, 0);
        }
        owner = owner->super_address ? table_get(&classes->classes, &owner->super_address) : NULL;
    }
    class->slot_count = classes->slots.count - class->first_slot;
    return 0;
}

int heap_classes_resolve(HeapClasses *classes, unsigned id_size, Error *error) {
    size_t fields_left = MAX_INHERITED_FIELDS;
    for (size_t i = HPROF_TYPE_COUNT; i < classes->classes.count; i++) {
        HeapClass *class = heap_class(classes, i);
        int r = name_class(classes, class) ?: find_slots(classes, class, id_size, &fields_left);
        if (r == -EBADMSG)
            return error_set(error, r, "it is corrupt: the class %.200s inherits too much",
                             class->name);
        if (r < 0)
            return error_out_of_memory(error);
    }
    table_clear(&classes->text_offsets);
    return 0;
}
