#include "formats/jfr/schema.h"

#include "base/table.h"
#include "base/text.h"

#define STRING_AS_UTF8 3
#define MAX_FIELDS 8

typedef enum Form {
    PLAIN,
    POOLED, /* the id of a constant */
    LIST,
    AS_TIME,
    AS_SPAN,
    AS_BYTES,
} Form;

typedef struct Field {
    const char *name;
    JfrType type;
    Form form;
    const char *label;
} Field;

typedef struct Type {
    const char *name;
    Field fields[MAX_FIELDS];
    const char *label, *category; /* of an event */
} Type;

/* clang-format off */
#define START {"startTime", JFR_LONG, AS_TIME, "Start Time"}
#define DURATION {"duration", JFR_LONG, AS_SPAN, "Duration"}
#define THREAD(name) {name, JFR_THREAD, POOLED, "Thread"}
#define STACK {"stackTrace", JFR_STACK_TRACE, POOLED, "Stack Trace"}
#define STATE {"state", JFR_THREAD_STATE, POOLED, "Thread State"}
#define NAME {"name", JFR_SYMBOL, POOLED}

static const Type types[JFR_TYPE_COUNT] = {
    [JFR_BOOLEAN] = {"boolean"},
    [JFR_INT] = {"int"},
    [JFR_LONG] = {"long"},
    [JFR_STRING] = {"java.lang.String"},
    [JFR_LABEL] = {"jdk.jfr.Label", {{"value", JFR_STRING}}},
    [JFR_CATEGORY] = {"jdk.jfr.Category", {{"value", JFR_STRING, LIST}}},
    [JFR_CONTENT_TYPE] = {"jdk.jfr.ContentType"},
    [JFR_TIMESTAMP] = {"jdk.jfr.Timestamp", {{"value", JFR_STRING}}},
    [JFR_TIMESPAN] = {"jdk.jfr.Timespan", {{"value", JFR_STRING}}},
    [JFR_DATA_AMOUNT] = {"jdk.jfr.DataAmount", {{"value", JFR_STRING}}},
    [JFR_SYMBOL] = {"jdk.types.Symbol", {{"string", JFR_STRING}}},
    [JFR_CLASS] = {"java.lang.Class",
        {{"classLoader", JFR_CLASS_LOADER, POOLED}, NAME, {"package", JFR_PACKAGE, POOLED},
         {"modifiers", JFR_INT}}},
    [JFR_CLASS_LOADER] = {"jdk.types.ClassLoader", {{"type", JFR_CLASS, POOLED}, NAME}},
    [JFR_PACKAGE] = {"jdk.types.Package", {NAME}},
    [JFR_METHOD] = {"jdk.types.Method",
        {{"type", JFR_CLASS, POOLED}, NAME, {"descriptor", JFR_SYMBOL, POOLED},
         {"modifiers", JFR_INT}, {"hidden", JFR_BOOLEAN}}},
    [JFR_FRAME_TYPE] = {"jdk.types.FrameType", {{"description", JFR_STRING}}},
    [JFR_STACK_FRAME] = {"jdk.types.StackFrame",
        {{"method", JFR_METHOD, POOLED}, {"lineNumber", JFR_INT}, {"bytecodeIndex", JFR_INT},
         {"type", JFR_FRAME_TYPE, POOLED}}},
    [JFR_STACK_TRACE] = {"jdk.types.StackTrace",
        {{"truncated", JFR_BOOLEAN}, {"frames", JFR_STACK_FRAME, LIST}}},
    [JFR_THREAD] = {"java.lang.Thread",
        {{"osName", JFR_STRING}, {"osThreadId", JFR_LONG}, {"javaName", JFR_STRING},
         {"javaThreadId", JFR_LONG}, {"group", JFR_THREAD_GROUP, POOLED}}},
    [JFR_THREAD_GROUP] = {"jdk.types.ThreadGroup",
        {{"parent", JFR_THREAD_GROUP, POOLED}, {"name", JFR_STRING}}},
    [JFR_THREAD_STATE] = {"jdk.types.ThreadState", {{"name", JFR_STRING}}},
    [JFR_EXECUTION_SAMPLE] = {"jdk.ExecutionSample",
        {START, THREAD("sampledThread"), STACK, STATE},
        "Method Profiling Sample", "Java Virtual Machine"},
    [JFR_WALL_CLOCK_SAMPLE] = {"profiler.WallClockSample",
        {START, THREAD("sampledThread"), STACK, STATE, {"samples", JFR_INT, PLAIN, "Samples"}},
        "Wall Clock Sample", "Java Virtual Machine"},
    [JFR_ALLOCATION] = {"jdk.ObjectAllocationInNewTLAB",
        {START, THREAD("eventThread"), STACK, {"objectClass", JFR_CLASS, POOLED, "Object Class"},
         {"allocationSize", JFR_LONG, AS_BYTES, "Allocation Size"},
         {"tlabSize", JFR_LONG, AS_BYTES, "TLAB Size"}},
        "Allocation in new TLAB", "Java Application"},
    [JFR_MONITOR_ENTER] = {"jdk.JavaMonitorEnter",
        {START, DURATION, THREAD("eventThread"), STACK,
         {"monitorClass", JFR_CLASS, POOLED, "Monitor Class"},
         {"previousOwner", JFR_THREAD, POOLED, "Previous Monitor Owner"},
         {"address", JFR_LONG, PLAIN, "Monitor Address"}},
        "Java Monitor Blocked", "Java Application"},
    [JFR_SETTING] = {"jdk.ActiveSetting",
        {START, DURATION, THREAD("eventThread"), {"id", JFR_LONG, PLAIN, "Event Id"},
         {"name", JFR_STRING, PLAIN, "Setting Name"}, {"value", JFR_STRING, PLAIN, "Setting Value"}},
        "Recording Setting", "Flight Recorder"},
};
/* clang-format on */

