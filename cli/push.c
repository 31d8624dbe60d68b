/* retroprof push: the flags and the config file. cli/push/ does the work. */
#include <getopt.h>
#include <strings.h>

#include "base/config_file.h"
#include "base/table.h"
#include "base/units.h"
#include "cli/common/options.h"
#include "cli/push/pusher.h"
#include "cli/push/series.h"
#include "cli/push/state.h"
#include "cli/verbs.h"
#include "store/listing.h"

/* What Pyroscope takes by default. */
#define DEFAULT_MAX_AGE NSEC_PER_HOUR
#define PROTOCOL_NAMES "pyroscope or otlp"

typedef struct Settings {
    PusherConfig pusher;
    const char *config_path;
    OptionList labels; /* each key once */
    const Option *options;
    Table file_values; /* owns what the config file gave */
} Settings;

static void settings_clear(Settings *settings) {
    array_clear(&settings->labels);
    table_clear(&settings->file_values);
}

/* A later value replaces its key's earlier one. */
static int option_label(const Option *option, const char *value, Error *error) {
    OptionList *labels = option->target;
    int r = series_check_given_label(value, error);
    if (r < 0)
        return r;
    ARRAY_FOREACH(label, labels)
        if (strncmp(*label, value, strcspn(value, "=") + 1) == 0) {
            *label = value;
            return 0;
        }
    if (labels->count == SERIES_MAX_GIVEN_LABELS)
        return error_set(error, -EINVAL, "at most %d labels fit", SERIES_MAX_GIVEN_LABELS);
    return option_list(option, value, error);
}

static int option_protocol(const Option *option, const char *value, Error *error) {
    static const Protocol *const protocols[] = {&protocol_pyroscope, &protocol_otlp};
    for (size_t i = 0; i < ELEMENTSOF(protocols); i++)
        if (strcasecmp(value, protocols[i]->name) == 0) {
            *(const Protocol **)option->target = protocols[i];
            return 0;
        }
    return error_set(error, -EINVAL, "expected " PROTOCOL_NAMES);
}

static int apply_key(void *context, const char *key, const char *value, Error *error) {
    Settings *settings = context;
    const Option *option = settings->options;
    while (option->name && !config_key_is(key, option->name))
        option++;
    if (!option->name || option->target == &settings->config_path)
        return error_set(error, -EINVAL, "unknown key '%s'; 'retroprof push --help' lists them",
                         key);
    ssize_t kept = table_intern(&settings->file_values, value);
    if (kept < 0)
        return error_out_of_memory(error);

    int r = 0;
    if (option->value_name)
        r = option->parse(option, table_key(&settings->file_values, kept), error);
    else if (parse_boolean(value, option->target) < 0)
        r = error_set(error, -EINVAL, "expected yes or no");
    if (r < 0)
        return error_set(error, r, "invalid %s '%.200s': %s", option->name, value, error->message);
    return client_check_config(&settings->pusher.server, error);
}

static int push(const Settings *settings) {
    PusherConfig config = settings->pusher;
    if (!config.server.url)
        return usage_error("push", "push needs --url, or a url line in the config file");
    Error error;
    CLEANUP(buffer_clear) Buffer state = {0};
    if (!config.state && push_state_default_path(config.store, config.server.url,
                                                 config.server.tenant, &state, &error) < 0)
        return exit_failure(&error);
    config.state = config.state ?: buffer_text(&state);

    CLEANUP(buffer_clear) Buffer labels = {0};
    ARRAY_FOREACH(label, &settings->labels) {
        if (config.server.protocol != &protocol_otlp && strcspn(*label, ".") < strcspn(*label, "="))
            return usage_error(
                "push", "Pyroscope takes no dot in the key of the label '%s'; use '_'", *label);
        buffer_printf(&labels, "%s\n", *label);
        config.with_host &= !startswith(*label, "host=");
    }
    config.labels = buffer_text(&labels);
    int r = config.labels ? pusher_run(&config, &error) : error_out_of_memory(&error);
    return r < 0 ? exit_failure(&error) : EXIT_SUCCESS;
}

/* Returns an exit status. The URL and stray arguments are checked here, as the usual messages
 * would quote a password in them. */
static int read_settings(Settings *settings, const Usage *usage, int argc, char **argv) {
    const ClientConfig *server = &settings->pusher.server;
    Error error;
    if (*options_parse(usage, argc, argv))
        return usage_error("push", "push takes only options; give the server as --url URL");
    int r = client_check_config(server, &error);
    if (r >= 0 && settings->config_path) {
        r = config_file_read(settings->config_path, apply_key, settings, &error);
        if (r < 0 && r != -EINVAL)
            return exit_failure(&error);
        /* Again, so that flags win. */
        optind = 0;
        options_parse(usage, argc, argv);
    }
    return r < 0 ? usage_error("push", "%s", error.message) : EXIT_SUCCESS;
}

int verb_push(int argc, char **argv) {
    CLEANUP(settings_clear)
    Settings settings = {.pusher = {.store = STORE_DEFAULT_PATH, .max_age = DEFAULT_MAX_AGE}};
    PusherConfig *pusher = &settings.pusher;
    ClientConfig *server = &pusher->server;
    server->protocol = &protocol_pyroscope;
    const Option options[] = {
        {"url", 0, "URL", "The server's address", option_string, &server->url},
        {"protocol", 0, "NAME", PROTOCOL_NAMES " (pyroscope)", option_protocol, &server->protocol},
        {"once", 0, NULL, "Send what is unsent, and exit", option_flag, &pusher->once},
        {"config", 0, "FILE", "Read options from 'key = value' lines", option_string,
         &settings.config_path},
        {"store", 0, "PATH", "What to send (" STORE_DEFAULT_PATH ")", option_string,
         &pusher->store},
        {"state", 0, "FILE", "Keeps the progress (in ~/.local/state/retroprof)", option_string,
         &pusher->state},
        {"max-age", 0, "SPAN", "Leave out older samples, as the server would (1h)", option_span,
         &pusher->max_age},
        {"label", 0, "KEY=VALUE", "Add a label to every profile; repeatable", option_label,
         &settings.labels},
        {"host-label", 0, NULL, "Add the label 'host'; OTLP always names the host", option_flag,
         &pusher->with_host},
        {"tenant", 0, "NAME", "Sent as X-Scope-OrgID", option_string, &server->tenant},
        {"basic-auth-file", 0, "FILE", "Holds USER:PASSWORD", option_string,
         &server->basic_auth_file},
        {"bearer-token-file", 0, "FILE", "Holds a token", option_string,
         &server->bearer_token_file},
        {"ca-file", 0, "FILE", "Trust these certificates instead of the system's", option_string,
         &server->ca_file},
        {"cert-file", 0, "FILE", "The client's certificate, in PEM", option_string,
         &server->cert_file},
        {"key-file", 0, "FILE", "Its key, if that is a file of its own", option_string,
         &server->key_file},
        {0},
    };
    const Usage usage = {
        .synopsis = "--url URL [OPTION]...",
        .description =
            "Follows the store and sends every event with stacks to Pyroscope, or to an\n"
            "OpenTelemetry Collector. After an outage or a restart it goes on where it was.",
        .examples = "retroprof push --url http://pyroscope:4040 --once\n"
                    "retroprof push --protocol otlp --url http://collector:4318\n"
                    "retroprof push --url https://example.net --basic-auth-file key --label env=qa",
        .options = options,
        .takes_command = true, /* only to refuse it */
    };
    settings.options = options;
    int status = read_settings(&settings, &usage, argc, argv);
    return status == EXIT_SUCCESS ? push(&settings) : status;
}
