#include "daemon/config.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <strings.h>

#include "base/config_file.h"
#include "base/units.h"
#include "store/listing.h"

#define DEFAULT_FREQUENCY 49
#define HELP_COLUMN 27

typedef struct Setting {
    const char *name;
    const char *value_name; /* NULL: the flag takes none, and the key takes yes or no */
    const char *help;
    int (*apply)(Config *config, const char *value, Error *error);
} Setting;

static void string_list_clear(StringList *list) {
    ARRAY_FOREACH(item, list)
        free(*item);
    array_clear(list);
}

static int add_path(StringList *list, const char *value, Error *error) {
    if (isempty(value))
        return error_set(error, -EINVAL, "the path is empty");
    if (ARRAY_RESERVE(list, 2) < 0 || !(list->items[list->count] = strdup(value)))
        return error_out_of_memory(error);
    list->items[++list->count] = NULL;
    return 0;
}

static int set_store(Config *config, const char *value, Error *error) {
    if (isempty(value))
        return error_set(error, -EINVAL, "the path is empty");
    free(config->store);
    config->store = strdup(value);
    return config->store ? 0 : error_out_of_memory(error);
}

static int set_frequency(Config *config, const char *value, Error *error) {
    return recorder_parse_frequency(value, &config->recorder.frequency, error);
}

static int set_events(Config *config, const char *value, Error *error) {
    int r = events_parse(value, &config->recorder.events, error);
    if (r >= 0 && config->recorder.events & EVENTS_OF_RECORD_ONLY)
        return error_set(error, -EINVAL,
                         "the event 'malloc' slows every allocation, so the daemon does not offer "
                         "it; use 'retroprof record -e malloc --pid PID'");
    return r;
}

static int add_cgroup(Config *config, const char *value, Error *error) {
    return add_path(&config->cgroups, value, error);
}

static int set_max_size(Config *config, const char *value, Error *error) {
    if (parse_size(value, &config->limits.max_size) < 0 || config->limits.max_size < STORE_MIN_SIZE)
        return error_set(error, -EINVAL,
                         "'%s' is no size of %s or more; give one such as 500M or 4G", value,
                         format_size(STORE_MIN_SIZE).text);
    return 0;
}

static int set_span(nsec_t *span, Spelling *ambiguous, const char *value, Error *error) {
    if (parse_span(value, span) < 0 || *span < NSEC_PER_SEC)
        return error_set(error, -EINVAL,
                         "'%s' is no span of a second or more; give one such as 30min or 14d",
                         value);
    (void)snprintf(ambiguous->text, sizeof(ambiguous->text), "%s",
                   span_is_ambiguous(value) ? value : "");
    return 0;
}

static int set_max_age(Config *config, const char *value, Error *error) {
    int r = set_span(&config->limits.max_age, &config->ambiguous_max_age, value, error);
    config->limits.max_age_is_ambiguous = !isempty(config->ambiguous_max_age.text);
    return r;
}

static int set_segment_span(Config *config, const char *value, Error *error) {
    return set_span(&config->limits.segment_span, &config->ambiguous_segment_span, value, error);
}

static int set_max_memory(Config *config, const char *value, Error *error) {
    return recorder_parse_max_memory(value, &config->recorder.max_memory, error);
}

static int set_jvm(Config *config, const char *value, Error *error) {
    return recorder_parse_jvm_mode(value, &config->recorder.unused_runtimes, error);
}

static int set_lines(Config *config, const char *value, Error *error) {
    return recorder_parse_lines_mode(value, &config->recorder.lines, error);
}

static int add_debug_folder(Config *config, const char *value, Error *error) {
    return add_path(&config->debug_folders, value, error);
}

static int set_boolean(bool *flag, const char *value, Error *error) {
    return parse_boolean(value, flag) < 0
               ? error_set(error, -EINVAL, "'%s' is neither yes nor no", value)
               : 0;
}

static int set_allow_unsafe_kernel(Config *config, const char *value, Error *error) {
    return set_boolean(&config->recorder.allow_unsafe_kernel, value, error);
}

static int add_app_rule(Config *config, const char *value, Error *error) {
    return app_policy_add_rule(&config->recorder.apps, value, error);
}

