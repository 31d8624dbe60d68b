#include "formats/jsonl_fields.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "base/frame_kind.h"
#include "report/known_events.h"
#include "report/time_parse.h"

#define MAX_DURATION (100 * 365 * (uint64_t)NSEC_PER_DAY)
/* A sample takes up its last millisecond. */
#define LAST_TIME (STORE_MAX_TIME - NSEC_PER_MSEC)
#define MAX_IMPLIED_PERIODS 64
#define KNOWN_MINUTES 61

const char *const jsonl_key_names[JSONL_KEY_COUNT] = {
#define X(name) #name,
    JSONL_KEYS(X)
#undef X
};

/* Reads the keys of one line. The first failure sticks, so that they are read without checks. */
typedef struct Fields {
    Error error;
    int result;
} Fields;

#define fields_fail(fields, ...)                                                  \
    do {                                                                          \
        if ((fields)->result == 0)                                                \
            (fields)->result = error_set(&(fields)->error, -EINVAL, __VA_ARGS__); \
    } while (0)

/* A time in the writer's form, up to its seconds. */
typedef struct KnownMinute {
    char text[sizeof("2026-12-24T14:30:") - 1];
    nsec_t time;
} KnownMinute;

/* A sample with all that it points to, but for the strings, which are the JSON's. */
struct JsonlParser {
    Sample sample;
    EventType event;
    ProcessInfo process;
    CgroupInfo cgroup;
    Label labels[STORE_MAX_LABELS];
    Frame frames[STORE_MAX_DEPTH];
    Frame *stack[STORE_MAX_DEPTH];
    nsec_t implied_periods[MAX_IMPLIED_PERIODS]; /* of all lines so far, then zeros */
    KnownMinute minutes[KNOWN_MINUTES];
};

JsonlParser *jsonl_parser_new(void) {
    return calloc(1, sizeof(JsonlParser));
}

/* A key whose value is null counts as absent. */
static json_t *unless_null(json_t *value) {
    return json_is_null(value) ? NULL : value;
}

static json_t *get(const JsonlValues *values, JsonlKey key) {
    return unless_null(values->of[key]);
}

static const char *as_text(Fields *fields, const char *key, const json_t *value) {
    if (value && !json_is_string(value))
        fields_fail(fields, "\"%s\" holds something other than a string", key);
    else if (json_string_length(value) > STORE_MAX_TEXT)
        fields_fail(fields, "\"%s\" holds a string of more than %d bytes", key, STORE_MAX_TEXT);
    return json_string_value(value);
}

static const char *get_text(Fields *fields, const JsonlValues *values, JsonlKey key) {
    json_t *value = get(values, key);
    return value ? as_text(fields, jsonl_key_names[key], value) : NULL;
}

static uint64_t as_number(Fields *fields, const char *key, const json_t *value, uint64_t max,
                          uint64_t absent) {
    if (!value)
        return absent;
    /* Data frames and spreadsheets turn 812 into 812.0. */
    double real = json_real_value(value);
    bool whole = json_is_integer(value) ||
                 (json_is_real(value) && real == floor(real) && fabs(real) < 0x1p63);
    json_int_t number = json_is_integer(value) ? json_integer_value(value)
                        : whole                ? (json_int_t)real
                                               : -1;
    if (number >= 0 && (uint64_t)number <= max)
        return number;
    fields_fail(fields, "\"%s\" must be a whole number from 0 to %" PRIu64, key, max);
    return absent;
}

static uint64_t get_number(Fields *fields, const JsonlValues *values, JsonlKey key, uint64_t max,
                           uint64_t absent) {
    return as_number(fields, jsonl_key_names[key], get(values, key), max, absent);
}

static uint32_t get_id(Fields *fields, const JsonlValues *values, JsonlKey key, uint32_t absent) {
    return get_number(fields, values, key, UINT32_MAX, absent);
}

