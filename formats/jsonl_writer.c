#include "base/frame_kind.h"
#include "formats/jsonl.h"
#include "report/json.h"
#include "report/known_events.h"
#include "report/time_format.h"

#define MAX_REMEMBERED ((size_t)16 << 20)

const char *const jsonl_shape_names[3] = {"point", "interval", "gauge"};

EventType jsonl_default_event(const char *name, uint64_t value) {
    const KnownEvent *known = known_event_find(name);
    EventType event = known ? known->type : (EventType){name, "count", SHAPE_POINT};
    if (streq(name, "cpu"))
        event.period = (nsec_t)value;
    return event;
}

FrameKind jsonl_default_kind(const char *name) {
    bool marker = streq(name, FRAME_NAME_INCOMPLETE) || streq(name, FRAME_NAME_UNKNOWN);
    return marker ? FRAME_MARKER : FRAME_NATIVE;
}

static void put_key(Buffer *line, const char *key) {
    buffer_append_text(line, ",\"");
    buffer_append_text(line, key);
    buffer_append_text(line, "\":");
}

/* These two write nothing for what is unknown. */
static void put_text(Buffer *line, const char *key, const char *text) {
    if (!text)
        return;
    put_key(line, key);
    json_append_text(line, text);
}

static void put_number(Buffer *line, const char *key, uint64_t number, uint64_t unknown) {
    if (number == unknown)
        return;
    put_key(line, key);
    buffer_decimal(line, number);
}

static void put_required(Buffer *line, const Sample *sample) {
    buffer_append_text(line, "{\"time\":");
    json_append_text(line, time_format_utc(sample->time).text);
    put_text(line, "event", sample->event->name);
    put_key(line, "value");
    buffer_decimal(line, sample->value);
    put_number(line, "pid", sample->process ? sample->process->pid : 0, UINT64_MAX);
    put_number(line, "tid", sample->tid, UINT64_MAX);
    if (sample->cpu == ID_UNKNOWN)
        buffer_append_text(line, ",\"cpu\":null");
    put_number(line, "cpu", sample->cpu, ID_UNKNOWN);
    put_text(line, "process", (sample->process ? sample->process->name : NULL) ?: "");
    put_text(line, "thread", sample->thread ?: "");
    put_text(line, "cgroup", (sample->cgroup ? sample->cgroup->path : NULL) ?: "");
}

static void put_event(Buffer *line, const Sample *sample) {
    const EventType *event = sample->event;
    EventType usual = jsonl_default_event(event->name, sample->value);
    if (!streq(event->unit, usual.unit))
        put_text(line, "value_unit", event->unit);
    if (event->shape != usual.shape && event->shape < ELEMENTSOF(jsonl_shape_names))
        put_text(line, "shape", jsonl_shape_names[event->shape]);
    put_number(line, "time_fraction", sample->has_fine_time ? sample->time % NSEC_PER_MSEC : 0, 0);
    put_number(line, "period", event->period, usual.period);
    put_number(line, "count", sample->count, 0);
    put_number(line, "duration", sample->duration, 0);
    put_number(line, "merged", sample->merged, 0);
    for (size_t i = 0; i < sample->label_count; i++) {
        buffer_append_text(line, i == 0 ? ",\"labels\":{" : ",");
        json_append_text(line, sample->labels[i].key ?: "");
        buffer_u8(line, ':');
        json_append_text(line, sample->labels[i].value ?: "");
    }
    if (sample->label_count > 0)
        buffer_u8(line, '}');
}

static void put_process(Buffer *line, const ProcessInfo *process) {
    put_text(line, "app", process->app);
    put_text(line, "user", process->user);
    put_number(line, "uid", process->uid, ID_UNKNOWN);
    put_number(line, "parent_pid", process->parent_pid, ID_UNKNOWN);
    put_number(line, "namespace_pid", process->namespace_pid, ID_UNKNOWN);
    if (process->start_time > 0)
        put_text(line, "process_start", time_format_utc(process->start_time).text);
    put_text(line, "executable", process->executable);
    put_text(line, "command_line", process->command_line);
}

