/* Turns the events of a JFR file that have stacks and amounts into samples. */
#include "base/units.h"
#include "formats/foreign/frames.h"
#include "formats/foreign/jfr_chunk.h"
#include "formats/foreign/readers.h"
#include "runtimes/hotspot/java_name.h"

#define EXECUTION_SAMPLE "jdk.ExecutionSample"
#define ALLOCATION_SAMPLE "jdk.ObjectAllocationSample"
/* async-profiler's, where its setting says 0. */
#define DEFAULT_INTERVAL (10 * NSEC_PER_MSEC)

typedef struct Kind {
    const char *type;
    EventType event;
    const char *amount; /* the field, or NULL if each counts once */
} Kind;

static const Kind kinds[] = {
    {EXECUTION_SAMPLE, {"samples", "count"}},
    {"jdk.NativeMethodSample", {"native-samples", "count"}},
    {"profiler.WallClockSample", {"wall-samples", "count"}, "samples"},
    {"jdk.CPUTimeSample", {"cpu", "nanoseconds"}, "samplingPeriod"},
    {ALLOCATION_SAMPLE, {"alloc", "bytes"}, "weight"},
    {"jdk.ObjectAllocationInNewTLAB", {"alloc", "bytes"}, "tlabSize"},
    {"jdk.ObjectAllocationOutsideTLAB", {"alloc", "bytes"}, "allocationSize"},
    {"jdk.JavaMonitorEnter", {"lock", "nanoseconds", SHAPE_INTERVAL}, "duration"},
    {"jdk.ThreadPark", {"park", "nanoseconds", SHAPE_INTERVAL}, "duration"},
};

/* A stack trace's frames in `frames`. */
typedef struct Trace {
    size_t first, count;
} Trace;

/* A frame as the chunk spells it, padded with zeros. */
typedef struct FrameBytes {
    uint8_t bytes[32];
} FrameBytes;

typedef struct Reader {
    Sink *sink;
    JfrChunk chunk;
    Table traces;       /* by offset in the chunk */
    Table known_frames; /* by FrameBytes */
    FrameStack frames;
    Buffer text, class_name, name;
    ProcessInfo process;
    nsec_t end; /* of the chunk or of its last event, which the JVM's ticks can put later */
    /* async-profiler says how much CPU time a sample stands for. The JDK's sampler looks at only a
     * few threads at a time, so its samples are no measure of that. */
    nsec_t interval;
    bool counts_other_event, has_wall_clock;
    bool has_allocation_samples; /* which stand for the same bytes as the events of TLABs */
} Reader;

static void reader_clear(Reader *reader) {
    jfr_chunk_clear(&reader->chunk);
    table_clear(&reader->traces);
    table_clear(&reader->known_frames);
    array_clear(&reader->frames);
    buffer_clear(&reader->text);
    buffer_clear(&reader->class_name);
    buffer_clear(&reader->name);
}

static const char *text_of(Reader *reader, JfrValue value, const char *field, Buffer *room) {
    return jfr_text(&reader->chunk, jfr_field(&reader->chunk, value, field), room);
}

static uint64_t number_of(Reader *reader, JfrValue value, const char *field) {
    return jfr_number(&reader->chunk, jfr_field(&reader->chunk, value, field));
}

static const char *keep(Reader *reader, const char *text) {
    return sink_text(reader->sink, text ?: "", strlen(text ?: ""));
}

/* "Native" is a Java method to the JDK, and a C function to async-profiler. */
static FrameKind kind_of(const char *type, const char *class_name) {
    if (streq(type, "Kernel"))
        return FRAME_KERNEL;
    if (streq(type, "C++") || (streq(type, "Native") && !strchr(class_name, '/')))
        return FRAME_NATIVE;
    return streq(type, "Interpreted") ? FRAME_JAVA_INTERPRETED
           : streq(type, "Inlined")   ? FRAME_JAVA_INLINED
                                      : FRAME_JAVA_COMPILED;
}

