/* A JFR chunk describes its own types, and they differ between JDKs and profilers. This reads that
 * description, and the numbers and strings that it is made of. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/table.h"

typedef enum JfrForm {
    JFR_FORM_FIELDS,
    JFR_FORM_NUMBER,
    JFR_FORM_BYTE,
    JFR_FORM_FLOAT,
    JFR_FORM_DOUBLE,
    JFR_FORM_STRING,
} JfrForm;

typedef struct JfrField {
    const char *name;
    uint64_t type_id;
    bool is_pooled; /* it holds the key of a constant */
    bool is_array;
} JfrField;

typedef struct JfrClass {
    uint64_t id;
    const char *name;
    JfrForm form;
    ARRAY(JfrField) fields;
} JfrClass;

typedef struct JfrTypes {
    Table texts;
    Table classes; /* by id */
} JfrTypes;

/* `event` is the metadata event, after its type. Fails with -EBADMSG or -ENOMEM. */
int jfr_types_read(JfrTypes *types, Cursor event);
void jfr_types_clear(JfrTypes *types);

uint64_t jfr_read_number(Cursor *cursor);

#define JFR_STRING_IN_POOL 2
/* Moves past a string, and appends its first kilobyte or so as UTF-8 unless `text` is NULL.
 * Returns its encoding; with JFR_STRING_IN_POOL, the key comes next. */
unsigned jfr_read_string(Cursor *cursor, Buffer *text);
