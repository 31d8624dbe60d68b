/* Each thread is a track of TrackEvents, with a slice for each turn and wait and an instant for
 * each cpu sample. Slices of a track must not overlap, so sums have a track below it for each
 * state. */
#include "formats/perfetto.h"

#include "base/protobuf.h"
#include "base/text.h"

/* The numbers of perfetto_trace.proto. */
enum {
    TRACE_PACKET = 1,

    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_TRACK_DESCRIPTOR = 60,
    SEQUENCE_STATE_CLEARED = 1,
    SEQUENCE_NEEDS_STATE = 2,

    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    PROCESS_PID = 1,
    PROCESS_NAME = 6,
    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,

    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_TRACK = 11,
    EVENT_NAME = 23,
    TYPE_SLICE_BEGIN = 1,
    TYPE_SLICE_END = 2,
    TYPE_INSTANT = 3,

    ANNOTATION_NUMBER = 3,
    ANNOTATION_TEXT = 6,
    ANNOTATION_NAME = 10,
    ANNOTATION_TEXT_ID = 17,
    INTERNED_ANNOTATION_TEXT = 29,
    INTERNED_ID = 1,
    INTERNED_TEXT = 2,
};

typedef struct Writer {
    const ThreadStates *states;
    FILE *file;
    uint8_t *is_interned; /* by node */
    uint64_t last_track;
    Buffer trace, packet, body, part, interned, text;
} Writer;

/* Protocol Buffers' strings must be UTF-8. */
static void put_text(Writer *writer, Buffer *message, unsigned field, const char *text) {
    text_append_printable(&writer->text, text);
    protobuf_move(message, field, &writer->text);
}

static void finish_packet(Writer *writer, unsigned field, nsec_t time) {
    protobuf_number(&writer->packet, PACKET_TIMESTAMP, time);
    protobuf_number(&writer->packet, PACKET_SEQUENCE, 1);
    protobuf_number(&writer->packet, PACKET_SEQUENCE_FLAGS,
                    writer->last_track == 1 ? SEQUENCE_STATE_CLEARED : SEQUENCE_NEEDS_STATE);
    if (writer->interned.bytes.count > 0)
        protobuf_move(&writer->packet, PACKET_INTERNED_DATA, &writer->interned);
    protobuf_move(&writer->packet, field, &writer->body);
    protobuf_move(&writer->trace, TRACE_PACKET, &writer->packet);
    (void)buffer_write(&writer->trace, writer->file);
}

/* Its descriptor is in `body` by now. */
static uint64_t add_track(Writer *writer, uint64_t parent) {
    protobuf_number(&writer->body, TRACK_UUID, ++writer->last_track);
    protobuf_number(&writer->body, TRACK_PARENT, parent);
    finish_packet(writer, PACKET_TRACK_DESCRIPTOR, 0);
    return writer->last_track;
}

static uint64_t add_process(Writer *writer, const ThreadTrack *thread) {
    protobuf_number(&writer->part, PROCESS_PID, thread->pid);
    put_text(writer, &writer->part, PROCESS_NAME, thread->app);
    protobuf_move(&writer->body, TRACK_PROCESS, &writer->part);
    return add_track(writer, 0);
}

static uint64_t add_thread(Writer *writer, const ThreadTrack *thread, uint64_t process) {
    protobuf_number(&writer->part, THREAD_PID, thread->pid);
    protobuf_number(&writer->part, THREAD_TID, thread->tid);
    put_text(writer, &writer->part, THREAD_NAME, thread->name);
    protobuf_move(&writer->body, TRACK_THREAD, &writer->part);
    return add_track(writer, process);
}

static uint64_t add_sums(Writer *writer, ThreadState state, uint64_t thread) {
    buffer_printf(&writer->part, "%s, summed", thread_state_names[state]);
    protobuf_move(&writer->body, TRACK_NAME, &writer->part);
    return add_track(writer, thread);
}

/* Its value is in `part` by now. */
static void annotate(Writer *writer, const char *name) {
    protobuf_bytes(&writer->part, ANNOTATION_NAME, name, strlen(name));
    protobuf_move(&writer->body, EVENT_ANNOTATION, &writer->part);
}