static int set_command_lines(Config *config, const char *value, Error *error) {
    return set_boolean(&config->recorder.apps.keep_command_lines, value, error);
}

static const Setting settings[] = {
    {"store", "DIR", "Where history is kept (" STORE_DEFAULT_PATH ")", set_store},
    {"frequency", "HZ", "Samples a second on each CPU (49)", set_frequency},
    {"events", "LIST", "What to record; 'retroprof events' lists them", set_events},
    {"cgroup", "PATH", "Only this cgroup and those below it; repeatable", add_cgroup},
    {"max-size", "SIZE", "Of the store (a tenth of its filesystem, at most 4G)", set_max_size},
    {"max-age", "SPAN", "Of the history (14d)", set_max_age},
    {"segment-span", "SPAN", "How much history is deleted at a time (1h)", set_segment_span},
    {"max-memory", "SIZE", "Of the daemon, with its BPF maps (56M up to 16 CPUs)", set_max_memory},
    {"jvm", "MODE", "Name Java frames by 'auto' or only by 'perf-map'", set_jvm},
    {"lines", "MODE", "Source lines to keep: 'innermost', 'all' or 'none'", set_lines},
    {"debug-dir", "DIR", "Look for debug files here too; repeatable", add_debug_folder},
    {"app-rule", "'NAME: GLOB'", "Name the app of matching command lines; repeatable",
     add_app_rule},
    {"command-lines", NULL, "Keep whole command lines, secrets and all", set_command_lines},
    {"allow-unsafe-kernel", NULL, "Run on a kernel that is known to lock up",
     set_allow_unsafe_kernel},
};

/* Values of getopt_long() beyond the settings' indexes, and clear of its ':' and '?'. */
enum {
    FLAG_CONFIG = 'c',
    FLAG_CHECK_CONFIG = 'C',
    FLAG_HELP = 'h',
    FLAG_VERSION = 'V',
    FLAG_EVENTS = 'e',
    FLAG_FREQUENCY = 'F'
};

static const Setting *find_setting(const char *key) {
    for (const Setting *setting = settings; setting < settings + ELEMENTSOF(settings); setting++)
        if (config_key_is(key, setting->name))
            return setting;
    return NULL;
}

static int apply_setting(Config *config, const Setting *setting, const char *value, Error *error) {
    if (setting->apply != set_max_size && setting->apply != set_max_age &&
        setting->apply != set_segment_span)
        buffer_printf(&config->start_settings, "%s=%s\n", setting->name, value);
    return config->start_settings.failed ? error_out_of_memory(error)
                                         : setting->apply(config, value, error);
}

static int apply_key(void *config, const char *key, const char *value, Error *error) {
    const Setting *setting = find_setting(key);
    if (!setting)
        return error_set(error, -EINVAL, "unknown key '%s'; 'retroprofd --help' lists them", key);
    int r = apply_setting(config, setting, value, error);
    return r < 0 ? error_set(error, r, "%s: %s", setting->name, error->message) : 0;
}

/* `path` NULL: the default file, which may be absent. */
static int read_config_file(Config *config, const char *path, Error *error) {
    int r = config_file_read(path ? path : CONFIG_PATH, apply_key, config, error);
    return r == -ENOENT && !path ? 0 : r;
}

static void print_option(const char *name, const char *value_name, const char *help) {
    int width = printf("  --%s %s", name, value_name ? value_name : "");
    printf("%*s%s\n", MAX(HELP_COLUMN - width, 2), "", help);
}

static int print_help(void) {
    printf("Usage: retroprofd [OPTION]...\n\n"
           "Profiles every process on the machine, and keeps the history that retroprof\n"
           "reads. Each option from --store on is also a 'key = value' line of the config\n"
           "file, which SIGHUP has it read again.\n\n");
    print_option("help", NULL, "Show this help");
    print_option("version", NULL, "Show the version");
    print_option("config", "FILE", "Instead of " CONFIG_PATH);
    print_option("check-config", NULL, "Only check the settings, and what they would delete");
    for (const Setting *setting = settings; setting < settings + ELEMENTSOF(settings); setting++)
        print_option(setting->name, setting->value_name, setting->help);
    return 1;
}

typedef struct Flag {
    const Setting *setting;
    const char *value;
} Flag;

typedef ARRAY(Flag) FlagList;