static Frame *read_frame(Reader *reader, JfrValue value) {
    JfrChunk *chunk = &reader->chunk;
    JfrValue method = jfr_field(chunk, value, "method");
    const char *class_name =
        text_of(reader, jfr_field(chunk, method, "type"), "name", &reader->class_name);
    Frame frame = {.kind = kind_of(text_of(reader, value, "type", &reader->text), class_name),
                   .source_line = MAX((int32_t)number_of(reader, value, "lineNumber"), 0)};
    const char *name = text_of(reader, method, "name", &reader->text);
    if (frame.kind == FRAME_NATIVE || frame.kind == FRAME_KERNEL || !*class_name) {
        frame.name = keep(reader, name);
        return frame_in_file(reader->sink, frame, class_name, strlen(class_name));
    }
    reader->name.bytes.count = 0;
    if (java_name_method(&reader->name, &(JavaMethod){class_name, name}))
        frame.kind = FRAME_RUBY;
    frame.name = keep(reader, buffer_text(&reader->name));
    return sink_frame(reader->sink, frame);
}

/* Moves `element` on. Most frames have been met before, and decoding one takes a dozen lookups. */
static Frame *next_frame(Reader *reader, JfrValue *element) {
    JfrValue value = *element;
    jfr_array_advance(&reader->chunk, element);
    FrameBytes key = {0};
    size_t size = element->offset - value.offset;
    Frame **known = NULL;
    if (!reader->chunk.fault && size <= sizeof(key) &&
        reader->known_frames.count < SINK_MAX_FRAMES) {
        memcpy(&key, reader->chunk.data.bytes.items + value.offset, size);
        known = table_ensure(&reader->known_frames, &key);
    }
    if (known && !*known)
        *known = read_frame(reader, value);
    return known ? *known : read_frame(reader, value);
}

static int read_trace(Reader *reader, JfrValue value, Trace *ret) {
    JfrValue frame = jfr_field(&reader->chunk, value, "frames");
    uint64_t length = jfr_array_length(&reader->chunk, &frame);
    ret->first = reader->frames.count;
    int r = 0;
    for (uint64_t i = 0; r == 0 && i < length && i <= STORE_MAX_DEPTH && !reader->chunk.fault; i++)
        r = ARRAY_PUSH(&reader->frames, next_frame(reader, &frame));
    Frame *marker = sink_frame(reader->sink, (Frame){FRAME_NAME_INCOMPLETE, .kind = FRAME_MARKER});
    bool is_marked = r == 0 && reader->frames.count > ret->first &&
                     reader->frames.items[reader->frames.count - 1] == marker;
    if (r == 0 && !is_marked && number_of(reader, value, "truncated"))
        r = ARRAY_PUSH(&reader->frames, marker);
    ret->count = reader->frames.count - ret->first;
    return r;
}

static int push_stack(Reader *reader, JfrValue value) {
    size_t known = reader->traces.count;
    Trace *trace = table_ensure(&reader->traces, &value.offset);
    if (!trace || (reader->traces.count > known && read_trace(reader, value, trace) < 0))
        return -ENOMEM;
    reader->sink->stack.count = 0;
    for (size_t i = 0; i < trace->count; i++)
        sink_push(reader->sink, reader->frames.items[trace->first + i]);
    return 0;
}

static void read_amount(Reader *reader, const Kind *kind, JfrValue event, Sample *sample) {
    EventType type = kind->event;
    sample->value = kind->amount ? number_of(reader, event, kind->amount) : 1;
    if (streq(type.unit, "nanoseconds"))
        sample->value = MAX(jfr_span_of_ticks(&reader->chunk, (int64_t)sample->value), 0);
    if (type.shape == SHAPE_INTERVAL) {
        sample->duration = (nsec_t)sample->value;
        sample->has_fine_time = true;
    }
    /* Where async-profiler also samples by the wall clock, those samples have another state. */
    if (streq(kind->type, EXECUTION_SAMPLE) && reader->interval && !reader->counts_other_event &&
        (!reader->has_wall_clock ||
         streq(text_of(reader, event, "state", &reader->text), "STATE_DEFAULT"))) {
        type = (EventType){"cpu", "nanoseconds", SHAPE_POINT, reader->interval};
        sample->value = reader->interval;
    }
    sample->event = sink_event(reader->sink, type);
    if (streq(type.name, "samples"))
        reader->sink->main_event = sample->event->name;
}

