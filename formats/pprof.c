/* Mappings, functions, locations and strings are encoded when first met, and never change, so only
 * the samples wait for pprof_encode(). Ids start at 1. */
#include "formats/pprof.h"

#include <zlib.h>

#include "base/protobuf.h"
#include "base/text.h"
#include "formats/pprof_fields.h"
#include "query/late_namer.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define DEFAULT_MEMORY_LEVEL 8
/* What a sample's framing and values take, at most, in practice. */
#define SAMPLE_OVERHEAD 16

/* Their members are ids, but for the lines. */
typedef struct Mapping {
    uint32_t file, build_id;
} Mapping;

typedef struct Function {
    uint32_t name, file, start_line;
} Function;

typedef struct Location {
    uint32_t mapping, function, line;
} Location;

struct Pprof {
    uint32_t dictionary; /* of the memos in which frames keep their location */
    Table strings, mappings, functions, locations;
    /* Amounts by a sample's encoded locations and labels. Those hold no zero byte, since all ids
     * and lengths in them are above 0, so they serve as a string. */
    Table samples;
    size_t sample_bytes;
    Buffer definitions;                             /* its `failed` stands for every table's too */
    Buffer name, text, inner, outer, sample, field; /* scratch */
};

/* Sets *index, and tells whether the key is new. */
static bool intern(Pprof *pprof, Table *table, const void *key, uint32_t *index) {
    size_t count = table->count;
    ssize_t found = key ? table_intern(table, key) : -ENOMEM;
    pprof->definitions.failed |= found < 0;
    *index = (uint32_t)MAX(found, 0);
    return table->count > count;
}

static uint32_t string_id(Pprof *pprof, const char *text) {
    uint32_t index;
    if (intern(pprof, &pprof->strings, text ?: "", &index)) {
        text_append_printable(&pprof->text, text ?: "");
        protobuf_move(&pprof->definitions, PROFILE_STRING_TABLE, &pprof->text);
    }
    return index;
}

static uint32_t mapping_id(Pprof *pprof, const Frame *frame) {
    Mapping mapping = {string_id(pprof, frame_module_name(frame)),
                       string_id(pprof, frame->build_id)};
    uint32_t index;
    if (intern(pprof, &pprof->mappings, &mapping, &index)) {
        protobuf_number(&pprof->outer, ANY_ID, index + 1);
        protobuf_number(&pprof->outer, MAPPING_FILENAME, mapping.file);
        protobuf_number(&pprof->outer, MAPPING_BUILD_ID, mapping.build_id);
        protobuf_number(&pprof->outer, MAPPING_HAS_FUNCTIONS, true);
        protobuf_move(&pprof->definitions, PROFILE_MAPPING, &pprof->outer);
    }
    return index + 1;
}

/* Without a system name, pprof shows the name as it is and does not shorten it further. */
static uint32_t function_id(Pprof *pprof, const Frame *frame) {
    pprof->name.bytes.count = 0;
    frame_append_name(frame, &pprof->name);
    Function function = {string_id(pprof, buffer_text(&pprof->name)),
                         string_id(pprof, frame->source_file), frame->start_line};
    pprof->definitions.failed |= pprof->name.failed;
    uint32_t index;
    if (intern(pprof, &pprof->functions, &function, &index)) {
        protobuf_number(&pprof->outer, ANY_ID, index + 1);
        protobuf_number(&pprof->outer, FUNCTION_NAME, function.name);
        protobuf_number(&pprof->outer, FUNCTION_FILENAME, function.file);
        protobuf_number(&pprof->outer, FUNCTION_START_LINE, function.start_line);
        protobuf_move(&pprof->definitions, PROFILE_FUNCTION, &pprof->outer);
    }
    return index + 1;
}

static uint32_t location_id(Pprof *pprof, Frame *frame) {
    if (frame->memo.dictionary == pprof->dictionary)
        return frame->memo.id;
    Location location = {.line = frame->source_line};
    location.mapping = mapping_id(pprof, frame);
    location.function = function_id(pprof, frame);
    uint32_t index;
    if (intern(pprof, &pprof->locations, &location, &index)) {
        protobuf_number(&pprof->inner, LINE_FUNCTION_ID, location.function);
        protobuf_number(&pprof->inner, LINE_LINE, location.line);
        protobuf_number(&pprof->outer, ANY_ID, index + 1);
        protobuf_number(&pprof->outer, LOCATION_MAPPING_ID, location.mapping);
        protobuf_move(&pprof->outer, LOCATION_LINE, &pprof->inner);
        protobuf_move(&pprof->definitions, PROFILE_LOCATION, &pprof->outer);
    }
    frame->memo = (Memo){pprof->dictionary, index + 1};
    return index + 1;
}

int pprof_new(Pprof **ret) {
    Pprof *pprof = calloc(1, sizeof(*pprof));
    if (!pprof)
        return -ENOMEM;
    pprof->dictionary = memo_new_dictionary();
    pprof->strings = STRING_TABLE();
    pprof->mappings = TABLE_OF_KEYS(Mapping);
    pprof->functions = TABLE_OF_KEYS(Function);
    pprof->locations = TABLE_OF_KEYS(Location);
    pprof->samples = STRING_TABLE_OF(Amount);
    string_id(pprof, "");
    *ret = pprof;
    return 0;
}

