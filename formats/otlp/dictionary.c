/* An entry is encoded when first met, and found again by those bytes. They serve as a C string,
 * since protobuf leaves out what is 0, and no varint above 0 holds a zero byte. The exception is
 * an attribute's number 0, which comes last, and so may be the string's terminator. */
#include "formats/otlp/dictionary.h"

#include "base/protobuf.h"
#include "base/text.h"
#include "formats/otlp/fields.h"
#include "query/late_namer.h"

/* The values of profile.frame.type. It has none for markers, or for the code of an unknown JIT. */
static const char *const frame_types[FRAME_KIND_COUNT] = {
    [FRAME_NATIVE] = "native",     [FRAME_KERNEL] = "kernel",    [FRAME_JAVA_INTERPRETED] = "jvm",
    [FRAME_JAVA_COMPILED] = "jvm", [FRAME_JAVA_INLINED] = "jvm", [FRAME_JAVA_STUB] = "jvm",
    [FRAME_RUBY] = "ruby",         [FRAME_PYTHON] = "cpython",   [FRAME_JS] = "v8js",
    [FRAME_PHP] = "php",           [FRAME_DOTNET] = "dotnet",    [FRAME_PERL] = "perl",
};

/* Returns the index of what `entry` holds, and empties that. */
static uint32_t intern(OtlpDictionary *dictionary, Table *table, unsigned field, Buffer *entry) {
    size_t count = table->count;
    const char *key = buffer_text(entry);
    ssize_t index = key ? table_intern(table, key) : -ENOMEM;
    dictionary->message.failed |= index < 0;
    if (table->count > count)
        protobuf_move(&dictionary->message, field, entry);
    entry->bytes.count = 0;
    return (uint32_t)MAX(index, 0);
}

void otlp_dictionary_init(OtlpDictionary *dictionary) {
    *dictionary = (OtlpDictionary){.memo_dictionary = memo_new_dictionary()};
    Buffer *none = &dictionary->entry;
    intern(dictionary, &dictionary->mappings, DICTIONARY_MAPPINGS, none);
    intern(dictionary, &dictionary->locations, DICTIONARY_LOCATIONS, none);
    intern(dictionary, &dictionary->functions, DICTIONARY_FUNCTIONS, none);
    intern(dictionary, &dictionary->strings, DICTIONARY_STRINGS, none);
    intern(dictionary, &dictionary->attributes, DICTIONARY_ATTRIBUTES, none);
    intern(dictionary, &dictionary->stacks, DICTIONARY_STACKS, none);
    protobuf_move(&dictionary->message, DICTIONARY_LINKS, none);
}

void otlp_dictionary_clear(OtlpDictionary *dictionary) {
    Table *tables[] = {&dictionary->mappings, &dictionary->locations,  &dictionary->functions,
                       &dictionary->strings,  &dictionary->attributes, &dictionary->stacks};
    for (size_t i = 0; i < ELEMENTSOF(tables); i++)
        table_clear(tables[i]);
    Buffer *buffers[] = {&dictionary->message, &dictionary->text, &dictionary->inner,
                         &dictionary->entry, &dictionary->stack};
    for (size_t i = 0; i < ELEMENTSOF(buffers); i++)
        buffer_clear(buffers[i]);
}

uint32_t otlp_string(OtlpDictionary *dictionary, const char *text) {
    text_append_printable(&dictionary->text, text ?: "");
    return intern(dictionary, &dictionary->strings, DICTIONARY_STRINGS, &dictionary->text);
}

/* `inner` holds the value. */
static uint32_t intern_attribute(OtlpDictionary *dictionary, const char *key) {
    protobuf_number(&dictionary->entry, ATTRIBUTE_KEY, otlp_string(dictionary, key));
    protobuf_move(&dictionary->entry, ATTRIBUTE_VALUE, &dictionary->inner);
    return intern(dictionary, &dictionary->attributes, DICTIONARY_ATTRIBUTES, &dictionary->entry);
}

