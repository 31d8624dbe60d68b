#include "cli/push/client.h"

/* Its type checks are macros of the functions' names, which the table below needs. */
#define CURL_DISABLE_TYPECHECK
#include <ctype.h>
#include <curl/curl.h>
#include <strings.h>
#include <unistd.h>

#include "base/library.h"

#undef curl_easy_setopt
#undef curl_easy_getinfo
#undef curl_multi_setopt

#define CONNECT_TIMEOUT_SECONDS 10L
#define REQUEST_TIMEOUT_SECONDS 30L
#define POLL_MILLISECONDS 1000
#define TENANT_MAX 150

typedef struct Request {
    CURL *handle; /* NULL unless it awaits its answer */
    char failure[CURL_ERROR_SIZE];
    Answer answer;
} Request;

struct Client {
    ClientConfig config;
    struct {
        LIBRARY_FUNCTION(curl_easy_init);
        LIBRARY_FUNCTION(curl_easy_setopt);
        LIBRARY_FUNCTION(curl_easy_getinfo);
        LIBRARY_FUNCTION(curl_easy_strerror);
        LIBRARY_FUNCTION(curl_easy_cleanup);
        LIBRARY_FUNCTION(curl_multi_init);
        LIBRARY_FUNCTION(curl_multi_setopt);
        LIBRARY_FUNCTION(curl_multi_add_handle);
        LIBRARY_FUNCTION(curl_multi_remove_handle);
        LIBRARY_FUNCTION(curl_multi_perform);
        LIBRARY_FUNCTION(curl_multi_poll);
        LIBRARY_FUNCTION(curl_multi_info_read);
        LIBRARY_FUNCTION(curl_multi_cleanup);
        LIBRARY_FUNCTION(curl_slist_append);
        LIBRARY_FUNCTION(curl_slist_free_all);
    } library;
    CURLM *pool; /* keeps the connections between requests */
    Buffer url;
    struct curl_slist *headers;
    Credentials credentials;
    Request requests[CLIENT_MAX_REQUESTS];
};

#define SET_OPTION(client, request, option, value) \
    ((client)->library.curl_easy_setopt((request)->handle, option, value) == CURLE_OK)
#define GET_INFO(client, request, info, ret) \
    ((void)(client)->library.curl_easy_getinfo((request)->handle, info, ret))

static int check_url(const char *url, Error *error) {
    if (strpbrk(url, "@?#"))
        return error_set(error, -EINVAL,
                         "the URL must hold no credentials and no query; put a secret in a file "
                         "for basic-auth-file or bearer-token-file");
    const char *host = strncasecmp(url, "http://", strlen("http://")) == 0 ||
                               strncasecmp(url, "https://", strlen("https://")) == 0
                           ? strchr(url, '/') + 2
                           : "";
    if (!*host || strchr("/:", *host) || strpbrk(host, " \t\r\n"))
        return error_set(error, -EINVAL,
                         "'%.200s' is no HTTP URL; give one such as http://pyroscope:4040", url);
    return 0;
}

static int check_tenant(const char *tenant, Error *error) {
    const char *rest = tenant;
    while (*rest && (isalnum((unsigned char)*rest) || strchr("!-_.*'()", *rest)))
        rest++;
    if (*rest || rest - tenant > TENANT_MAX)
        return error_set(error, -EINVAL,
                         "'%.200s' is no tenant; one has up to %d letters, digits and !-_.*'()",
                         tenant, TENANT_MAX);
    return 0;
}

int client_check_config(const ClientConfig *config, Error *error) {
    if (config->basic_auth_file && config->bearer_token_file)
        return error_set(error, -EINVAL, "give basic-auth-file or bearer-token-file, not both");
    int r = config->url ? check_url(config->url, error) : 0;
    return r >= 0 && config->tenant ? check_tenant(config->tenant, error) : r;
}

static int read_credentials(Client *client, Error *error) {
    const char *basic = client->config.basic_auth_file;
    const char *path = basic ?: client->config.bearer_token_file;
    return path ? credentials_read(&client->credentials, path, basic != NULL, error) : 0;
}

static size_t on_answer(const char *data, size_t one, size_t size, void *context) {
    Answer *answer = context;
    size_t kept = MIN(size, sizeof(answer->body) - answer->size);
    memcpy(answer->body + answer->size, data, kept);
    answer->size += kept;
    return size;
}

static int on_progress(void *context, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent) {
    const Client *client = context;
    return client->config.abandon();
}

static bool add_header(Client *client, const char *line) {
    struct curl_slist *headers = client->library.curl_slist_append(client->headers, line);
    client->headers = headers ?: client->headers;
    return headers;
}

