#include "formats/foreign/jfr_types.h"

#include "base/frame.h"
#include "base/text.h"
#include "runtimes/hotspot/java_name.h"

#define MAX_METADATA_SIZE (16 << 20)
#define MAX_NESTING 16

enum {
    STRING_AS_UTF8 = 3,
    STRING_AS_UTF16,
    STRING_AS_LATIN1,
};

typedef struct Parser {
    JfrTypes *types;
    Cursor cursor;
    ARRAY(const char *) strings;
} Parser;

/* LEB128, except that the ninth byte has eight bits. */
uint64_t jfr_read_number(Cursor *cursor) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    return value | (uint64_t)cursor_u8(cursor) << 56;
}

unsigned jfr_read_string(Cursor *cursor, Buffer *text) {
    unsigned encoding = cursor_u8(cursor);
    if (encoding <= JFR_STRING_IN_POOL)
        return encoding;
    uint64_t length = jfr_read_number(cursor);
    if (encoding > STRING_AS_LATIN1 || length > cursor_left(cursor)) {
        cursor_fail(cursor);
        return 0;
    }
    size_t kept = text ? MIN(length, (uint64_t)FRAME_NAME_MAX) : 0;
    if (encoding == STRING_AS_UTF16) {
        uint16_t units[FRAME_NAME_MAX];
        for (size_t i = 0; i < length; i++)
            units[MIN(i, ELEMENTSOF(units) - 1)] = jfr_read_number(cursor);
        if (kept > 0)
            java_name_utf16(text, units, kept);
        return encoding;
    }
    const uint8_t *bytes = cursor_bytes(cursor, length);
    if (encoding == STRING_AS_UTF8 && kept > 0)
        buffer_append(text, bytes, kept);
    for (size_t i = 0; encoding == STRING_AS_LATIN1 && i < kept; i++)
        text_append_code_point(text, bytes[i]);
    return encoding;
}

static JfrForm form_of(const char *name) {
    if (streq(name, "long") || streq(name, "int") || streq(name, "short") || streq(name, "char"))
        return JFR_FORM_NUMBER;
    return streq(name, "boolean") || streq(name, "byte") ? JFR_FORM_BYTE
           : streq(name, "float")                        ? JFR_FORM_FLOAT
           : streq(name, "double")                       ? JFR_FORM_DOUBLE
           : streq(name, "java.lang.String")             ? JFR_FORM_STRING
                                                         : JFR_FORM_FIELDS;
}

static const char *next_string(Parser *parser) {
    uint64_t index = jfr_read_number(&parser->cursor);
    if (index < parser->strings.count)
        return parser->strings.items[index];
    cursor_fail(&parser->cursor);
    return "";
}

/* The description is a tree like XML's. `parent` is the index of the class that this is in, or -1.
 */
static int read_element(Parser *parser, ssize_t parent, unsigned depth) {
    Cursor *cursor = &parser->cursor;
    const char *tag = next_string(parser);
    JfrField field = {""};
    uint64_t id = 0;
    for (uint64_t left = jfr_read_number(cursor); left > 0 && !cursor->failed; left--) {
        const char *key = next_string(parser), *value = next_string(parser);
        if (streq(key, "name"))
            field.name = value;
        else if (streq(key, "id") || streq(key, "class"))
            *(streq(key, "id") ? &id : &field.type_id) = strtoull(value, NULL, 10);
        field.is_pooled |= streq(key, "constantPool") && streq(value, "true");
        field.is_array |= streq(key, "dimension") && !streq(value, "0");
    }
    Table *classes = &parser->types->classes;
    ssize_t own = -1;
    if (streq(tag, "class")) {
        if ((own = table_intern(classes, &id)) < 0)
            return -ENOMEM;
        JfrClass *class = table_value(classes, own);
        *class = (JfrClass){id, field.name, form_of(field.name), class->fields};
    } else if (streq(tag, "field") && parent >= 0 &&
               ARRAY_PUSH(&((JfrClass *)table_value(classes, parent))->fields, field) < 0) {
        return -ENOMEM;
    }
    int r = depth == MAX_NESTING ? -EBADMSG : 0;
    for (uint64_t left = jfr_read_number(cursor); r == 0 && left > 0; left--)
        r = read_element(parser, own, depth + 1);
    return cursor->failed ? -EBADMSG : r;
}

int jfr_types_read(JfrTypes *types, Cursor event) {
    *types = (JfrTypes){STRING_TABLE(), TABLE_OF(uint64_t, JfrClass)};
    Parser parser = {types, event};
    for (int i = 0; i < 3; i++)
        jfr_read_number(&parser.cursor); /* its start, duration and id */
    CLEANUP(buffer_clear) Buffer text = {0};
    int r = cursor_left(&event) > MAX_METADATA_SIZE ? -EBADMSG : 0;
    for (uint64_t left = jfr_read_number(&parser.cursor); r == 0 && left > 0; left--) {
        text.bytes.count = 0;
        jfr_read_string(&parser.cursor, &text);
        ssize_t index = buffer_text(&text) ? table_intern(&types->texts, buffer_text(&text)) : -1;
        r = parser.cursor.failed ? -EBADMSG
            : index < 0          ? -ENOMEM
                                 : ARRAY_PUSH(&parser.strings, table_key(&types->texts, index));
    }
    r = r ?: read_element(&parser, -1, 0);
    array_clear(&parser.strings);
    return r;
}

void jfr_types_clear(JfrTypes *types) {
    for (size_t i = 0; i < types->classes.count; i++)
        array_clear(&((JfrClass *)table_value(&types->classes, i))->fields);
    table_clear(&types->classes);
    table_clear(&types->texts);
}