/* The metadata is a tree of elements like XML's, whose texts are numbers in a table. */
typedef struct Tree {
    Table texts;
    Buffer elements;
} Tree;

typedef struct Attribute {
    const char *name, *value; /* left out without a value */
} Attribute;

typedef struct Number {
    char text[16];
} Number;

static Number number_of(JfrType type) {
    Number number;
    (void)snprintf(number.text, sizeof(number.text), "%d", (int)type);
    return number;
}

static void put_text(Tree *tree, const char *text) {
    ssize_t index = table_intern(&tree->texts, text);
    tree->elements.failed |= index < 0;
    buffer_uleb(&tree->elements, index);
}

/* Its children must follow. `attributes` ends with a zeroed one. */
static void put_element(Tree *tree, const char *name, const Attribute *attributes,
                        size_t children) {
    size_t count = 0;
    for (const Attribute *attribute = attributes; attribute->name; attribute++)
        count += attribute->value != NULL;
    put_text(tree, name);
    buffer_uleb(&tree->elements, count);
    for (; attributes->name; attributes++)
        if (attributes->value) {
            put_text(tree, attributes->name);
            put_text(tree, attributes->value);
        }
    buffer_uleb(&tree->elements, children);
}

static void annotate(Tree *tree, JfrType type, const char *value) {
    Number class = number_of(type);
    put_element(tree, "annotation",
                (Attribute[]){{"class", class.text},
                              {type == JFR_CATEGORY ? "value-0" : "value", value},
                              {0}},
                0);
}

static void put_field(Tree *tree, const Field *field) {
    Number class = number_of(field->type);
    const Attribute attributes[] = {{"name", field->name},
                                    {"class", class.text},
                                    {"constantPool", field->form == POOLED ? "true" : NULL},
                                    {"dimension", field->form == LIST ? "1" : NULL},
                                    {0}};
    put_element(tree, "field", attributes, (field->label != NULL) + (field->form >= AS_TIME));
    if (field->label)
        annotate(tree, JFR_LABEL, field->label);
    if (field->form == AS_BYTES)
        annotate(tree, JFR_DATA_AMOUNT, "BYTES");
    else if (field->form >= AS_TIME)
        annotate(tree, field->form == AS_TIME ? JFR_TIMESTAMP : JFR_TIMESPAN, "TICKS");
}

static void put_type(Tree *tree, JfrType id) {
    const Type *type = &types[id];
    size_t field_count = 0;
    while (field_count < MAX_FIELDS && type->fields[field_count].name)
        field_count++;
    bool is_annotation = id >= JFR_LABEL && id <= JFR_DATA_AMOUNT;
    bool is_content_type = is_annotation && id > JFR_CONTENT_TYPE;
    bool is_simple = !is_annotation && field_count == 1 && type->fields[0].type == JFR_STRING;
    const char *super_type = is_annotation ? "java.lang.annotation.Annotation"
                             : type->label ? "jdk.jfr.Event"
                                           : NULL;
    Number number = number_of(id);
    const Attribute attributes[] = {{"name", type->name},
                                    {"id", number.text},
                                    {"superType", super_type},
                                    {"simpleType", is_simple ? "true" : NULL},
                                    {0}};
    put_element(tree, "class", attributes, field_count + (type->label ? 2 : is_content_type));
    for (size_t i = 0; i < field_count; i++)
        put_field(tree, &type->fields[i]);
    if (is_content_type)
        annotate(tree, JFR_CONTENT_TYPE, NULL);
    if (type->label) {
        annotate(tree, JFR_LABEL, type->label);
        annotate(tree, JFR_CATEGORY, type->category);
    }
}

void jfr_append_string(Buffer *out, const char *text) {
    CLEANUP(buffer_clear) Buffer printable = {0};
    text_append_printable(&printable, text);
    buffer_u8(out, STRING_AS_UTF8);
    buffer_uleb(out, printable.bytes.count);
    buffer_append(out, printable.bytes.items, printable.bytes.count);
    out->failed |= printable.failed;
}

void jfr_append_metadata(Buffer *out) {
    Tree tree = {STRING_TABLE()};
    put_element(&tree, "root", &(Attribute){0}, 2);
    put_element(&tree, "metadata", &(Attribute){0}, JFR_TYPE_COUNT - JFR_BOOLEAN);
    for (JfrType type = JFR_BOOLEAN; type < JFR_TYPE_COUNT; type++)
        put_type(&tree, type);
    put_element(&tree, "region", (Attribute[]){{"locale", "en_US"}, {"gmtOffset", "0"}, {0}}, 0);

    buffer_uleb(out, 1); /* the same in every chunk, so a reader parses it once */
    buffer_uleb(out, tree.texts.count);
    for (size_t i = 0; i < tree.texts.count; i++)
        jfr_append_string(out, table_key(&tree.texts, i));
    buffer_append(out, tree.elements.bytes.items, tree.elements.bytes.count);
    out->failed |= tree.elements.failed;
    table_clear(&tree.texts);
    buffer_clear(&tree.elements);
}