static bool configure(Client *client) {
    const ClientConfig *config = &client->config;
    const Protocol *protocol = config->protocol;
    char tenant[TENANT_MAX + 64];
    (void)snprintf(tenant, sizeof(tenant), "X-Scope-OrgID: %s", config->tenant ?: "");
    size_t length = strlen(config->url);
    while (config->url[length - 1] == '/')
        length--;
    buffer_printf(&client->url, "%.*s%s", (int)length, config->url,
                  strstr(config->url, protocol->path) ? "" : protocol->path);

    client->pool = client->library.curl_multi_init();
    return client->pool && buffer_text(&client->url) &&
           client->library.curl_multi_setopt(client->pool, CURLMOPT_MAXCONNECTS,
                                             (long)CLIENT_MAX_REQUESTS) == CURLM_OK &&
           client->library.curl_multi_setopt(client->pool, CURLMOPT_MAX_CONCURRENT_STREAMS,
                                             (long)CLIENT_MAX_REQUESTS) == CURLM_OK &&
           add_header(client, protocol->headers[0]) && add_header(client, protocol->headers[1]) &&
           add_header(client, "Expect:") && (!config->tenant || add_header(client, tenant));
}

static int load_libcurl(Client *client, Error *error) {
    const LibrarySymbol symbols[] = {
        LIBRARY_SYMBOL(client->library, curl_easy_init),
        LIBRARY_SYMBOL(client->library, curl_easy_setopt),
        LIBRARY_SYMBOL(client->library, curl_easy_getinfo),
        LIBRARY_SYMBOL(client->library, curl_easy_strerror),
        LIBRARY_SYMBOL(client->library, curl_easy_cleanup),
        LIBRARY_SYMBOL(client->library, curl_multi_init),
        LIBRARY_SYMBOL(client->library, curl_multi_setopt),
        LIBRARY_SYMBOL(client->library, curl_multi_add_handle),
        LIBRARY_SYMBOL(client->library, curl_multi_remove_handle),
        LIBRARY_SYMBOL(client->library, curl_multi_perform),
        LIBRARY_SYMBOL(client->library, curl_multi_poll),
        LIBRARY_SYMBOL(client->library, curl_multi_info_read),
        LIBRARY_SYMBOL(client->library, curl_multi_cleanup),
        LIBRARY_SYMBOL(client->library, curl_slist_append),
        LIBRARY_SYMBOL(client->library, curl_slist_free_all),
        {0},
    };
    return library_load("libcurl.so.4", symbols, error);
}

static int check_readable(const char *what, const char *path, Error *error) {
    return path && access(path, R_OK) < 0
               ? error_set(error, negative_errno(), "cannot read the %s '%s': %m", what, path)
               : 0;
}

int client_new(const ClientConfig *config, Client **ret, Error *error) {
    CLEANUP(client_freep) Client *client = calloc(1, sizeof(*client));
    if (!client)
        return error_out_of_memory(error);
    client->config = *config;
    int r = check_readable("CA certificate", config->ca_file, error);
    if (r >= 0)
        r = check_readable("client certificate", config->cert_file, error);
    if (r >= 0)
        r = check_readable("client certificate's key", config->key_file, error);
    if (r >= 0)
        r = load_libcurl(client, error);
    if (r >= 0 && !configure(client))
        r = error_set(error, -ENOTSUP, "cannot set up libcurl");
    if (r >= 0)
        r = read_credentials(client, error);
    if (r >= 0)
        *ret = TAKE_PTR(client);
    return r;
}

void client_free(Client *client) {
    if (!client)
        return;
    if (client->pool) {
        client->library.curl_multi_cleanup(client->pool);
        client->library.curl_slist_free_all(client->headers);
    }
    buffer_clear(&client->url);
    credentials_clear(&client->credentials);
    free(client);
}

static bool set_security(const Client *client, Request *request) {
    const ClientConfig *config = &client->config;
    bool is_basic = config->basic_auth_file, has_secret = is_basic || config->bearer_token_file;
    return (!has_secret ||
            (SET_OPTION(client, request, CURLOPT_HTTPAUTH,
                        is_basic ? CURLAUTH_BASIC : CURLAUTH_BEARER) &&
             SET_OPTION(client, request, is_basic ? CURLOPT_USERPWD : CURLOPT_XOAUTH2_BEARER,
                        client->credentials.line))) &&
           (!config->ca_file || (SET_OPTION(client, request, CURLOPT_CAINFO, config->ca_file) &&
                                 SET_OPTION(client, request, CURLOPT_CAPATH, NULL))) &&
           SET_OPTION(client, request, CURLOPT_SSLCERT, config->cert_file) &&
           SET_OPTION(client, request, CURLOPT_SSLKEY, config->key_file);
}

