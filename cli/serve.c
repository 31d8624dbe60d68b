#include <ctype.h>
#include <inttypes.h>
#include <signal.h>

#include "base/log.h"
#include "cli/common/hints.h"
#include "cli/common/reading.h"
#include "cli/verbs.h"
#include "cli/web/listener.h"
#include "cli/web/server.h"

#define DEFAULT_QUERY_TIMEOUT NSEC_PER_MINUTE
#define DEFAULT_MAX_QUERIES 16

static void append_encoded(Buffer *url, const char *text) {
    for (; *text; text++)
        if (isalnum((uint8_t)*text) || strchr("-._", *text))
            buffer_u8(url, *text);
        else
            buffer_printf(url, "%%%02X", (uint8_t)*text);
}

/* The selection as the page's first view, in the form of page/scope.js. */
static void append_view(Buffer *url, const Request *request, const Coverage *coverage) {
    char separator = '#';
    if (request->selection.since != TIME_MIN || request->selection.until != TIME_MAX) {
        buffer_printf(url, "#range=%" PRId64 "-%" PRId64, coverage->since / NSEC_PER_MSEC,
                      coverage->until / NSEC_PER_MSEC);
        separator = '&';
    }
    const Patterns *events = &request->selection.keys[KEY_EVENT];
    for (size_t i = 0; i < events->count; i++) {
        if (i == 0)
            buffer_printf(url, "%cevent=", separator);
        else
            append_encoded(url, ",");
        append_encoded(url, events->items[i]);
        separator = '&';
    }
    for (const char *const *selector = selector_names; *selector; selector++)
        ARRAY_FOREACH(setting, &request->settings) {
            if (!streq(setting->name, *selector) || streq(*selector, "event"))
                continue;
            buffer_printf(url, "%cfilter=%s%%3D", separator, *selector);
            append_encoded(url, setting->value);
            separator = '&';
        }
}

static int serve_until_signal(int socket_fd, const ServerOptions *options, const char *url) {
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL); /* for the server's threads too */
    (void)signal(SIGPIPE, SIG_IGN);

    CLEANUP(server_freep) Server *server = NULL;
    Error error;
    if (server_start(socket_fd, options, &server, &error) < 0)
        return exit_failure(&error);
    if (puts(url) < 0 || fflush(stdout) != 0)
        return EXIT_FAILURE;
    if (!options->access.loopback_only)
        log_warning("warning: beyond loopback, the token and the profiles travel unencrypted");
    if (isatty(STDERR_FILENO))
        log_info("open this in a browser; Ctrl-C stops the server");
    int ending;
    sigwait(&endings, &ending);
    return EXIT_SUCCESS;
}

static int run_serve(Reading *reading, const char *address, OptionList *host_names,
                     ServerOptions options) {
    CLEANUP(coverage_clear) Coverage coverage = {0};
    Error error;
    if (query_coverage(&reading->query, &coverage, &error) < 0)
        return reading_failure(reading, &error);
    terminal_hide_progress(&reading->terminal);
    int r = access_make_token(&options.access, &error);
    if (r < 0)
        return exit_failure(&error);

    Listener listener;
    if ((r = listener_open(address, &listener, &error)) == -EINVAL)
        return usage_error(reading->verb, "invalid --listen '%.200s': %s", address, error.message);
    if (r < 0)
        return exit_failure(&error);
    CLEANUP(closep) int socket_fd = listener.fd;

    CLEANUP(buffer_clear) Buffer url = {0};
    buffer_printf(&url, "http://%s/?token=%s", listener.authority, options.access.token);
    append_view(&url, &reading->request, &coverage);
    if (!buffer_text(&url) || ARRAY_PUSH(host_names, listener.host) < 0)
        return exit_out_of_memory();
    options.source = reading->query;
    options.access.loopback_only = listener.is_loopback;
    options.access.host_names = host_names->items;
    options.access.host_name_count = host_names->count;
    return serve_until_signal(TAKE_FD(socket_fd), &options, buffer_text(&url));
}

int verb_serve(int argc, char **argv) {
    const char *address = "";
    CLEANUP(array_clear) OptionList host_names = {0};
    static OptionList source_folders;
    ServerOptions server = {
        .query_timeout = DEFAULT_QUERY_TIMEOUT,
        .max_queries = DEFAULT_MAX_QUERIES,
    };
    const Option options[] = {
        {"listen", 0, "ADDR:PORT", "Where to listen (127.0.0.1:" LISTEN_DEFAULT_PORT ")",
         option_string, &address},
        {"allow-host", 0, "NAME", "Also answer to this host name", option_list, &host_names},
        {"source-dir", 0, "DIR", "Show source files from this folder; repeatable", option_folders,
         &source_folders},
        {"timeout", 0, "SPAN", "The longest that a query may run (1min)", option_span,
         &server.query_timeout},
        {"max-queries", 0, "N", "How many queries may run at once (16)", option_unsigned,
         &server.max_queries},
        {0},
    };
    const Usage usage = {
        .synopsis = "[--listen ADDR:PORT] [OPTION]...",
        .description = "Serves a web page with a timeline to select from, flame graphs and diffs.\n"
                       "It prints the URL to open, whose token lets anyone read the whole store.\n"
                       "The selection only sets the view that this URL starts with.",
        .examples = "retroprof serve --since 1h --unit shop\n"
                    "retroprof serve --store incident.rprof\n"
                    "# From another machine\n"
                    "ssh -t -L 7390:127.0.0.1:7390 HOST retroprof serve --listen 7390",
        .options = options,
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status = reading_start(
        &reading, &usage, READING_SELECTION | READING_ANY_EVENT | READING_RESIDENT, argc, argv);
    if (status != EXIT_SUCCESS)
        return status;
    if (server.max_queries == 0)
        return usage_error(argv[0], "invalid --max-queries '0': expected at least 1");
    server.source_places = (SourcePlaces){source_folders.items, source_folders.count};
    return hint_check_events(&reading) ?: run_serve(&reading, address, &host_names, server);
}
