/* A file is a row of chunks, each complete in itself: a header, the events, their constants and the
 * description of their types. The header tells where the parts are, so a chunk is made in memory.
 */
#include "formats/jfr/writer.h"

#include <endian.h>
#include <inttypes.h>

#include "base/units.h"
#include "formats/jfr/constants.h"
#include "query/matcher.h"
#include "query/stream.h"

/* An imported sum can claim any number of samples, and all must fit into memory. */
#define MAX_MERGED 10000000
#define CHUNK_SIZE (16 * MIB)
#define HEADER_SIZE 68
#define VERSION 0x00020000
#define HAS_COMPRESSED_NUMBERS 1
/* A wall-clock sample counts so many nanoseconds. */
#define WALL_INTERVAL NSEC_PER_MSEC

typedef struct Writer {
    FILE *file;
    bool has_waits; /* so time on a CPU is wall-clock time too */
    JfrConstants constants;
    Buffer events, event;
    Span span;
    nsec_t period;
    uint64_t uncounted_wall_time; /* what rounding has left over */
    char refused_event[128];
} Writer;

static size_t size_as_number(uint64_t value) {
    return (63 - __builtin_clzll(value | 1)) / 7 + 1;
}

static void begin_event(Writer *writer, JfrType type, nsec_t time) {
    buffer_uleb(&writer->event, type);
    buffer_uleb(&writer->event, time);
}

/* An event's size includes itself. */
static void end_event(Writer *writer) {
    size_t size = writer->event.bytes.count;
    buffer_uleb(&writer->events, size + size_as_number(size + size_as_number(size)));
    buffer_append(&writer->events, writer->event.bytes.items, size);
    writer->events.failed |= writer->event.failed;
    writer->event.bytes.count = 0;
}

static void put_event(Writer *writer, JfrType type, nsec_t time, const uint64_t *fields,
                      size_t count) {
    begin_event(writer, type, time);
    for (size_t i = 0; i < count; i++)
        buffer_uleb(&writer->event, MIN(fields[i], AMOUNT_MAX));
    end_event(writer);
}