static bool start_request(Client *client, Request *request, const Buffer *body) {
    /* Over TLS the server may offer HTTP/2, and one connection then carries all requests. */
    long may_share = strncasecmp(client->config.url, "https", strlen("https")) == 0;
    *request = (Request){client->library.curl_easy_init()};
    return request->handle && set_security(client, request) &&
           SET_OPTION(client, request, CURLOPT_URL, buffer_text(&client->url)) &&
           SET_OPTION(client, request, CURLOPT_HTTPHEADER, client->headers) &&
           SET_OPTION(client, request, CURLOPT_USERAGENT, "retroprof/" RETROPROF_VERSION) &&
           SET_OPTION(client, request, CURLOPT_POSTFIELDS, body->bytes.items) &&
           SET_OPTION(client, request, CURLOPT_POSTFIELDSIZE, (long)body->bytes.count) &&
           SET_OPTION(client, request, CURLOPT_PIPEWAIT, may_share) &&
           SET_OPTION(client, request, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS) &&
           SET_OPTION(client, request, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_SECONDS) &&
           SET_OPTION(client, request, CURLOPT_ERRORBUFFER, request->failure) &&
           SET_OPTION(client, request, CURLOPT_WRITEFUNCTION, on_answer) &&
           SET_OPTION(client, request, CURLOPT_WRITEDATA, &request->answer) &&
           SET_OPTION(client, request, CURLOPT_XFERINFOFUNCTION, on_progress) &&
           SET_OPTION(client, request, CURLOPT_XFERINFODATA, client) &&
           SET_OPTION(client, request, CURLOPT_NOPROGRESS, 0L) &&
           client->library.curl_multi_add_handle(client->pool, request->handle) == CURLM_OK;
}

static Reply judge_failure(const Client *client, const Request *request, CURLcode code) {
    Reply reply = {VERDICT_MISCONFIGURED};
    const char *what = "cannot reach";
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        what = "cannot verify (see ca-file) the certificate of";
    else if (code == CURLE_SSL_CACERT_BADFILE)
        what = "the CA certificate is no use for";
    else if (code == CURLE_SSL_CERTPROBLEM)
        what = "the client certificate or its key is no use for";
    else if (code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL)
        what = "cannot use the URL";
    else
        reply.verdict = VERDICT_LATER;
    const char *why =
        *request->failure ? request->failure : client->library.curl_easy_strerror(code);
    /* The scheme has been checked, so the answer was not HTTP/1, as from a port for gRPC. */
    if (code == CURLE_UNSUPPORTED_PROTOCOL)
        why = client->config.protocol->wrong_url;
    error_format(&reply.reason, 0, "%s %s: %s", what, client->config.url, why);
    return reply;
}

static Reply judge_answer(const Client *client, Request *request) {
    GET_INFO(client, request, CURLINFO_RESPONSE_CODE, &request->answer.status);
    GET_INFO(client, request, CURLINFO_CONTENT_TYPE, &request->answer.content_type);
    GET_INFO(client, request, CURLINFO_RETRY_AFTER, &request->answer.retry_after);
    return reply_of_answer(client->config.protocol, &request->answer, client->config.url,
                           &client->credentials);
}

static void end_request(Client *client, size_t index, CURLcode code, ReplyHandler handle,
                        void *context) {
    Request *request = &client->requests[index];
    Reply reply =
        code == CURLE_OK ? judge_answer(client, request) : judge_failure(client, request, code);
    client->library.curl_multi_remove_handle(client->pool, request->handle);
    client->library.curl_easy_cleanup(TAKE_PTR(request->handle));
    handle(context, index, &reply);
}

/* Returns when no request is open, or libcurl cannot go on. */
static void await_answers(Client *client, ReplyHandler handle, void *context) {
    int open, left;
    while (client->library.curl_multi_perform(client->pool, &open) == CURLM_OK) {
        for (CURLMsg *ended; (ended = client->library.curl_multi_info_read(client->pool, &left));) {
            size_t index = 0;
            while (client->requests[index].handle != ended->easy_handle)
                index++;
            end_request(client, index, ended->data.result, handle, context);
        }
        if (open == 0 || client->library.curl_multi_poll(client->pool, NULL, 0, POLL_MILLISECONDS,
                                                         NULL) != CURLM_OK)
            return;
    }
}

void client_push(Client *client, const Buffer *bodies, size_t count, ReplyHandler handle,
                 void *context) {
    Reply no_credentials = {VERDICT_MISCONFIGURED};
    int r = read_credentials(client, &no_credentials.reason);
    for (size_t i = 0; i < count; i++)
        if (r < 0)
            handle(context, i, &no_credentials);
        else if (!start_request(client, &client->requests[i], &bodies[i]))
            end_request(client, i, CURLE_FAILED_INIT, handle, context);
    await_answers(client, handle, context);
    for (size_t i = 0; i < count; i++)
        if (client->requests[i].handle)
            end_request(client, i, CURLE_OUT_OF_MEMORY, handle, context);
}
