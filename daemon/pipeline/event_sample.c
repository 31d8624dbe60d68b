#include "daemon/pipeline/event_sample.h"

#define MAX_TRACING_FRAMES 6

static bool is_tracing_frame(const Frame *frame) {
    static const char *const prefixes[] = {"bpf_prog_",
                                           "bpf_trace_run",
                                           "bpf_trampoline",
                                           "bpf_get_stack",
                                           "__bpf_trace_",
                                           "__traceiter_",
                                           NULL};
    return frame->name && startswith_any(frame->name, prefixes);
}

void event_sample_drop_tracing_frames(Sample *sample) {
    size_t depth = sample->depth;
    for (size_t i = depth; i-- > 1 && depth - i <= MAX_TRACING_FRAMES;) {
        if (sample->stack[i]->kind != FRAME_KERNEL)
            break;
        if (is_tracing_frame(sample->stack[i]))
            sample->depth = i;
    }
}

int event_sink_add(const EventSink *sink, enum event_id event, Sample sample, const Label *labels,
                   size_t label_count) {
    EventType type = *event_type(event);
    type.period = sample.event ? sample.event->period : 0;
    sample.event = &type;
    sample.labels = labels;
    sample.label_count = label_count;
    return store_writer_add(sink->writer, &sample);
}

int event_sample_store(const EventSink *sink, const RawSample *raw, const Sample *named) {
    Sample sample = *named;
    sample.event = NULL;
    sample.value = raw->detail->value;
    event_sample_drop_tracing_frames(&sample);
    return raw->store(sink, raw, sample);
}
