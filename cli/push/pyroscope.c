/* Pyroscope's push API: a series' labels and one gzipped pprof. */
#include "base/protobuf.h"
#include "cli/push/protocol.h"
#include "cli/push/series.h"
#include "formats/label_lines.h"
#include "formats/pprof.h"

/* Field numbers of push.proto. */
enum {
    REQUEST_SERIES = 1,
    SERIES_LABELS = 1,
    SERIES_SAMPLES = 2,
    LABEL_NAME = 1,
    LABEL_VALUE = 2,
    SAMPLE_RAW_PROFILE = 1,
};

static int add(PushProfile *profile, const Sample *sample) {
    Pprof *pprof = profile->content;
    if (!pprof && pprof_new(&pprof) < 0)
        return -ENOMEM;
    profile->content = pprof;

    Frame *stack[STORE_MAX_DEPTH + 1];
    Frame leaf = {.name = series_leaf(sample), .kind = FRAME_MARKER};
    size_t depth = 0;
    for (; depth < MIN(sample->depth, STORE_MAX_DEPTH); depth++)
        stack[depth] = sample->stack[depth];
    if (leaf.name)
        stack[depth++] = &leaf;
    Amount amount = {sample->value, MAX(sample->merged, 1), sample->count};
    return pprof_add(pprof, stack, depth, NULL, 0, &amount);
}

static PushSize size(const PushProfile *profile) {
    return (PushSize){pprof_sample_count(profile->content), pprof_size(profile->content)};
}

static void put_series(const char *labels, const Buffer *profile, Buffer *request) {
    CLEANUP(buffer_clear) Buffer series = {0};
    CLEANUP(buffer_clear) Buffer inner = {0};
    for (LabelLine label; label_lines_next(&labels, &label);) {
        protobuf_bytes(&inner, LABEL_NAME, label.key, label.key_length);
        protobuf_bytes(&inner, LABEL_VALUE, label.value, label.value_length);
        protobuf_move(&series, SERIES_LABELS, &inner);
    }
    protobuf_bytes(&inner, SAMPLE_RAW_PROFILE, profile->bytes.items, profile->bytes.count);
    protobuf_move(&series, SERIES_SAMPLES, &inner);
    protobuf_move(request, REQUEST_SERIES, &series);
}

static int encode(const PushProfile *profile, const char *labels, Buffer *body, size_t *ret_size) {
    CLEANUP(buffer_clear) Buffer all_labels = {0};
    CLEANUP(buffer_clear) Buffer plain = {0};
    CLEANUP(buffer_clear) Buffer gzipped = {0};
    buffer_printf(&all_labels, "%s%s", profile->series, labels);
    if (!buffer_text(&all_labels) ||
        pprof_encode(profile->content, &profile->event, profile->window, &plain) < 0 ||
        pprof_compress(&plain, &gzipped) < 0)
        return -ENOMEM;
    put_series(buffer_text(&all_labels), &gzipped, body);
    *ret_size = plain.bytes.count + all_labels.bytes.count;
    return body->failed ? -ENOMEM : 0;
}

static void clear(PushProfile *profile) {
    pprof_free(profile->content);
}

/* Only its words tell a limit on the tenant's rate, which passes, from the limit on its number of
 * series and a usage group's quota. Those last and spare other series, which must not wait. */
static void read_answer(const Answer *answer, Remark *remark) {
    remark->is_refusal = answer->status == 429 && (strstr(remark->text, "series limit") ||
                                                   strstr(remark->text, "usage group"));
    if (answer->status / 100 == 2)
        remark->text[0] = 0;
}

const Protocol protocol_pyroscope = {
    .name = "pyroscope",
    .number = 0,
    .path = "/push.v1.PusherService/Push",
    .headers = {"Content-Type: application/proto", "Connect-Protocol-Version: 1"},
    .wrong_url = "the URL does not lead to Pyroscope's push API; for an OpenTelemetry Collector, "
                 "set the protocol to otlp",
    .round_samples = 100000,
    .append_series = series_append,
    .add = add,
    .size = size,
    .encode = encode,
    .clear = clear,
    .read_answer = read_answer,
};