static const Setting *setting_of_code(int code) {
    if (code == FLAG_EVENTS || code == FLAG_FREQUENCY)
        return find_setting(code == FLAG_EVENTS ? "events" : "frequency");
    return &settings[code];
}

static int parse_flags(int argc, char **argv, FlagList *flags, const char **config_path,
                       bool *check_only, Error *error) {
    struct option options[ELEMENTSOF(settings) + 6] = {
        {"config", required_argument, NULL, FLAG_CONFIG},
        {"check-config", no_argument, NULL, FLAG_CHECK_CONFIG},
        {"event", required_argument, NULL, FLAG_EVENTS},
        {"help", no_argument, NULL, FLAG_HELP},
        {"version", no_argument, NULL, FLAG_VERSION},
    };
    for (size_t i = 0; i < ELEMENTSOF(settings); i++)
        options[5 + i] =
            (struct option){settings[i].name, settings[i].value_name != NULL, NULL, (int)i};

    optind = 0;
    for (int code; (code = getopt_long(argc, argv, ":e:F:hV", options, NULL)) >= 0;) {
        if (code == FLAG_HELP)
            return print_help();
        if (code == FLAG_VERSION)
            return printf("retroprofd %s\n", RETROPROF_VERSION) != 0;
        if (code == ':')
            return error_set(error, -EINVAL, "'%s' needs a value", argv[optind - 1]);
        if (code == '?' && isgraph(optopt) && !startswith(argv[optind - 1], "--"))
            return error_set(error, -EINVAL, "unknown option '-%c'; see 'retroprofd --help'",
                             optopt);
        if (code == '?')
            return error_set(error, -EINVAL, "unknown option '%s'; see 'retroprofd --help'",
                             argv[optind - 1]);
        if (code == FLAG_CONFIG)
            *config_path = optarg;
        else if (code == FLAG_CHECK_CONFIG)
            *check_only = true;
        else if (ARRAY_PUSH(flags, (Flag){setting_of_code(code), optarg ? optarg : "yes"}) < 0)
            return error_out_of_memory(error);
    }
    if (optind < argc)
        return error_set(error, -EINVAL, "unexpected argument '%s'; see 'retroprofd --help'",
                         argv[optind]);
    return 0;
}

static int apply_flags(Config *config, const FlagList *flags, Error *error) {
    /* Flags replace the file's lists rather than add to them. */
    ARRAY_FOREACH(flag, flags) {
        if (flag->setting->apply == add_cgroup)
            string_list_clear(&config->cgroups);
        if (flag->setting->apply == add_debug_folder)
            string_list_clear(&config->debug_folders);
        if (flag->setting->apply == add_app_rule)
            app_policy_clear(&config->recorder.apps);
    }
    ARRAY_FOREACH(flag, flags) {
        int r = apply_setting(config, flag->setting, flag->value, error);
        if (r < 0)
            return error_set(error, r, "--%s: %s", flag->setting->name, error->message);
    }
    return 0;
}

int config_load(int argc, char **argv, Config *ret, Error *error) {
    CLEANUP(array_clear) FlagList flags = {0};
    const char *path = NULL;
    Config config = {.recorder = {.frequency = DEFAULT_FREQUENCY, .events = EVENTS_DEFAULT}};
    int r = parse_flags(argc, argv, &flags, &path, &config.check_only, error);
    if (r != 0)
        return r;

    r = set_store(&config, STORE_DEFAULT_PATH, error);
    if (r >= 0)
        r = read_config_file(&config, path, error);
    if (r >= 0)
        r = apply_flags(&config, &flags, error);
    if (r < 0)
        config_clear(&config);
    else
        *ret = config;
    return r;
}

bool config_needs_restart(const Config *running, const Config *wanted) {
    size_t size = running->start_settings.bytes.count;
    return size != wanted->start_settings.bytes.count ||
           (size > 0 && memcmp(running->start_settings.bytes.items,
                               wanted->start_settings.bytes.items, size) != 0);
}

void config_clear(Config *config) {
    buffer_clear(&config->start_settings);
    free(TAKE_PTR(config->store));
    app_policy_clear(&config->recorder.apps);
    string_list_clear(&config->cgroups);
    string_list_clear(&config->debug_folders);
}
