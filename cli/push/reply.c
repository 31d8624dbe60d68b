#include "cli/push/reply.h"

#define MAX_RETRY_AFTER_SECONDS 600

Reply reply_of_answer(const Protocol *protocol, const Answer *answer, const char *url,
                      const Credentials *credentials) {
    long status = answer->status;
    Remark remark = {0};
    memcpy(remark.text, answer->body, MIN(answer->size, sizeof(remark.text) - 1));
    protocol->read_answer(answer, &remark);
    /* Web applications, Pyroscope's own too, answer any path with their page. */
    bool is_page = answer->content_type && startswith(answer->content_type, "text/html");
    const char *detail =
        is_page || credentials_show_in(credentials, remark.text) ? "" : remark.text;

    Reply reply = {VERDICT_MISCONFIGURED,
                   MIN(MAX(answer->retry_after, 0), MAX_RETRY_AFTER_SECONDS) * NSEC_PER_SEC};
    /* How nginx and Go's server meet plain HTTP on a TLS port. */
    if (status == 400 && (is_page || strstr(remark.text, "HTTPS server"))) {
        detail = "the server seems to expect TLS; should the URL start with https?";
    } else if (status == 400 || status == 413 || status == 422 || remark.is_refusal) {
        reply.verdict = VERDICT_REFUSED;
    } else if (status / 100 == 2 && !is_page) {
        reply.verdict = VERDICT_ACCEPTED;
    } else if (status == 408 || status == 429 || status >= 500) {
        reply.verdict = VERDICT_LATER;
    } else if (status == 401 || status == 403 || status == 407) {
        detail = credentials->secret ? "the credentials or the tenant are wrong"
                                     : "it wants credentials, or another tenant";
    } else {
        detail = protocol->wrong_url;
    }
    int length = (int)strcspn(detail, "\r\n");
    if (reply.verdict != VERDICT_ACCEPTED || length > 0)
        error_format(&reply.reason, 0, "%s answers HTTP %ld%s%.*s", url, status, length ? ": " : "",
                     length, detail);
    return reply;
}
