/* The classes of a dump, with their names and fields. */
#pragma once

#include "base/table.h"
#include "formats/hprof/records.h"

typedef struct HeapField {
    uint64_t name_id;
    uint32_t owner; /* the class that declares it */
    uint32_t type;
    uint64_t value;   /* of a static one */
    const char *name; /* once resolved */
    bool is_weak;     /* it keeps nothing alive */
} HeapField;

/* Where an instance's record has a reference. */
typedef struct HeapSlot {
    uint32_t offset, field;
} HeapSlot;

typedef struct HeapClass {
    uint64_t address, name_id, super_address;
    uint64_t attachments[3]; /* its loader, signers and protection domain */
    uint32_t first_field;    /* its statics, and then its instances' own fields */
    uint32_t static_count, field_count;
    bool is_dumped;

    /* Once resolved. */
    const char *name;      /* "java.util.HashMap$Node" */
    unsigned element_type; /* of an array, else 0 */
    uint32_t words_end;    /* of a virtual thread's stack: where its record's count of words ends */
    uint32_t first_slot, slot_count;
    uint32_t record_size, primitive_size; /* of all fields in a dump, and of the primitive ones */

    /* See sizes.h. */
    uint32_t least_gap, least_gap_count, gaps_seen, instance_size;
} HeapClass;

typedef struct HeapClasses {
    /* By address. The first are those of primitive arrays, by their type. */
    Table classes;
    ARRAY(HeapField) fields;
    ARRAY(HeapSlot) slots;
    Table text_offsets; /* by id */
    Buffer texts;
    Table names;
} HeapClasses;

int heap_classes_init(HeapClasses *classes);
void heap_classes_clear(HeapClasses *classes);

/* Takes the records of texts, class names and classes. */
int heap_classes_add(HeapClasses *classes, const HprofFile *file, HprofRecord *record,
                     Error *error);
/* After the last of them. */
int heap_classes_resolve(HeapClasses *classes, unsigned id_size, Error *error);

static inline HeapClass *heap_class(const HeapClasses *classes, size_t number) {
    return table_value(&classes->classes, number);
}