#define PUT_EVENT(writer, type, time, ...)                   \
    put_event(writer, type, time, (uint64_t[]){__VA_ARGS__}, \
              sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static void put_setting(Writer *writer, JfrType type, const char *name, nsec_t span,
                        const char *unit) {
    char value[32];
    (void)snprintf(value, sizeof(value), "%" PRId64 "%s", span, unit);
    begin_event(writer, JFR_SETTING, writer->span.since);
    buffer_append(&writer->event, (uint8_t[]){0, 0, type}, 3); /* no duration and no thread */
    jfr_append_string(&writer->event, name);
    jfr_append_string(&writer->event, value);
    end_event(writer);
}

static void put_big_endian(Buffer *out, const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        buffer_u64(out, htobe64(numbers[i]));
}

static int finish_chunk(Writer *writer) {
    Buffer samples = writer->events;
    writer->events = (Buffer){0};
    if (writer->period > 0) {
        put_setting(writer, JFR_EXECUTION_SAMPLE, "period", writer->period, " ns");
        put_setting(writer, JFR_EXECUTION_SAMPLE, "interval", writer->period, "");
    }
    if (writer->has_waits)
        put_setting(writer, JFR_EXECUTION_SAMPLE, "wall", WALL_INTERVAL, "");
    buffer_append(&writer->events, samples.bytes.items, samples.bytes.count);
    writer->events.failed |= samples.failed;
    buffer_clear(&samples);

    uint64_t constants_at = HEADER_SIZE + writer->events.bytes.count;
    Span span = writer->span;
    begin_event(writer, JFR_CONSTANTS, span.since);
    buffer_append(&writer->event, (uint8_t[]){0, 0, 1}, 3); /* no duration, none before, flushed */
    jfr_constants_finish_chunk(&writer->constants, &writer->event);
    end_event(writer);
    uint64_t metadata_at = HEADER_SIZE + writer->events.bytes.count;
    begin_event(writer, JFR_METADATA, span.since);
    buffer_u8(&writer->event, 0);
    jfr_append_metadata(&writer->event);
    end_event(writer);

    /* A tick is a nanosecond since 1970. */
    uint64_t numbers[] = {HEADER_SIZE + writer->events.bytes.count,
                          constants_at,
                          metadata_at,
                          span.since,
                          span.until - span.since,
                          span.since,
                          NSEC_PER_SEC};
    CLEANUP(buffer_clear) Buffer header = {0};
    buffer_append(&header, "FLR", sizeof("FLR"));
    buffer_u32(&header, htobe32(VERSION));
    put_big_endian(&header, numbers, ELEMENTSOF(numbers));
    buffer_u32(&header, htobe32(HAS_COMPRESSED_NUMBERS));
    writer->span = (Span){0};
    return buffer_write(&header, writer->file) ?: buffer_write(&writer->events, writer->file);
}

static void put_wall_time(Writer *writer, const Sample *sample, uint64_t thread, uint64_t stack,
                          JfrThreadState state) {
    uint64_t time = add_saturating(writer->uncounted_wall_time, sample->value);
    uint64_t count = MIN(time / WALL_INTERVAL, INT32_MAX);
    writer->uncounted_wall_time = time - count * WALL_INTERVAL;
    if (count > 0)
        PUT_EVENT(writer, JFR_WALL_CLOCK_SAMPLE, sample->time, thread, stack, state, count);
}

static int add_sample(void *context, const Sample *sample) {
    Writer *writer = context;
    const char *event = sample->event->name;
    uint64_t thread = jfr_thread(&writer->constants, sample);
    uint64_t stack = jfr_stack_trace(&writer->constants, sample);
    if (streq(event, "cpu")) {
        if (sample->merged > MAX_MERGED)
            return -E2BIG;
        writer->period = sample->event->period;
        for (uint64_t i = 0; i < MAX(sample->merged, 1); i++)
            PUT_EVENT(writer, JFR_EXECUTION_SAMPLE, sample->time, thread, stack, JFR_ON_CPU);
        if (writer->has_waits)
            put_wall_time(writer, sample, thread, stack, JFR_RUNNABLE);
    } else if (streq(event, "off-cpu")) {
        bool is_ready = streq(sample_label(sample, "state") ?: "", "runnable");
        put_wall_time(writer, sample, thread, stack, is_ready ? JFR_RUNNABLE : JFR_SLEEPING);
    } else if (streq(event, "alloc")) {
        uint64_t class =
            jfr_class(&writer->constants, sample_label(sample, "class") ?: FRAME_NAME_UNKNOWN);
        PUT_EVENT(writer, JFR_ALLOCATION, sample->time, thread, stack, class,
                  sample->value / MAX(sample->count, 1), sample->value);
    } else if (streq(event, "lock")) {
        PUT_EVENT(writer, JFR_MONITOR_ENTER, sample->time, sample->value, thread, stack, 0, 0, 0);
    } else {
        (void)snprintf(writer->refused_event, sizeof(writer->refused_event), "%s", event);
        return -EDOM;
    }
    Span *span = &writer->span;
    *span = (Span){span->until ? MIN(span->since, sample->time) : sample->time,
                   MAX(span->until, sample->time + MAX(sample->duration, 1))};
    size_t size = writer->events.bytes.count + jfr_constants_size(&writer->constants);
    return size < CHUNK_SIZE ? 0 : finish_chunk(writer);
}

static int find_waits(const Query *query, bool *ret, Error *error) {
    CLEANUP(coverage_clear) Coverage coverage = {0};
    int r = query_coverage(query, &coverage, error);
    ARRAY_FOREACH(pattern, &query->selection->keys[KEY_EVENT])
        *ret |= coverage_find_event(&coverage, "off-cpu") && event_matches(*pattern, "off-cpu");
    return r;
}

int jfr_write(const Query *query, FILE *file, Coverage *ret, Error *error) {
    Writer writer = {file, .constants = jfr_constants_of_none()};
    int r = find_waits(query, &writer.has_waits, error)
                ?: query_samples(query, add_sample, &writer, ret, error);
    if (r == -EDOM)
        error_format(error, r,
                     "JFR holds only the events cpu, off-cpu, wall, lock and alloc, and not '%s'",
                     writer.refused_event);
    if (r == -E2BIG)
        error_format(error, r, "JFR has an event for each sample, and one stack has over %d",
                     MAX_MERGED);
    if (r >= 0 && writer.span.until && finish_chunk(&writer) < 0)
        r = error_out_of_memory(error);
    jfr_constants_clear(&writer.constants);
    buffer_clear(&writer.events);
    buffer_clear(&writer.event);
    return r;
}