static int add_event(Reader *reader, const Kind *kind, JfrValue event, Error *error) {
    JfrChunk *chunk = &reader->chunk;
    JfrValue thread = jfr_field(chunk, event, "sampledThread");
    thread = thread.type ? thread : jfr_field(chunk, event, "eventThread");
    int64_t ticks = (int64_t)(number_of(reader, event, "startTime") - chunk->start_ticks);
    Sample sample = {.time = chunk->start + jfr_span_of_ticks(chunk, ticks),
                     .process = &reader->process,
                     .tid = number_of(reader, thread, "osThreadId"),
                     .cpu = ID_UNKNOWN,
                     .thread = keep(reader, text_of(reader, thread, "javaName", &reader->text))};
    sample.thread = sample.thread ?: keep(reader, text_of(reader, thread, "osName", &reader->text));
    read_amount(reader, kind, event, &sample);
    reader->end = MAX(reader->end, sample.time + MAX(sample.duration, 1));

    JfrValue class = jfr_field(chunk, event, "objectClass");
    reader->name.bytes.count = 0;
    java_name_class(&reader->name, text_of(reader, class, "name", &reader->text));
    Label label = {"class", keep(reader, buffer_text(&reader->name))};
    sample.labels = &label;
    sample.label_count = label.value != NULL;
    if (push_stack(reader, jfr_field(chunk, event, "stackTrace")) < 0)
        return error_out_of_memory(error);
    return jfr_chunk_check(chunk, error) ?: sink_add(reader->sink, sample, NULL, error);
}

static void read_setting(Reader *reader, JfrValue event) {
    const JfrClass *type =
        table_get(&reader->chunk.types.classes, &(uint64_t){number_of(reader, event, "id")});
    bool is_of_samples = type && streq(type->name, EXECUTION_SAMPLE);
    const char *name = text_of(reader, event, "name", &reader->name);
    const char *value = text_of(reader, event, "value", &reader->text);
    uint64_t interval;
    if (is_of_samples && streq(name, "interval") &&
        parse_unsigned(value, NSEC_PER_HOUR, &interval) >= 0)
        reader->interval = interval ? (nsec_t)interval : DEFAULT_INTERVAL;
    reader->has_wall_clock |= is_of_samples && streq(name, "wall");
    if (type && streq(type->name, "jdk.ActiveRecording") && streq(name, "event"))
        reader->counts_other_event = *value && !streq(value, "cpu") && !streq(value, "cpu-clock") &&
                                     !streq(value, "itimer") && !streq(value, "ctimer");
}

/* Settings can follow the samples that they are for. */
static void survey_chunk(Reader *reader) {
    JfrValue event;
    reader->has_allocation_samples = false;
    for (size_t position = 0; jfr_next_event(&reader->chunk, &position, &event);) {
        reader->has_allocation_samples |= streq(event.type->name, ALLOCATION_SAMPLE);
        if (streq(event.type->name, "jdk.ActiveSetting"))
            read_setting(reader, event);
        if (streq(event.type->name, "jdk.JVMInformation"))
            reader->process = process_named("java", number_of(reader, event, "pid"));
    }
}

static int read_events(Reader *reader, Error *error) {
    JfrChunk *chunk = &reader->chunk;
    table_clear(&reader->traces);
    table_clear(&reader->known_frames);
    reader->frames.count = 0;
    reader->end = chunk->start + chunk->duration;
    survey_chunk(reader);
    JfrValue event;
    int r = 0;
    for (size_t position = 0; r >= 0 && jfr_next_event(chunk, &position, &event);)
        for (const Kind *kind = kinds; kind < kinds + ELEMENTSOF(kinds); kind++)
            if (streq(event.type->name, kind->type) &&
                !(reader->has_allocation_samples && endswith(kind->type, "TLAB")))
                r = add_event(reader, kind, event, error);
    r = r ?: jfr_chunk_check(chunk, error);
    return r ?: sink_cover(reader->sink, (Span){chunk->start, reader->end}, error);
}

int jfr_read(FILE *file, Sink *sink, Error *error) {
    CLEANUP(reader_clear)
    Reader reader = {sink, .traces = TABLE_OF(size_t, Trace),
                     .known_frames = TABLE_OF(FrameBytes, Frame *),
                     .process = process_named("java", 0)};
    int r;
    while ((r = jfr_chunk_read(&reader.chunk, file, error)) > 0)
        if ((r = read_events(&reader, error)) < 0)
            break;
    return r;
}