static nsec_t as_time(Fields *fields, const char *key, const char *text) {
    nsec_t time = 0;
    Error reason;
    int r = time_parse_absolute(text, &time, &reason);
    long year = strspn(text, "0123456789") == 4 ? strtol(text, NULL, 10) : 1970;
    if (r < 0 ? year < 1970 || year >= 2200 : time < 0 || time >= LAST_TIME)
        fields_fail(fields, "\"%s\" is '%.60s': a store holds only times from 1970 to 2199", key,
                    text);
    else if (r < 0)
        fields_fail(fields, "\"%s\" is '%.60s': %.300s", key, text, reason.message);
    return time;
}

/* What "05.250Z" adds to its minute, or -1 for any other form. The last millisecond is left out, as
 * it may be beyond LAST_TIME. */
static nsec_t time_in_minute(const char *text) {
    nsec_t milliseconds = 0;
    for (const char *form = "00.000Z"; *form; form++, text++)
        if (*form == '0' && *text >= '0' && *text <= '9')
            milliseconds = milliseconds * 10 + (*text - '0');
        else if (*form == '0' || *form != *text)
            return -1;
    return *text || milliseconds >= 59999 ? -1 : milliseconds * NSEC_PER_MSEC;
}

static nsec_t get_time(Fields *fields, const JsonlValues *values, JsonlKey key,
                       JsonlParser *parser) {
    const char *text = get_text(fields, values, key);
    if (!text)
        return 0;
    size_t length = sizeof(parser->minutes->text), hash = 0;
    bool has_clock = json_string_length(values->of[key]) > length && text[length - 7] == 'T' &&
                     text[length - 4] == ':' && text[length - 1] == ':';
    /* 24:00 has only one valid second. */
    nsec_t offset =
        has_clock && !startswith(text + length - 6, "24") ? time_in_minute(text + length) : -1;
    for (size_t i = 0; offset >= 0 && i < length; i++)
        hash = hash * 10 + text[i];
    KnownMinute *minute = &parser->minutes[hash % KNOWN_MINUTES];
    if (offset >= 0 && memcmp(text, minute->text, length) == 0)
        return minute->time + offset;
    nsec_t time = as_time(fields, jsonl_key_names[key], text);
    if (offset >= 0 && fields->result == 0) {
        memcpy(minute->text, text, length);
        minute->time = time - offset;
    }
    return time;
}

static void check_required(Fields *fields, const JsonlValues *values) {
    static const JsonlKey keys[] = {KEY_time, KEY_event,   KEY_value,  KEY_stack,  KEY_pid,
                                    KEY_tid,  KEY_process, KEY_thread, KEY_cgroup, KEY_cpu};
    /* The first four cannot be unknown. */
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        if (!(i < 4 ? get(values, keys[i]) : values->of[keys[i]]))
            fields_fail(fields, "the key \"%s\" is %s", jsonl_key_names[keys[i]],
                        values->of[keys[i]] ? "null" : "missing");
}

/* Whether `text` is the word, but for letter case and outer spaces. */
static bool spells(const char *text, const char *word) {
    text += strspn(text, " \t");
    size_t length = strlen(word);
    return strncasecmp(text, word, length) == 0 && !text[length + strspn(text + length, " \t")];
}

/* Names of known events and units in their usual spelling, so that they select and add up. */
static const char *usual_spelling(const char *text, bool is_unit) {
    for (const KnownEvent *known = known_events; text && known->type.name; known++) {
        const char *word = is_unit ? known->type.unit : known->type.name;
        if (spells(text, word))
            return word;
    }
    return isempty(text) ? NULL : text;
}

/* A store keeps an event type for each period. Values that keep differing are no timer's periods,
 * and would make a type of every sample. */
static nsec_t imply_period(JsonlParser *parser, nsec_t period) {
    for (size_t i = 0; period > 0 && period < LAST_TIME && i < MAX_IMPLIED_PERIODS; i++)
        if (parser->implied_periods[i] == period || parser->implied_periods[i] == 0)
            return parser->implied_periods[i] = period;
    return 0;
}