static void annotate_number(Writer *writer, const char *name, uint64_t number) {
    buffer_uleb(&writer->part, ANNOTATION_NUMBER << 3 | PROTOBUF_WIRE_VARINT); /* 0 too */
    buffer_uleb(&writer->part, number);
    annotate(writer, name);
}

static void annotate_text(Writer *writer, const char *name, const char *text) {
    put_text(writer, &writer->part, ANNOTATION_TEXT, text);
    annotate(writer, name);
}

/* A frame a line, the innermost first. */
static void annotate_stack(Writer *writer, const char *name, uint32_t leaf) {
    if (leaf == 0)
        return;
    if (!writer->is_interned[leaf]) {
        for (uint32_t id = leaf; id != 0;) {
            NameNode node = thread_states_node(writer->states, id);
            text_append_printable(&writer->text, table_key(&writer->states->names, node.name));
            id = node.parent;
            buffer_append_text(&writer->text, id ? "\n" : "");
        }
        protobuf_number(&writer->part, INTERNED_ID, leaf);
        protobuf_move(&writer->part, INTERNED_TEXT, &writer->text);
        protobuf_move(&writer->interned, INTERNED_ANNOTATION_TEXT, &writer->part);
        writer->is_interned[leaf] = true;
    }
    protobuf_number(&writer->part, ANNOTATION_TEXT_ID, leaf);
    annotate(writer, name);
}

static void add_event(Writer *writer, unsigned type, uint64_t track, nsec_t time) {
    protobuf_number(&writer->body, EVENT_TYPE, type);
    protobuf_number(&writer->body, EVENT_TRACK, track);
    finish_packet(writer, PACKET_TRACK_EVENT, time);
}

static void describe_span(Writer *writer, const StateSpan *span) {
    put_text(writer, &writer->body, EVENT_NAME, thread_state_names[span->state]);
    annotate_number(writer, "nanoseconds", span->value);
    if (span->state == THREAD_RUNNING)
        annotate_number(writer, "switches", span->count);
    if (span->cpu != ID_UNKNOWN)
        annotate_number(writer, "cpu", span->cpu);
    annotate_stack(writer, "stack", span->stack);
    if (span->waker_thread) {
        annotate_text(writer, "waker_app", span->waker_app);
        annotate_text(writer, "waker_thread", span->waker_thread);
        annotate_stack(writer, "waker_stack", span->waker_stack);
    }
}

typedef struct Lane {
    uint64_t track;
    nsec_t taken_until;
} Lane;

static void add_spans(Writer *writer, const ThreadTrack *thread, uint64_t track) {
    Lane own = {track}, sums[THREAD_STATE_COUNT] = {0};
    ARRAY_FOREACH(span, &thread->spans) {
        Lane *lane = span->is_sum ? &sums[span->state] : &own;
        lane->track = lane->track ?: add_sums(writer, span->state, track);
        describe_span(writer, span);
        if (span->state == THREAD_SAMPLED) {
            add_event(writer, TYPE_INSTANT, track, span->since);
            continue;
        }
        nsec_t since = MAX(span->since, lane->taken_until);
        lane->taken_until = MAX(since, span->since + span->duration);
        add_event(writer, TYPE_SLICE_BEGIN, lane->track, since);
        add_event(writer, TYPE_SLICE_END, lane->track, lane->taken_until);
    }
}

int perfetto_write(const ThreadStates *states, FILE *file) {
    CLEANUP(freep) uint8_t *is_interned = calloc(states->nodes.count + 1, sizeof(*is_interned));
    if (!is_interned)
        return -ENOMEM;
    Writer writer = {states, file, is_interned};
    uint64_t process = 0;
    ARRAY_FOREACH(thread, &states->threads) {
        if (!process || thread[-1].pid != thread->pid || thread[-1].host != thread->host)
            process = add_process(&writer, thread);
        add_spans(&writer, thread, add_thread(&writer, thread, process));
    }
    bool failed = false;
    Buffer *buffers[] = {&writer.trace, &writer.packet,   &writer.body,
                         &writer.part,  &writer.interned, &writer.text};
    for (size_t i = 0; i < ELEMENTSOF(buffers); i++) {
        failed |= buffers[i]->failed;
        buffer_clear(buffers[i]);
    }
    return failed ? -ENOMEM : 0;
}
