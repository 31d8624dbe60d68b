#include "cli/web/server.h"

#include <poll.h>
#include <stdatomic.h>

#include "base/units.h"
#include "cli/web/api.h"
#include "cli/web/assets.h"
#include "cli/web/response.h"

#define API_PREFIX "/api/v1/"
#define ASSET_PREFIX "/assets/"

#define MAX_CONNECTIONS 64U
/* The most that a request's line and headers may have. No route takes a body. */
#define CONNECTION_MEMORY ((size_t)(32 * KIB))
#define IDLE_SECONDS 30U

struct Server {
    ServerOptions options;
    struct MHD_Daemon *daemon;
    atomic_uint running_queries;
    atomic_bool stopping;
};

/* One call of the API, from its parameters to its reply. */
typedef struct Call {
    Server *server;
    const Route *route;
    int client_fd;
    nsec_t deadline; /* CLOCK_MONOTONIC */
    Question question;
    int result;
    Error error;
} Call;

static void call_clear(Call *call) {
    time_zone_use(NULL);
    question_clear(&call->question);
}

static int check_progress(void *context, uint64_t done, uint64_t total) {
    const Call *call = context;
    struct pollfd client = {.fd = call->client_fd, .events = POLLRDHUP};
    if (call->server->stopping || poll(&client, 1, 0) > 0)
        return -ECANCELED;
    return clock_now(CLOCK_MONOTONIC) < call->deadline ? 0 : -ETIMEDOUT;
}

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      size_t name_size, const char *value, size_t value_size) {
    Call *call = context;
    if (streq(name, "token") || (name_size == 0 && !value))
        return MHD_YES;
    if (!value || strlen(name) != name_size || strlen(value) != value_size)
        call->result = error_set(&call->error, -EINVAL, "the parameter '%.100s' has %s", name,
                                 value ? "a NUL byte" : "no value");
    else
        call->result = question_set(&call->question, call->route->takes, name, value, &call->error);
    return call->result < 0 ? MHD_NO : MHD_YES;
}

static int read_question(Call *call, Connection *connection) {
    Question *question = &call->question;
    question->query = call->server->options.source;
    question->source_places = call->server->options.source_places;
    question->query.time_limit = call->server->options.query_timeout;
    question->query.hooks.progress = check_progress;
    question->query.hooks.progress_context = call;
    http.MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, take_parameter, call);
    time_zone_use(&question->zone);
    if (call->result < 0 || call->route->resolves_request)
        return call->result;
    return question_resolve(question, &call->error);
}

/* Returns the HTTP status, with a message in call->error unless that is 200. */
static unsigned run_query(Call *call, Reply *reply) {
    Server *server = call->server;
    bool has_room = server->running_queries++ < server->options.max_queries;
    int r = has_room ? api_answer(call->route, &call->question, reply, &call->error) : 0;
    server->running_queries--;
    if (!has_room) {
        error_format(&call->error, 0, "the server is at its --max-queries of %u; try again shortly",
                     server->options.max_queries);
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    }
    if (r == -ETIMEDOUT) {
        if (clock_now(CLOCK_MONOTONIC) >= call->deadline) /* else it was foreseen, and worded */
            error_format(&call->error, r, "the query took over %s: select less, or raise --timeout",
                         format_span(server->options.query_timeout).text);
        return MHD_HTTP_GATEWAY_TIMEOUT;
    }
    bool is_askers_fault = r == -EDOM || r == -EOVERFLOW || r == -ETIME || r == -EFBIG;
    if (r < 0)
        return is_askers_fault ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_INTERNAL_SERVER_ERROR;
    return MHD_HTTP_OK;
}

