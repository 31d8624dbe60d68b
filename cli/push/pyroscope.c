#include "cli/push/pyroscope.h"

/* Its type checks are macros of the functions' names, which the table below needs. */
#define CURL_DISABLE_TYPECHECK
#include <ctype.h>
#include <curl/curl.h>
#include <strings.h>
#include <unistd.h>

#include "base/library.h"

#undef curl_easy_setopt
#undef curl_easy_getinfo

#define CONNECT_TIMEOUT_SECONDS 10L
#define REQUEST_TIMEOUT_SECONDS 30L
#define TENANT_MAX 150

struct Pyroscope {
    PyroscopeConfig config;
    struct {
        LIBRARY_FUNCTION(curl_easy_init);
        LIBRARY_FUNCTION(curl_easy_setopt);
        LIBRARY_FUNCTION(curl_easy_perform);
        LIBRARY_FUNCTION(curl_easy_getinfo);
        LIBRARY_FUNCTION(curl_easy_strerror);
        LIBRARY_FUNCTION(curl_easy_cleanup);
        LIBRARY_FUNCTION(curl_slist_append);
        LIBRARY_FUNCTION(curl_slist_free_all);
    } library;
    CURL *handle;
    struct curl_slist *headers;
    Credentials credentials;
    char failure[CURL_ERROR_SIZE];
    Answer answer;
};

#define SET_OPTION(client, option, value) \
    ((client)->library.curl_easy_setopt((client)->handle, option, value) == CURLE_OK)
#define GET_INFO(client, info, ret) \
    ((void)(client)->library.curl_easy_getinfo((client)->handle, info, ret))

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

int pyroscope_check_config(const PyroscopeConfig *config, Error *error) {
    if (config->basic_auth_file && config->bearer_token_file)
        return error_set(error, -EINVAL, "give basic-auth-file or bearer-token-file, not both");
    int r = config->url ? check_url(config->url, error) : 0;
    return r >= 0 && config->tenant ? check_tenant(config->tenant, error) : r;
}

static int set_credentials(Pyroscope *client, Error *error) {
    const char *basic = client->config.basic_auth_file;
    const char *path = basic ?: client->config.bearer_token_file;
    if (!path)
        return 0;
    int r = credentials_read(&client->credentials, path, basic != NULL, error);
    if (r < 0)
        return r;
    const char *line = client->credentials.line;
    if (!SET_OPTION(client, CURLOPT_HTTPAUTH, basic ? CURLAUTH_BASIC : CURLAUTH_BEARER) ||
        !SET_OPTION(client, basic ? CURLOPT_USERPWD : CURLOPT_XOAUTH2_BEARER, line))
        return error_out_of_memory(error);
    return 0;
}

static size_t on_answer(const char *data, size_t one, size_t size, void *context) {
    Answer *answer = context;
    strncat(answer->text, data, MIN(size, sizeof(answer->text) - 1 - strlen(answer->text)));
    return size;
}

static int on_progress(void *context, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent) {
    const Pyroscope *client = context;
    return client->config.abandon();
}

static bool add_header(Pyroscope *client, const char *name, const char *value) {
    char line[TENANT_MAX + 64];
    (void)snprintf(line, sizeof(line), "%s: %s", name, value);
    struct curl_slist *headers = client->library.curl_slist_append(client->headers, line);
    client->headers = headers ?: client->headers;
    return headers;
}

