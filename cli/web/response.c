#include "cli/web/response.h"

#define BYTES_TYPE "application/octet-stream"

typedef struct MHD_Response Response;

static const char *const common_headers[][2] = {
    /* Trusted Types without a policy: no script can turn a string into markup. */
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    /* The URL holds the token. */
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
};

typedef struct StatusHeader {
    unsigned status;
    const char *name, *value;
} StatusHeader;

static const StatusHeader status_headers[] = {
    {MHD_HTTP_UNAUTHORIZED, "WWW-Authenticate", "Bearer"},
    {MHD_HTTP_METHOD_NOT_ALLOWED, "Allow", "GET, HEAD"},
    {MHD_HTTP_SERVICE_UNAVAILABLE, "Retry-After", "1"},
};

/* Takes over `response`, which is NULL when out of memory. */
static enum MHD_Result respond(Connection *connection, unsigned status, const char *media_type,
                               Response *response) {
    if (!response)
        return MHD_NO;
    bool complete = http.MHD_add_response_header(response, "Content-Type", media_type);
    for (size_t i = 0; i < ELEMENTSOF(common_headers); i++)
        complete &=
            http.MHD_add_response_header(response, common_headers[i][0], common_headers[i][1]);
    for (size_t i = 0; i < ELEMENTSOF(status_headers); i++)
        if (status_headers[i].status == status)
            http.MHD_add_response_header(response, status_headers[i].name, status_headers[i].value);
    enum MHD_Result result =
        complete ? http.MHD_queue_response(connection, status, response) : MHD_NO;
    http.MHD_destroy_response(response);
    return result;
}

static const char *media_type_of(const char *name) {
    static const char *const types[][2] = {
        {".css", "text/css; charset=utf-8"},
        {".html", "text/html; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < ELEMENTSOF(types); i++)
        if (endswith(name, types[i][0]))
            return types[i][1];
    return BYTES_TYPE;
}

enum MHD_Result respond_with_asset(Connection *connection, const EmbeddedFile *asset) {
    return respond(connection, MHD_HTTP_OK, media_type_of(asset->name),
                   http.MHD_create_response_from_buffer(asset->size, (void *)asset->content,
                                                        MHD_RESPMEM_PERSISTENT));
}

static Response *file_response(const Reply *reply) {
    CLEANUP(closep) int fd = fcntl(fileno(reply->file), F_DUPFD_CLOEXEC, 0);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    Response *response = size < 0 ? NULL : http.MHD_create_response_from_fd64(size, fd);
    if (!response)
        return NULL;
    (void)TAKE_FD(fd);
    char disposition[sizeof(reply->file_name) + 32];
    (void)snprintf(disposition, sizeof(disposition), "attachment; filename=\"%s\"",
                   reply->file_name);
    http.MHD_add_response_header(response, "Content-Disposition", disposition);
    return response;
}

enum MHD_Result respond_with_reply(Connection *connection, unsigned status, Reply *reply) {
    if (reply->file)
        return respond(connection, status, BYTES_TYPE, file_response(reply));
    Response *response = http.MHD_create_response_from_buffer(
        reply->json.bytes.count, reply->json.bytes.items, MHD_RESPMEM_MUST_FREE);
    if (response)
        reply->json = (Buffer){0};
    return respond(connection, status, "application/json", response);
}

/* Some libraries ask for text/html by default, but only a browser's window asks for this too. */
static bool is_read_by_a_person(Connection *connection) {
    const char *types = http.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Accept");
    return types && strstr(types, "application/xhtml+xml");
}

enum MHD_Result respond_with_error(Connection *connection, unsigned status, const char *message) {
    if (is_read_by_a_person(connection))
        return respond(connection, status, "text/plain; charset=utf-8",
                       http.MHD_create_response_from_buffer(strlen(message), (void *)message,
                                                            MHD_RESPMEM_MUST_COPY));
    CLEANUP(reply_clear) Reply reply = {0};
    if (reply_set_json(&reply, json_pack("{so}", "error", json_text(message)), NULL) < 0)
        return MHD_NO;
    return respond_with_reply(connection, status, &reply);
}