static enum MHD_Result serve_api(Server *server, Connection *connection, const Route *route) {
    const union MHD_ConnectionInfo *info =
        http.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    CLEANUP(call_clear)
    Call call = {
        .server = server,
        .route = route,
        .client_fd = info ? info->connect_fd : -1,
        .deadline = now + MIN(server->options.query_timeout, INT64_MAX - now),
    };
    CLEANUP(reply_clear) Reply reply = {0};
    int r = read_question(&call, connection);
    unsigned status = r == -ENOMEM ? MHD_HTTP_INTERNAL_SERVER_ERROR : MHD_HTTP_BAD_REQUEST;
    if (r >= 0)
        status = run_query(&call, &reply);
    return status == MHD_HTTP_OK ? respond_with_reply(connection, status, &reply)
                                 : respond_with_error(connection, status, call.error.message);
}

static const char *header(Connection *connection, const char *name) {
    return http.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static bool has_token(const Access *access, Connection *connection) {
    const char *in_url =
        http.MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token");
    const char *in_header = startswith(header(connection, "Authorization") ?: "", "Bearer ");
    return access_allows_token(access, in_url ?: in_header);
}

static bool has_body(Connection *connection) {
    return header(connection, "Transfer-Encoding") ||
           !streq(header(connection, "Content-Length") ?: "0", "0");
}

static enum MHD_Result serve_asset(Connection *connection, const char *name) {
    for (const EmbeddedFile *asset = page_files; name && asset->name; asset++)
        if (streq(name, asset->name))
            return respond_with_asset(connection, asset);
    return respond_with_error(connection, MHD_HTTP_NOT_FOUND, "there is nothing at this path");
}

static enum MHD_Result serve_path(Server *server, Connection *connection, const char *path) {
    /* A module's imports can carry no token, and these files are the same in every retroprof. */
    if (startswith(path, ASSET_PREFIX))
        return serve_asset(connection, startswith(path, ASSET_PREFIX));
    if (!has_token(&server->options.access, connection))
        return respond_with_error(connection, MHD_HTTP_UNAUTHORIZED,
                                  "the token is missing or wrong: open the URL that 'retroprof "
                                  "serve' printed, which changes each time it starts");
    const Route *route = api_find_route(startswith(path, API_PREFIX) ?: "");
    return route ? serve_api(server, connection, route)
                 : serve_asset(connection, streq(path, "/") ? "index.html" : NULL);
}

static enum MHD_Result handle_request(void *context, Connection *connection, const char *path,
                                      const char *method, const char *version, const char *body,
                                      size_t *body_size, void **state) {
    Server *server = context;
    if (!access_allows_host(&server->options.access, header(connection, "Host")))
        return respond_with_error(connection, MHD_HTTP_FORBIDDEN,
                                  "the Host header names another server; see --allow-host");
    if (!streq(method, "GET") && !streq(method, "HEAD"))
        return respond_with_error(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served");
    if (has_body(connection))
        return respond_with_error(connection, MHD_HTTP_CONTENT_TOO_LARGE, "no route takes a body");
    /* The first call comes with the headers, and a response to it would close the connection. */
    if (!*state) {
        *state = server;
        return MHD_YES;
    }
    return serve_path(server, connection, path);
}

int server_start(int socket_fd, const ServerOptions *options, Server **ret, Error *error) {
    CLEANUP(closep) int fd = socket_fd;
    int r = http_library_load(error);
    if (r < 0)
        return r;
    CLEANUP(server_freep) Server *server = calloc(1, sizeof(*server));
    if (!server)
        return error_out_of_memory(error);
    server->options = *options;
    json_object_seed(0); /* before any thread needs it */
    struct MHD_OptionItem settings[] = {
        {MHD_OPTION_LISTEN_SOCKET, TAKE_FD(fd)},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS},
        {MHD_OPTION_END},
    };
    server->daemon = http.MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        handle_request, server, MHD_OPTION_ARRAY, settings, MHD_OPTION_END);
    if (!server->daemon)
        return error_set(error, negative_errno(), "cannot start the web server: %m");
    *ret = TAKE_PTR(server);
    return 0;
}

void server_free(Server *server) {
    if (server && server->daemon) {
        server->stopping = true;
        http.MHD_stop_daemon(server->daemon);
    }
    free(server);
}