static bool configure(Pyroscope *client) {
    const PyroscopeConfig *config = &client->config;
    size_t length = strlen(config->url);
    while (config->url[length - 1] == '/')
        length--;
    CLEANUP(buffer_clear) Buffer url = {0};
    buffer_printf(&url, "%.*s%s", (int)length, config->url,
                  strstr(config->url, PROTOCOL_PATH) ? "" : PROTOCOL_PATH);

    client->handle = client->library.curl_easy_init();
    return client->handle && buffer_text(&url) &&
           add_header(client, "Content-Type", "application/proto") &&
           add_header(client, "Connect-Protocol-Version", "1") &&
           add_header(client, "Expect", "") &&
           (!config->tenant || add_header(client, "X-Scope-OrgID", config->tenant)) &&
           SET_OPTION(client, CURLOPT_URL, buffer_text(&url)) &&
           SET_OPTION(client, CURLOPT_HTTPHEADER, client->headers) &&
           SET_OPTION(client, CURLOPT_USERAGENT, "retroprof/" RETROPROF_VERSION) &&
           SET_OPTION(client, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS) &&
           SET_OPTION(client, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_SECONDS) &&
           SET_OPTION(client, CURLOPT_ERRORBUFFER, client->failure) &&
           SET_OPTION(client, CURLOPT_WRITEFUNCTION, on_answer) &&
           SET_OPTION(client, CURLOPT_WRITEDATA, &client->answer) &&
           SET_OPTION(client, CURLOPT_XFERINFOFUNCTION, on_progress) &&
           SET_OPTION(client, CURLOPT_XFERINFODATA, client) &&
           SET_OPTION(client, CURLOPT_NOPROGRESS, 0L) &&
           (!config->ca_file || (SET_OPTION(client, CURLOPT_CAINFO, config->ca_file) &&
                                 SET_OPTION(client, CURLOPT_CAPATH, NULL))) &&
           SET_OPTION(client, CURLOPT_SSLCERT, config->cert_file) &&
           SET_OPTION(client, CURLOPT_SSLKEY, config->key_file);
}

static int load_libcurl(Pyroscope *client, Error *error) {
    const LibrarySymbol symbols[] = {
        LIBRARY_SYMBOL(client->library, curl_easy_init),
        LIBRARY_SYMBOL(client->library, curl_easy_setopt),
        LIBRARY_SYMBOL(client->library, curl_easy_perform),
        LIBRARY_SYMBOL(client->library, curl_easy_getinfo),
        LIBRARY_SYMBOL(client->library, curl_easy_strerror),
        LIBRARY_SYMBOL(client->library, curl_easy_cleanup),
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

int pyroscope_new(const PyroscopeConfig *config, Pyroscope **ret, Error *error) {
    CLEANUP(pyroscope_freep) Pyroscope *client = calloc(1, sizeof(*client));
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
        r = set_credentials(client, error);
    if (r >= 0)
        *ret = TAKE_PTR(client);
    return r;
}

void pyroscope_free(Pyroscope *client) {
    if (!client)
        return;
    if (client->handle) {
        client->library.curl_easy_cleanup(client->handle);
        client->library.curl_slist_free_all(client->headers);
    }
    credentials_clear(&client->credentials);
    free(client);
}

static Reply judge_failure(const Pyroscope *client, CURLcode code) {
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
    error_format(&reply.reason, 0, "%s %s: %s", what, client->config.url,
                 *client->failure ? client->failure : client->library.curl_easy_strerror(code));
    return reply;
}

Reply pyroscope_push(Pyroscope *client, const char *labels, const Buffer *profile) {
    Reply reply = {VERDICT_MISCONFIGURED};
    if (set_credentials(client, &reply.reason) < 0)
        return reply;
    CLEANUP(buffer_clear) Buffer request = {0};
    protocol_encode(labels, profile, &request);
    if (request.failed || !SET_OPTION(client, CURLOPT_POSTFIELDS, request.bytes.items) ||
        !SET_OPTION(client, CURLOPT_POSTFIELDSIZE, (long)request.bytes.count))
        return judge_failure(client, CURLE_OUT_OF_MEMORY);

    client->failure[0] = '\0';
    client->answer = (Answer){0};
    CURLcode code = client->library.curl_easy_perform(client->handle);
    if (code != CURLE_OK)
        return judge_failure(client, code);
    GET_INFO(client, CURLINFO_RESPONSE_CODE, &client->answer.status);
    GET_INFO(client, CURLINFO_CONTENT_TYPE, &client->answer.content_type);
    GET_INFO(client, CURLINFO_RETRY_AFTER, &client->answer.retry_after);
    return protocol_judge(&client->answer, client->config.url, &client->credentials);
}
