#include "formats/foreign/sink.h"

#include "formats/event_sums.h"
#include "query/coverage.h"
#include "query/selection.h"

static Frame unknown_frame = {.name = FRAME_NAME_UNKNOWN, .kind = FRAME_MARKER};

Sink sink_of(StoreWriter *writer) {
    return (Sink){writer, .texts = STRING_TABLE(), .frames = TABLE_OF(Frame, Frame *),
                  .events = STRING_TABLE_OF(EventType *), .sums = EVENT_SUMS_INIT};
}

static void free_values(Table *table) {
    for (size_t i = 0; i < table->count; i++)
        free(*(void **)table_value(table, i));
    table_clear(table);
}

void sink_clear(Sink *sink) {
    array_clear(&sink->stack);
    table_clear(&sink->texts);
    table_clear(&sink->sums);
    free_values(&sink->frames);
    free_values(&sink->events);
}

static void fail(Sink *sink, int code) {
    sink->failure = sink->failure ?: code;
}

const char *sink_text(Sink *sink, const char *text, size_t length) {
    char copy[FRAME_NAME_MAX];
    length = MIN(length, sizeof(copy) - 1);
    if (length == 0 || !*text || sink->failure)
        return NULL;
    memcpy(copy, text, length);
    copy[length] = '\0';
    size_t count = sink->texts.count;
    ssize_t index = table_intern(&sink->texts, copy);
    sink->text_size += sink->texts.count > count ? length + TABLE_ENTRY_OVERHEAD : 0;
    if (index < 0 || sink->text_size > SINK_MAX_TEXT_SIZE)
        fail(sink, index < 0 ? -ENOMEM : -E2BIG);
    return index < 0 ? NULL : table_key(&sink->texts, index);
}

/* The table's values move, so each is a pointer to a copy that does not. */
static void *keep(Sink *sink, Table *table, const void *key, const void *value, size_t size,
                  size_t max_count) {
    void **kept = sink->failure ? NULL : table_ensure(table, key);
    if (kept && !*kept && (*kept = malloc(size)))
        memcpy(*kept, value, size);
    if (!kept || !*kept || table->count > max_count)
        fail(sink, table->count > max_count ? -E2BIG : -ENOMEM);
    return kept ? *kept : NULL;
}

Frame *sink_frame(Sink *sink, Frame frame) {
    if (!frame.name && !frame.module)
        frame = unknown_frame;
    return keep(sink, &sink->frames, &frame, &frame, sizeof(frame), SINK_MAX_FRAMES)
               ?: &unknown_frame;
}

const EventType *sink_event(Sink *sink, EventType type) {
    static const EventType stand_in = {"", ""};
    /* --event must be able to name it, and to tell it from cpu and off-cpu together. */
    char name[128];
    (void)snprintf(name, sizeof(name), "%s%s", type.name,
                   streq(type.name, EVENT_WALL) ? "-clock" : "");
    for (char *special = name; (special = strpbrk(special, ",*?[]\\"));)
        *special = '_';
    type.name = sink_text(sink, name, strlen(name)) ?: "samples";
    return keep(sink, &sink->events, type.name, &type, sizeof(type), SINK_MAX_EVENTS) ?: &stand_in;
}

void sink_push(Sink *sink, Frame *frame) {
    if (sink->stack.count <= STORE_MAX_DEPTH)
        fail(sink, ARRAY_PUSH(&sink->stack, frame));
}

static int explain_failure(const Sink *sink, Error *error) {
    if (sink->failure == -ENOMEM)
        return error_out_of_memory(error);
    return error_set(error, -E2BIG,
                     "it has more than %d events, %d different frames or %zu MiB of names",
                     SINK_MAX_EVENTS, SINK_MAX_FRAMES, SINK_MAX_TEXT_SIZE >> 20);
}

int sink_add(Sink *sink, Sample sample, const char *tally, Error *error) {
    Frame *stack[STORE_MAX_DEPTH];
    bool is_cut = sink->stack.count > STORE_MAX_DEPTH;
    sample.depth = MIN(sink->stack.count, (size_t)STORE_MAX_DEPTH);
    for (size_t i = 0; i < sample.depth; i++)
        stack[i] = sink->stack.items[sample.depth - 1 - i];
    if (is_cut || sample.depth == 0)
        stack[0] = sink_frame(sink, (Frame){is_cut ? FRAME_NAME_INCOMPLETE : FRAME_NAME_UNKNOWN,
                                            .kind = FRAME_MARKER});
    sample.depth = MAX(sample.depth, (size_t)1);
    sample.stack = stack;
    sample.host = sample.host ?: "";
    if (sink->failure)
        return explain_failure(sink, error);

    int r = event_sums_add(&sink->sums, &sample, error);
    if (r < 0)
        return r;
    uint64_t samples = sample.merged ?: 1;
    r = store_writer_add(sink->writer, &sample);
    if (r >= 0 && tally)
        r = store_writer_tally(sink->writer, tally, samples);
    if (r >= 0 && is_cut)
        r = store_writer_tally(sink->writer, TALLY_IMPORT_TOO_DEEP, samples);
    sink->samples = add_saturating(sink->samples, samples);
    if (r == -ERANGE)
        return error_set(error, r, "a store holds only times from 1970 to 2199");
    return r < 0 ? error_set(error, r, "cannot store the sample: %m") : 0;
}

int sink_cover(Sink *sink, Span span, Error *error) {
    if (span.since < 0 || span.until <= span.since || span.until >= STORE_MAX_TIME)
        return 0;
    return store_writer_flush(sink->writer, span.since - span.since % NSEC_PER_MSEC, span.until,
                              error);
}