void pprof_free(Pprof *pprof) {
    if (!pprof)
        return;
    Table *tables[] = {&pprof->strings, &pprof->mappings, &pprof->functions, &pprof->locations,
                       &pprof->samples};
    for (size_t i = 0; i < ELEMENTSOF(tables); i++)
        table_clear(tables[i]);
    Buffer *buffers[] = {&pprof->definitions, &pprof->name,   &pprof->text, &pprof->inner,
                         &pprof->outer,       &pprof->sample, &pprof->field};
    for (size_t i = 0; i < ELEMENTSOF(buffers); i++)
        buffer_clear(buffers[i]);
    free(pprof);
}

int pprof_add(Pprof *pprof, Frame *const *stack, size_t depth, const Label *labels,
              size_t label_count, const Amount *amount) {
    pprof->sample.bytes.count = 0;
    /* Tools drop a sample without a location, and its value with it. */
    if (depth == 0)
        buffer_uleb(&pprof->field,
                    location_id(pprof, &(Frame){.name = FRAME_NAME_UNKNOWN, .kind = FRAME_MARKER}));
    while (depth > 0)
        buffer_uleb(&pprof->field, location_id(pprof, stack[--depth]));
    protobuf_move(&pprof->sample, SAMPLE_LOCATION_ID, &pprof->field);
    for (size_t i = 0; i < label_count; i++) {
        if (isempty(labels[i].key) || isempty(labels[i].value))
            continue;
        protobuf_number(&pprof->field, LABEL_KEY, string_id(pprof, labels[i].key));
        protobuf_number(&pprof->field, LABEL_STR, string_id(pprof, labels[i].value));
        protobuf_move(&pprof->sample, SAMPLE_LABEL, &pprof->field);
    }
    uint32_t index;
    if (intern(pprof, &pprof->samples, buffer_text(&pprof->sample), &index))
        pprof->sample_bytes += pprof->sample.bytes.count + SAMPLE_OVERHEAD;
    if (pprof->definitions.failed)
        return -ENOMEM;
    amount_add(table_value(&pprof->samples, index), amount);
    return 0;
}

void pprof_add_comment(Pprof *pprof, const char *text) {
    protobuf_number(&pprof->definitions, PROFILE_COMMENT, string_id(pprof, text));
}

size_t pprof_sample_count(const Pprof *pprof) {
    return pprof->samples.count;
}

size_t pprof_size(const Pprof *pprof) {
    return pprof->definitions.bytes.count + pprof->sample_bytes;
}

static void put_value_type(Pprof *pprof, Buffer *message, unsigned field, const char *type,
                           const char *unit) {
    protobuf_number(&pprof->field, VALUE_TYPE_TYPE, string_id(pprof, type));
    protobuf_number(&pprof->field, VALUE_TYPE_UNIT, string_id(pprof, unit));
    protobuf_move(message, field, &pprof->field);
}

static void put_samples(Pprof *pprof, bool with_counts, Buffer *message) {
    for (size_t i = 0; i < pprof->samples.count; i++) {
        const Amount *amount = table_value(&pprof->samples, i);
        buffer_uleb(&pprof->field, amount->samples);
        if (with_counts)
            buffer_uleb(&pprof->field, amount->count);
        buffer_uleb(&pprof->field, amount->value);
        buffer_append_text(&pprof->outer, table_key(&pprof->samples, i));
        protobuf_move(&pprof->outer, SAMPLE_VALUE, &pprof->field);
        protobuf_move(message, PROFILE_SAMPLE, &pprof->outer);
    }
}

int pprof_encode(Pprof *pprof, const EventType *event, Span window, Buffer *message) {
    CLEANUP(freep) char *type = strdup(event->name);
    if (!type)
        return -ENOMEM;
    for (char *dash = type; (dash = strchr(dash, '-'));)
        *dash = '_';
    bool with_counts = false;
    for (size_t i = 0; i < pprof->samples.count; i++)
        with_counts |= ((const Amount *)table_value(&pprof->samples, i))->count > 0;

    put_value_type(pprof, message, PROFILE_SAMPLE_TYPE, "samples", "count");
    if (with_counts)
        put_value_type(pprof, message, PROFILE_SAMPLE_TYPE,
                       streq(type, "disk") ? "requests" : "objects", "count");
    put_value_type(pprof, message, PROFILE_SAMPLE_TYPE, type, event->unit);
    put_value_type(pprof, message, PROFILE_PERIOD_TYPE, type, event->unit);
    protobuf_number(message, PROFILE_PERIOD, MAX(event->period, 1));
    protobuf_number(message, PROFILE_DEFAULT_SAMPLE_TYPE, string_id(pprof, type));
    protobuf_number(message, PROFILE_TIME_NANOS, window.since);
    protobuf_number(message, PROFILE_DURATION_NANOS, window.until - window.since);
    put_samples(pprof, with_counts, message);
    buffer_append(message, pprof->definitions.bytes.items, pprof->definitions.bytes.count);
    return message->failed || pprof->definitions.failed ? -ENOMEM : 0;
}

/* At the level that Go's own profiler uses: the default would take most of an export's time. */
int pprof_compress(const Buffer *plain, Buffer *compressed) {
    if (plain->bytes.count > INT32_MAX)
        return -EFBIG;
    z_stream stream = {.next_in = plain->bytes.items, .avail_in = plain->bytes.count};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, DEFAULT_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return -ENOMEM;
    stream.avail_out = deflateBound(&stream, stream.avail_in);
    stream.next_out = buffer_extend(compressed, stream.avail_out);
    bool done = stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END;
    if (done)
        compressed->bytes.count -= stream.avail_out;
    deflateEnd(&stream);
    return done ? 0 : -ENOMEM;
}