static void parse_event(Fields *fields, const JsonlValues *values, JsonlParser *parser) {
    const char *name = usual_spelling(get_text(fields, values, KEY_event), false) ?: "";
    if (!*name)
        fields_fail(fields, "\"event\" is empty");
    else if (streq(name, EVENT_WALL))
        fields_fail(fields, "\"event\" cannot be wall, which stands for cpu and off-cpu together");
    EventType *event = &parser->event;
    *event = jsonl_default_event(name, parser->sample.value);
    event->unit = usual_spelling(get_text(fields, values, KEY_value_unit), true) ?: event->unit;
    event->period = get(values, KEY_period)
                        ? (nsec_t)get_number(fields, values, KEY_period, MAX_DURATION, 0)
                        : imply_period(parser, event->period);

    const char *shape = get_text(fields, values, KEY_shape);
    for (size_t i = 0; shape && i < ELEMENTSOF(jsonl_shape_names); i++)
        if (spells(shape, jsonl_shape_names[i])) {
            event->shape = (Shape)i;
            return;
        }
    if (shape)
        fields_fail(fields, "\"shape\" is '%.60s': expected point, interval or gauge", shape);
}

static void parse_origin(Fields *fields, const JsonlValues *values, JsonlParser *parser) {
    parser->process = (ProcessInfo){
        .pid = get_id(fields, values, KEY_pid, 0),
        .parent_pid = get_id(fields, values, KEY_parent_pid, ID_UNKNOWN),
        .namespace_pid = get_id(fields, values, KEY_namespace_pid, ID_UNKNOWN),
        .uid = get_id(fields, values, KEY_uid, ID_UNKNOWN),
        .start_time = get_time(fields, values, KEY_process_start, parser),
        .name = get_text(fields, values, KEY_process),
        .app = get_text(fields, values, KEY_app),
        .user = get_text(fields, values, KEY_user),
        .executable = get_text(fields, values, KEY_executable),
        .command_line = get_text(fields, values, KEY_command_line),
    };
    if (parser->process.pid != 0 || !isempty(parser->process.name))
        parser->sample.process = &parser->process;
    parser->cgroup = (CgroupInfo){
        .path = get_text(fields, values, KEY_cgroup),
        .pod = get_text(fields, values, KEY_pod),
        .pod_namespace = get_text(fields, values, KEY_pod_namespace),
        .container_name = get_text(fields, values, KEY_container_name),
    };
    if (!isempty(parser->cgroup.path))
        parser->sample.cgroup = &parser->cgroup;
}

static void parse_labels(Fields *fields, json_t *labels, JsonlParser *parser) {
    if (labels && (!json_is_object(labels) || json_object_size(labels) > STORE_MAX_LABELS)) {
        fields_fail(fields, "\"labels\" must be an object of at most %d strings", STORE_MAX_LABELS);
        return;
    }
    const char *key;
    json_t *value;
    json_object_foreach(labels, key, value) {
        parser->labels[parser->sample.label_count++] =
            (Label){key, as_text(fields, "labels", value)};
    }
}

/* "libfoo.so.1+0x4a20" in libfoo.so.1 is an address again, so that it can still get its name. */
static void recover_address(Frame *frame) {
    const char *rest = frame->module ? startswith(frame->name, frame->module) : NULL;
    const char *digits = rest ? startswith(rest, "+0x") : NULL;
    size_t length = digits ? strspn(digits, "0123456789abcdef") : 0;
    if (length == 0 || length > 16 || digits[length] || digits[0] == '0')
        return;
    frame->address = strtoull(digits, NULL, 16);
    frame->name = NULL;
}

static const char *detail_text(Fields *fields, const json_t *detail, const char *key) {
    return as_text(fields, key, unless_null(json_object_get(detail, key)));
}

static uint32_t detail_line(Fields *fields, const json_t *detail, const char *key) {
    return as_number(fields, key, unless_null(json_object_get(detail, key)), UINT32_MAX, 0);
}

