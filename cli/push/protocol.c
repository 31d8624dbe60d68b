#include "cli/push/protocol.h"

#include "base/protobuf.h"

#define MAX_RETRY_AFTER_SECONDS 600
#define WRONG_URL "the URL does not lead to Pyroscope's push API"

/* Field numbers of push.proto. */
enum {
    REQUEST_SERIES = 1,
    SERIES_LABELS = 1,
    SERIES_SAMPLES = 2,
    LABEL_NAME = 1,
    LABEL_VALUE = 2,
    SAMPLE_RAW_PROFILE = 1,
};

void protocol_encode(const char *labels, const Buffer *profile, Buffer *request) {
    CLEANUP(buffer_clear) Buffer series = {0};
    CLEANUP(buffer_clear) Buffer inner = {0};
    while (*labels) {
        size_t key = strcspn(labels, "="), line = strcspn(labels, "\n");
        protobuf_bytes(&inner, LABEL_NAME, labels, key);
        protobuf_bytes(&inner, LABEL_VALUE, labels + key + 1, line - key - 1);
        protobuf_move(&series, SERIES_LABELS, &inner);
        labels += line + 1;
    }
    protobuf_bytes(&inner, SAMPLE_RAW_PROFILE, profile->bytes.items, profile->bytes.count);
    protobuf_move(&series, SERIES_SAMPLES, &inner);
    protobuf_move(request, REQUEST_SERIES, &series);
}

/* Only its words tell a limit on the tenant's rate, which passes, from the limit on its number of
 * series and a usage group's quota. Those last and spare other series, which must not wait. */
static bool limits_one_series(const Answer *answer) {
    return answer->status == 429 &&
           (strstr(answer->text, "series limit") || strstr(answer->text, "usage group"));
}

Reply protocol_judge(const Answer *answer, const char *url, const Credentials *credentials) {
    long status = answer->status;
    /* Web applications, Pyroscope's own too, answer any path with their page. */
    bool is_page = answer->content_type && startswith(answer->content_type, "text/html");
    if (status / 100 == 2 && !is_page)
        return (Reply){VERDICT_ACCEPTED};

    Reply reply = {VERDICT_MISCONFIGURED,
                   MIN(MAX(answer->retry_after, 0), MAX_RETRY_AFTER_SECONDS) * NSEC_PER_SEC};
    const char *detail =
        is_page || credentials_show_in(credentials, answer->text) ? "" : answer->text;
    /* How nginx and Go's server meet plain HTTP on a TLS port. */
    if (status == 400 && (is_page || strstr(answer->text, "HTTPS server")))
        detail = WRONG_URL "; should it start with https?";
    else if (status == 400 || status == 413 || status == 422 || limits_one_series(answer))
        reply.verdict = VERDICT_REFUSED;
    else if (status == 408 || status == 429 || status >= 500)
        reply.verdict = VERDICT_LATER;
    else if (status == 401 || status == 403 || status == 407)
        detail = credentials->secret ? "the credentials or the tenant are wrong"
                                     : "it wants credentials, or another tenant";
    else
        detail = WRONG_URL;
    int length = (int)strcspn(detail, "\r\n");
    error_format(&reply.reason, 0, "%s answers HTTP %ld%s%.*s", url, status, length ? ": " : "",
                 length, detail);
    return reply;
}
