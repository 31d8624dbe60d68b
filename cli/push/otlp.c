/* OpenTelemetry's protocol over HTTP. A series is an event of one resource. */
#include "base/text.h"
#include "cli/push/protocol.h"
#include "formats/otlp/profiles.h"
#include "formats/otlp/resource.h"
#include "formats/otlp/response.h"
#include "formats/pprof.h"

#define CONTENT_TYPE "application/x-protobuf"

/* The first line is the event, and the rest is the resource, which always has the host. */
static void append_series(const Sample *sample, bool with_host, bool as_other, Buffer *lines) {
    buffer_append_text(lines, "event=");
    text_append_printable(lines, sample->event->name);
    buffer_u8(lines, '\n');
    otlp_resource_append(sample, as_other, lines);
}

static int add(PushProfile *profile, const Sample *sample) {
    Otlp *otlp = profile->content;
    if (!otlp && otlp_new(&otlp) < 0)
        return -ENOMEM;
    profile->content = otlp;
    return otlp_add(otlp, strchr(profile->series, '\n') + 1, sample);
}

static PushSize size(const PushProfile *profile) {
    return (PushSize){otlp_sample_count(profile->content), otlp_size(profile->content)};
}

static int encode(const PushProfile *profile, const char *labels, Buffer *body, size_t *ret_size) {
    CLEANUP(buffer_clear) Buffer plain = {0};
    int r = otlp_encode(profile->content, labels, &plain);
    *ret_size = plain.bytes.count;
    return r < 0 ? r : pprof_compress(&plain, body);
}

static void clear(PushProfile *profile) {
    otlp_free(profile->content);
}

/* A partial success must not be sent again, and neither must what a Collector answers with 500: its
 * pipeline has given up on it. A proxy's 500 has another type of content, and passes. */
static void read_answer(const Answer *answer, Remark *remark) {
    bool is_success = answer->status / 100 == 2;
    if (!answer->content_type || !startswith(answer->content_type, CONTENT_TYPE)) {
        if (is_success)
            remark->text[0] = 0;
        return;
    }
    OtlpResponse response = otlp_response_parse(cursor_of(answer->body, answer->size), is_success);
    *remark = (Remark){response.rejected_profiles > 0 || answer->status == 500};
    cursor_read(&response.message, remark->text,
                MIN(cursor_left(&response.message), sizeof(remark->text) - 1));
}

const Protocol protocol_otlp = {
    .name = "otlp",
    .number = 1,
    .path = "/v1development/profiles",
    .headers = {"Content-Type: " CONTENT_TYPE, "Content-Encoding: gzip"},
    .wrong_url =
        "the URL does not lead to a receiver of OTLP profiles over HTTP (usually port 4318); "
        "a Collector needs a profiles pipeline and --feature-gates=service.profilesSupport",
    .round_samples = 25000,
    .append_series = append_series,
    .add = add,
    .size = size,
    .encode = encode,
    .clear = clear,
    .read_answer = read_answer,
};