static Frame parse_frame(Fields *fields, const json_t *name, json_t *detail) {
    Frame frame = {
        .name = as_text(fields, "stack", name) ?: "",
        .module = detail_text(fields, detail, "module"),
        .build_id = detail_text(fields, detail, "build_id"),
        .source_file = detail_text(fields, detail, "file"),
        .source_line = detail_line(fields, detail, "line"),
        .start_line = detail_line(fields, detail, "start_line"),
        .is_inlined = json_is_true(json_object_get(detail, "inlined")),
    };
    const char *kind_name = detail_text(fields, detail, "kind");
    int kind = kind_name ? frame_kind_from_name(kind_name) : (int)jsonl_default_kind(frame.name);
    if (kind < 0)
        fields_fail(fields, "'%.60s' is no kind of frame, such as native, kernel or java",
                    kind_name);
    if (detail && !json_is_object(detail) && !json_is_null(detail))
        fields_fail(fields, "\"frames\" holds something other than an object");
    frame.kind = (FrameKind)MAX(kind, 0);
    recover_address(&frame);
    return frame;
}

bool jsonl_parse_frame(const json_t *name, json_t *detail, Frame *ret) {
    Fields fields = {.result = 0};
    *ret = parse_frame(&fields, name, detail);
    return fields.result == 0;
}

static void parse_stack(Fields *fields, const json_t *names, const json_t *details,
                        JsonlParser *parser) {
    size_t depth = json_array_size(names);
    if (!json_is_array(names) || depth > STORE_MAX_DEPTH) {
        fields_fail(fields, "\"stack\" must be an array of at most %d names", STORE_MAX_DEPTH);
        return;
    }
    if (details && (!json_is_array(details) || json_array_size(details) != depth))
        fields_fail(fields, "\"frames\" must be an array as long as \"stack\"");
    for (size_t i = 0; i < depth; i++) {
        parser->frames[i] =
            parse_frame(fields, json_array_get(names, i), json_array_get(details, i));
        parser->stack[i] = &parser->frames[i];
    }
    parser->sample.depth = depth;
}

static void parse_sample(Fields *fields, const JsonlValues *values, JsonlParser *parser) {
    check_required(fields, values);
    parser->sample = (Sample){
        .event = &parser->event,
        .time = get_time(fields, values, KEY_time, parser),
        .duration = (nsec_t)get_number(fields, values, KEY_duration, MAX_DURATION, 0),
        .value = get_number(fields, values, KEY_value, INT64_MAX, 0),
        .count = get_number(fields, values, KEY_count, INT64_MAX, 0),
        .merged = get_number(fields, values, KEY_merged, INT64_MAX, 0),
        .host = get_text(fields, values, KEY_host) ?: "",
        .tid = get_id(fields, values, KEY_tid, 0),
        .cpu = get_id(fields, values, KEY_cpu, ID_UNKNOWN),
        .thread = get_text(fields, values, KEY_thread),
        .labels = parser->labels,
        .stack = values->stack ?: parser->stack,
        .depth = values->depth,
    };
    if (get(values, KEY_time_fraction)) {
        nsec_t *time = &parser->sample.time;
        *time += (nsec_t)get_number(fields, values, KEY_time_fraction, NSEC_PER_MSEC - 1, 0) -
                 *time % NSEC_PER_MSEC;
        parser->sample.has_fine_time = true;
    }
    parse_event(fields, values, parser);
    parse_origin(fields, values, parser);
    parse_labels(fields, get(values, KEY_labels), parser);
    if (!values->stack)
        parse_stack(fields, get(values, KEY_stack), get(values, KEY_frames), parser);
    if (fields->result == 0 && parser->sample.duration >= LAST_TIME - parser->sample.time)
        fields_fail(fields,
                    "\"time\" plus \"duration\" is in 2200 or later, and a store holds only "
                    "times from 1970 to 2199");
}

int jsonl_parse_sample(JsonlParser *parser, const JsonlValues *values, const Sample **ret,
                       Error *error) {
    Fields fields;
    fields.result = 0;
    parse_sample(&fields, values, parser);
    *ret = &parser->sample;
    return fields.result < 0 ? error_set(error, fields.result, "%s", fields.error.message) : 0;
}