/* Offsets in the writer's `texts`: its item of "stack" is followed by its item of "frames". */
struct FrameText {
    size_t name, details, end;
    bool is_detailed; /* has more to it than its name */
};

void jsonl_writer_clear(JsonlWriter *writer) {
    buffer_clear(&writer->texts);
    buffer_clear(&writer->name);
    array_clear(&writer->frames);
    writer->dictionary = 0;
}

static int remember_frame(JsonlWriter *writer, Frame *frame) {
    Buffer *texts = &writer->texts;
    writer->name.bytes.count = 0;
    frame_append_name(frame, &writer->name);
    const char *name = buffer_text(&writer->name);
    if (!name)
        return -ENOMEM;
    FrameText text = {
        .name = texts->bytes.count,
        .is_detailed = frame->module || frame->build_id || frame->source_file ||
                       frame->source_line || frame->start_line || frame->is_inlined ||
                       frame->kind != jsonl_default_kind(name),
    };
    json_append_text(texts, name);
    text.details = texts->bytes.count;
    buffer_append_text(texts, "{\"kind\":");
    json_append_text(texts, frame_kind_name(frame->kind));
    put_text(texts, "module", frame->module);
    put_text(texts, "build_id", frame->build_id);
    put_text(texts, "file", frame->source_file);
    put_number(texts, "line", frame->source_line, 0);
    put_number(texts, "start_line", frame->start_line, 0);
    if (frame->is_inlined)
        buffer_append_text(texts, ",\"inlined\":true");
    buffer_u8(texts, '}');
    text.end = texts->bytes.count;
    if (texts->failed || ARRAY_PUSH(&writer->frames, text) < 0)
        return -ENOMEM;
    frame->memo = (Memo){writer->dictionary, writer->frames.count - 1};
    return 0;
}

static void put_frames(const JsonlWriter *writer, Buffer *line, const Sample *sample,
                       bool details) {
    buffer_append_text(line, details ? ",\"frames\":[" : ",\"stack\":[");
    for (size_t i = 0; i < sample->depth; i++) {
        const FrameText *text = &writer->frames.items[sample->stack[i]->memo.id];
        size_t start = details ? text->details : text->name;
        if (i > 0)
            buffer_u8(line, ',');
        buffer_append(line, writer->texts.bytes.items + start,
                      (details ? text->end : text->details) - start);
    }
    buffer_u8(line, ']');
}

static void put_stack(JsonlWriter *writer, Buffer *line, const Sample *sample) {
    if (writer->dictionary == 0 || writer->texts.bytes.count > MAX_REMEMBERED) {
        jsonl_writer_clear(writer);
        writer->dictionary = memo_new_dictionary();
    }
    bool is_detailed = false;
    for (size_t i = 0; i < sample->depth; i++) {
        Frame *frame = sample->stack[i];
        if (frame->memo.dictionary != writer->dictionary && remember_frame(writer, frame) < 0) {
            line->failed = true;
            return;
        }
        is_detailed |= writer->frames.items[frame->memo.id].is_detailed;
    }
    put_frames(writer, line, sample, false);
    if (is_detailed)
        put_frames(writer, line, sample, true);
}

void jsonl_writer_append(JsonlWriter *writer, Buffer *line, const Sample *sample) {
    put_required(line, sample);
    put_text(line, "host", isempty(sample->host) ? NULL : sample->host);
    if (sample->process)
        put_process(line, sample->process);
    if (sample->cgroup) {
        put_text(line, "pod", sample->cgroup->pod);
        put_text(line, "pod_namespace", sample->cgroup->pod_namespace);
        put_text(line, "container_name", sample->cgroup->container_name);
    }
    put_event(line, sample);
    put_stack(writer, line, sample);
    buffer_append_text(line, "}\n");
}

void jsonl_append_sample(Buffer *line, const Sample *sample) {
    CLEANUP(jsonl_writer_clear) JsonlWriter writer = {0};
    jsonl_writer_append(&writer, line, sample);
}