uint32_t otlp_text_attribute(OtlpDictionary *dictionary, const char *key, const char *value) {
    if (isempty(value))
        return 0;
    text_append_printable(&dictionary->text, value);
    protobuf_move(&dictionary->inner, ANY_VALUE_STRING, &dictionary->text);
    return intern_attribute(dictionary, key);
}

uint32_t otlp_number_attribute(OtlpDictionary *dictionary, const char *key, uint64_t value) {
    /* Also a 0, as the field tells the value's type. */
    buffer_uleb(&dictionary->inner, ANY_VALUE_INT << 3 | PROTOBUF_WIRE_VARINT);
    buffer_uleb(&dictionary->inner, value);
    return intern_attribute(dictionary, key);
}

/* Writes a packed list of one attribute, or of none for 0. */
static void put_attribute(OtlpDictionary *dictionary, unsigned field, uint32_t attribute) {
    if (attribute == 0)
        return;
    buffer_uleb(&dictionary->inner, attribute);
    protobuf_move(&dictionary->entry, field, &dictionary->inner);
}

static uint32_t intern_mapping(OtlpDictionary *dictionary, const Frame *frame) {
    uint32_t file = otlp_string(dictionary, frame_module_name(frame));
    uint32_t build_id =
        otlp_text_attribute(dictionary, "process.executable.build_id.gnu", frame->build_id);
    protobuf_number(&dictionary->entry, MAPPING_FILENAME, file);
    put_attribute(dictionary, MAPPING_ATTRIBUTES, build_id);
    return intern(dictionary, &dictionary->mappings, DICTIONARY_MAPPINGS, &dictionary->entry);
}

static uint32_t intern_function(OtlpDictionary *dictionary, const Frame *frame) {
    frame_append_name(frame, &dictionary->inner);
    uint32_t name = otlp_string(dictionary, buffer_text(&dictionary->inner));
    dictionary->message.failed |= dictionary->inner.failed;
    dictionary->inner.bytes.count = 0;
    protobuf_number(&dictionary->entry, FUNCTION_NAME, name);
    protobuf_number(&dictionary->entry, FUNCTION_FILENAME,
                    otlp_string(dictionary, frame->source_file));
    protobuf_number(&dictionary->entry, FUNCTION_START_LINE, frame->start_line);
    return intern(dictionary, &dictionary->functions, DICTIONARY_FUNCTIONS, &dictionary->entry);
}

static uint32_t intern_location(OtlpDictionary *dictionary, Frame *frame) {
    if (frame->memo.dictionary == dictionary->memo_dictionary)
        return frame->memo.id;
    uint32_t mapping = intern_mapping(dictionary, frame);
    uint32_t function = intern_function(dictionary, frame);
    uint32_t type = otlp_text_attribute(dictionary, "profile.frame.type", frame_types[frame->kind]);
    protobuf_number(&dictionary->entry, LOCATION_MAPPING, mapping);
    protobuf_number(&dictionary->inner, LINE_FUNCTION, function);
    protobuf_number(&dictionary->inner, LINE_LINE, frame->source_line);
    if (dictionary->inner.bytes.count > 0)
        protobuf_move(&dictionary->entry, LOCATION_LINES, &dictionary->inner);
    put_attribute(dictionary, LOCATION_ATTRIBUTES, type);
    uint32_t index =
        intern(dictionary, &dictionary->locations, DICTIONARY_LOCATIONS, &dictionary->entry);
    frame->memo = (Memo){dictionary->memo_dictionary, index};
    return index;
}

uint32_t otlp_stack(OtlpDictionary *dictionary, Frame *const *frames, size_t depth) {
    /* Tools drop a sample without a location, and its value with it. */
    Frame unknown = {.name = FRAME_NAME_UNKNOWN, .kind = FRAME_MARKER};
    if (depth == 0)
        buffer_uleb(&dictionary->stack, intern_location(dictionary, &unknown));
    while (depth > 0)
        buffer_uleb(&dictionary->stack, intern_location(dictionary, frames[--depth]));
    protobuf_move(&dictionary->entry, STACK_LOCATIONS, &dictionary->stack);
    return intern(dictionary, &dictionary->stacks, DICTIONARY_STACKS, &dictionary->entry);
}
