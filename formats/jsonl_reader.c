#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "base/frame_kind.h"
#include "formats/jsonl.h"
#include "report/json.h"
#include "report/known_events.h"
#include "report/time_parse.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define MAX_DURATION (100 * 365 * (uint64_t)NSEC_PER_DAY)
/* A sample takes up its last millisecond. */
#define LAST_TIME (STORE_MAX_TIME - NSEC_PER_MSEC)
#define MAX_IMPLIED_PERIODS 64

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

/* A sample with all that it points to, but for the strings, which are the JSON's. */
typedef struct Parsed {
    Sample sample;
    EventType event;
    ProcessInfo process;
    CgroupInfo cgroup;
    Label labels[STORE_MAX_LABELS];
    Frame frames[STORE_MAX_DEPTH];
    Frame *stack[STORE_MAX_DEPTH];
    nsec_t implied_periods[MAX_IMPLIED_PERIODS]; /* of all lines so far, then zeros */
    Table sums;                                  /* likewise: an Amount by event */
} Parsed;

static void parsed_free(Parsed *parsed) {
    if (parsed)
        table_clear(&parsed->sums);
    free(parsed);
}
DEFINE_CLEANUP(Parsed *, parsed_free)

/* A key whose value is null counts as absent. */
static json_t *get(json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static const char *as_text(Fields *fields, const char *key, const json_t *value) {
    if (value && !json_is_string(value))
        fields_fail(fields, "\"%s\" holds something other than a string", key);
    else if (json_string_length(value) > STORE_MAX_TEXT)
        fields_fail(fields, "\"%s\" holds a string of more than %d bytes", key, STORE_MAX_TEXT);
    return json_string_value(value);
}

static const char *get_text(Fields *fields, json_t *object, const char *key) {
    return as_text(fields, key, get(object, key));
}

static uint64_t get_number(Fields *fields, json_t *object, const char *key, uint64_t max,
                           uint64_t absent) {
    const json_t *value = get(object, key);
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

static uint32_t get_id(Fields *fields, json_t *object, const char *key, uint32_t absent) {
    return get_number(fields, object, key, UINT32_MAX, absent);
}

static nsec_t get_time(Fields *fields, json_t *object, const char *key) {
    const char *text = get_text(fields, object, key);
    nsec_t time = 0;
    Error reason;
    if (!text)
        return 0;
    int r = time_parse_absolute(text, &time, &reason);
    long year = strspn(text, "0123456789") == 4 ? strtol(text, NULL, 10) : 1970;
    if (r < 0 ? year < 1970 || year >= 2200 : time < 0 || time >= LAST_TIME)
        fields_fail(fields, "\"%s\" is '%.60s': a store holds only times from 1970 to 2199", key,
                    text);
    else if (r < 0)
        fields_fail(fields, "\"%s\" is '%.60s': %.300s", key, text, reason.message);
    return time;
}

static void check_required(Fields *fields, json_t *object) {
    static const char *const keys[] = {"time", "event",   "value",  "stack",  "pid",
                                       "tid",  "process", "thread", "cgroup", "cpu"};
    /* The first four cannot be unknown. */
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        if (!(i < 4 ? get(object, keys[i]) : json_object_get(object, keys[i])))
            fields_fail(fields, "the key \"%s\" is %s", keys[i],
                        json_object_get(object, keys[i]) ? "null" : "missing");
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
static nsec_t imply_period(Parsed *parsed, nsec_t period) {
    for (size_t i = 0; period > 0 && period < LAST_TIME && i < MAX_IMPLIED_PERIODS; i++)
        if (parsed->implied_periods[i] == period || parsed->implied_periods[i] == 0)
            return parsed->implied_periods[i] = period;
    return 0;
}

static void parse_event(Fields *fields, json_t *object, Parsed *parsed) {
    const char *name = usual_spelling(get_text(fields, object, "event"), false) ?: "";
    if (!*name)
        fields_fail(fields, "\"event\" is empty");
    else if (streq(name, EVENT_WALL))
        fields_fail(fields, "\"event\" cannot be wall, which stands for cpu and off-cpu together");
    EventType *event = &parsed->event;
    *event = jsonl_default_event(name, parsed->sample.value);
    event->unit = usual_spelling(get_text(fields, object, "value_unit"), true) ?: event->unit;
    event->period = get(object, "period")
                        ? (nsec_t)get_number(fields, object, "period", MAX_DURATION, 0)
                        : imply_period(parsed, event->period);

    const char *shape = get_text(fields, object, "shape");
    for (size_t i = 0; shape && i < ELEMENTSOF(jsonl_shape_names); i++)
        if (spells(shape, jsonl_shape_names[i])) {
            event->shape = (Shape)i;
            return;
        }
    if (shape)
        fields_fail(fields, "\"shape\" is '%.60s': expected point, interval or gauge", shape);
}

static void parse_origin(Fields *fields, json_t *object, Parsed *parsed) {
    parsed->process = (ProcessInfo){
        .pid = get_id(fields, object, "pid", 0),
        .parent_pid = get_id(fields, object, "parent_pid", ID_UNKNOWN),
        .namespace_pid = get_id(fields, object, "namespace_pid", ID_UNKNOWN),
        .uid = get_id(fields, object, "uid", ID_UNKNOWN),
        .start_time = get_time(fields, object, "process_start"),
        .name = get_text(fields, object, "process"),
        .app = get_text(fields, object, "app"),
        .user = get_text(fields, object, "user"),
        .executable = get_text(fields, object, "executable"),
        .command_line = get_text(fields, object, "command_line"),
    };
    if (parsed->process.pid != 0 || !isempty(parsed->process.name))
        parsed->sample.process = &parsed->process;
    parsed->cgroup = (CgroupInfo){
        .path = get_text(fields, object, "cgroup"),
        .pod = get_text(fields, object, "pod"),
        .pod_namespace = get_text(fields, object, "pod_namespace"),
        .container_name = get_text(fields, object, "container_name"),
    };
    if (!isempty(parsed->cgroup.path))
        parsed->sample.cgroup = &parsed->cgroup;
}

static void parse_labels(Fields *fields, json_t *labels, Parsed *parsed) {
    if (labels && (!json_is_object(labels) || json_object_size(labels) > STORE_MAX_LABELS)) {
        fields_fail(fields, "\"labels\" must be an object of at most %d strings", STORE_MAX_LABELS);
        return;
    }
    const char *key;
    json_t *value;
    json_object_foreach(labels, key, value) {
        parsed->labels[parsed->sample.label_count++] =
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

static Frame parse_frame(Fields *fields, const json_t *name, json_t *detail) {
    Frame frame = {
        .name = as_text(fields, "stack", name) ?: "",
        .module = get_text(fields, detail, "module"),
        .build_id = get_text(fields, detail, "build_id"),
        .source_file = get_text(fields, detail, "file"),
        .source_line = get_id(fields, detail, "line", 0),
        .start_line = get_id(fields, detail, "start_line", 0),
        .is_inlined = json_is_true(json_object_get(detail, "inlined")),
    };
    const char *kind_name = get_text(fields, detail, "kind");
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

static void parse_stack(Fields *fields, const json_t *names, const json_t *details,
                        Parsed *parsed) {
    size_t depth = json_array_size(names);
    if (!json_is_array(names) || depth > STORE_MAX_DEPTH) {
        fields_fail(fields, "\"stack\" must be an array of at most %d names", STORE_MAX_DEPTH);
        return;
    }
    if (details && (!json_is_array(details) || json_array_size(details) != depth))
        fields_fail(fields, "\"frames\" must be an array as long as \"stack\"");
    for (size_t i = 0; i < depth; i++) {
        parsed->frames[i] =
            parse_frame(fields, json_array_get(names, i), json_array_get(details, i));
        parsed->stack[i] = &parsed->frames[i];
    }
    parsed->sample.depth = depth;
}

static void parse_sample(Fields *fields, json_t *object, Parsed *parsed) {
    check_required(fields, object);
    parsed->sample = (Sample){
        .event = &parsed->event,
        .time = get_time(fields, object, "time"),
        .duration = (nsec_t)get_number(fields, object, "duration", MAX_DURATION, 0),
        .value = get_number(fields, object, "value", INT64_MAX, 0),
        .count = get_number(fields, object, "count", INT64_MAX, 0),
        .merged = get_number(fields, object, "merged", INT64_MAX, 0),
        .host = get_text(fields, object, "host") ?: "",
        .tid = get_id(fields, object, "tid", 0),
        .cpu = get_id(fields, object, "cpu", ID_UNKNOWN),
        .thread = get_text(fields, object, "thread"),
        .labels = parsed->labels,
        .stack = parsed->stack,
    };
    if (get(object, "time_fraction")) {
        nsec_t *time = &parsed->sample.time;
        *time += (nsec_t)get_number(fields, object, "time_fraction", NSEC_PER_MSEC - 1, 0) -
                 *time % NSEC_PER_MSEC;
        parsed->sample.has_fine_time = true;
    }
    parse_event(fields, object, parsed);
    parse_origin(fields, object, parsed);
    parse_labels(fields, get(object, "labels"), parsed);
    parse_stack(fields, get(object, "stack"), get(object, "frames"), parsed);
    if (fields->result == 0 && parsed->sample.duration >= LAST_TIME - parsed->sample.time)
        fields_fail(fields,
                    "\"time\" plus \"duration\" is in 2200 or later, and a store holds only "
                    "times from 1970 to 2199");
}

/* A store keeps totals, which must not wrap around. It keeps none of a gauge. */
static int add_to_sums(Parsed *parsed, Error *error) {
    const Sample *sample = &parsed->sample;
    if (sample->event->shape == SHAPE_GAUGE)
        return 0;
    Amount *sum = table_ensure(&parsed->sums, sample->event->name);
    if (!sum)
        return error_out_of_memory(error);
    Amount amount = {sample->value, sample->merged ?: 1, sample->count};
    uint64_t requests = sample->event->shape == SHAPE_POINT ? MAX(sample->count, 1) : 1;
    if (__builtin_mul_overflow(sample->duration, requests, &amount.duration))
        amount.duration = UINT64_MAX;
    amount_add(sum, &amount);
    const char *what = amount_find_overflow(sum);
    if (!what)
        return 0;
    return error_set(error, -EOVERFLOW,
                     "the %s of the '%.100s' samples add up to more than 2^63 - 1, the most that a "
                     "report can give",
                     what, sample->event->name);
}

/* Returns 1 with a line, and 0 at the end. Unlike getline(), it stops at a limit. */
static int read_line(FILE *file, Buffer *line, Error *error) {
    line->bytes.count = 0;
    int c;
    while ((c = getc_unlocked(file)) != EOF && c != '\n' && c != '\r') {
        if (line->bytes.count == JSONL_MAX_LINE)
            return error_set(error, -E2BIG, "it is longer than %zu MiB", JSONL_MAX_LINE >> 20);
        if (ARRAY_PUSH(&line->bytes, (uint8_t)c) < 0)
            return error_out_of_memory(error);
    }
    if (c == '\r' && (c = getc_unlocked(file)) != '\n')
        (void)ungetc(c, file);
    if (ferror(file))
        return error_set(error, negative_errno(), "cannot read: %m");
    return buffer_text(line) ? c != EOF || line->bytes.count > 0 : error_out_of_memory(error);
}

static int visit_line(Buffer *line, Parsed *parsed, SampleVisitor visit, void *context,
                      Error *error) {
    const char *start = buffer_text(line), *end = start + line->bytes.count;
    if (startswith(start, "\xff\xfe") || startswith(start, "\xfe\xff"))
        return error_set(error, -EINVAL, "the text is UTF-16; save it as UTF-8");
    /* Files that were joined have a mark at each start. */
    start = startswith(start, UTF8_BOM) ?: start;
    const char *first = start + strspn(start, " \t");
    if (first == end)
        return 0;
    if (*first != '{')
        return error_set(error, -EINVAL, "expected one JSON object a line, not '%.20s'", first);

    json_error_t syntax;
    CLEANUP(json_decrefp)
    json_t *object = json_loadb(start, end - start, JSON_REJECT_DUPLICATES, &syntax);
    if (!object)
        return error_set(error, -EINVAL, "not valid JSON at column %d: %s", syntax.column,
                         syntax.text);
    Fields fields = {.result = 0};
    parse_sample(&fields, object, parsed);
    if (fields.result < 0)
        return error_set(error, fields.result, "%s", fields.error.message);
    int r = add_to_sums(parsed, error);
    if (r < 0)
        return r;
    r = visit(context, &parsed->sample);
    return r < 0 ? error_set(error, r, "cannot store the sample: %m") : 0;
}

int jsonl_read(FILE *file, SampleVisitor visit, void *context, Error *error) {
    CLEANUP(buffer_clear) Buffer line = {0};
    CLEANUP(parsed_freep) Parsed *parsed = calloc(1, sizeof(*parsed));
    if (!parsed)
        return error_out_of_memory(error);
    parsed->sums = STRING_TABLE_OF(Amount);
    for (uint64_t number = 1;; number++) {
        Error reason;
        int r = read_line(file, &line, &reason);
        if (r == 0)
            return 0;
        if (r < 0 || (r = visit_line(&line, parsed, visit, context, &reason)) < 0)
            return error_set(error, r, "line %" PRIu64 ": %s", number, reason.message);
    }
}
