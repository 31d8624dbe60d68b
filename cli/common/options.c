#include "cli/common/options.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/suggest.h"
#include "base/units.h"

#define HELP_COLUMN 26
/* getopt_long() reports an option without a letter as its index plus this. */
#define FIRST_LONG_CODE 256

typedef ARRAY(Option) OptionArray;

int option_flag(const Option *option, const char *value, Error *error) {
    *(bool *)option->target = true;
    return 0;
}

int option_string(const Option *option, const char *value, Error *error) {
    if (isempty(value))
        return error_set(error, -EINVAL, "it must not be empty");
    *(const char **)option->target = value;
    return 0;
}

int option_list(const Option *option, const char *value, Error *error) {
    return ARRAY_PUSH((OptionList *)option->target, value) < 0 ? error_out_of_memory(error) : 0;
}

int option_folders(const Option *option, const char *value, Error *error) {
    CLEANUP(closep) int fd = open(value, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? error_set(error, -errno, "%m") : option_list(option, value, error);
}

int option_unsigned(const Option *option, const char *value, Error *error) {
    uint64_t number;
    if (parse_unsigned(value, UINT32_MAX, &number) < 0)
        return error_set(error, -EINVAL, "expected a whole number up to %u", UINT32_MAX);
    *(uint32_t *)option->target = (uint32_t)number;
    return 0;
}

int option_span(const Option *option, const char *value, Error *error) {
    nsec_t span;
    if (parse_span(value, &span) < 0 || span <= 0)
        return error_set(error, -EINVAL, "expected a span such as 250ms, 10s or 1h30min");
    *(nsec_t *)option->target = span;
    return 0;
}

int usage_error(const char *verb, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    log_error("%s", message);
    (void)fprintf(stderr, "See 'retroprof %s%s--help'.\n", verb ? verb : "", verb ? " " : "");
    return EXIT_USAGE;
}

int exit_failure(const Error *error) {
    log_error("%s", error->message);
    return EXIT_FAILURE;
}

int exit_out_of_memory(void) {
    return exit_failure(&(Error){"out of memory"});
}

static void print_option(const Option *option) {
    if (!option->help)
        return;
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s", option->name);
    if (option->value_name)
        width += printf(" %s", option->value_name);
    printf("%*s%s\n", MAX(HELP_COLUMN - width, 2), "", option->help);
}

static void print_help(const char *verb, const Usage *usage, const OptionArray *options) {
    printf("Usage: retroprof %s %s\n\n%s\n\nOptions:\n", verb, usage->synopsis, usage->description);
    ARRAY_FOREACH(option, options)
        print_option(option);
    if (usage->examples)
        printf("\nExamples:\n");
    for (const char *line = usage->examples; !isempty(line);) {
        size_t length = strcspn(line, "\n");
        printf("  %.*s\n", (int)length, line);
        line += length + (line[length] != '\0');
    }
}

static int add_options(OptionArray *all, const Option *options) {
    for (const Option *option = options; option && option->name; option++)
        if (ARRAY_PUSH(all, *option) < 0)
            return -ENOMEM;
    return 0;
}

static int option_code(const OptionArray *options, const Option *option) {
    return option->letter ? option->letter : FIRST_LONG_CODE + (int)(option - options->items);
}

static const Option *find_option(const OptionArray *options, int code) {
    ARRAY_FOREACH(option, options)
        if (option_code(options, option) == code)
            return option;
    return NULL;
}

static bool has_option(const OptionArray *options, const char *name) {
    ARRAY_FOREACH(option, options)
        if (streq(option->name, name))
            return true;
    return false;
}

/* The option that does what other tools do under this name, if the verb has it, or else the name.
 */
static const char *own_name(const OptionArray *options, const char *name) {
    static const char *const synonyms[][2] = {
        {"from", "since"},  {"start", "since"},    {"begin", "since"},  {"last", "since"},
        {"after", "since"}, {"to", "until"},       {"end", "until"},    {"before", "until"},
        {"at", "around"},   {"service", "unit"},   {"comm", "process"}, {"name", "app"},
        {"input", "store"}, {"file", "store"},     {"grep", "match"},   {"filter", "match"},
        {"group-by", "by"}, {"rate", "frequency"}, {"top", "limit"},    {"reverse", "callers"},
    };
    for (size_t i = 0; i < ELEMENTSOF(synonyms); i++)
        if (streq(name, synonyms[i][0]) && has_option(options, synonyms[i][1]))
            return synonyms[i][1];
    return name;
}

/* For what getopt_long() refused; `word` is the argument that it last took. */
static int refuse_option(const char *verb, const OptionArray *options, const char *word) {
    const Option *known = find_option(options, optopt);
    if (known)
        return usage_error(verb, "--%s %s", known->name,
                           known->value_name ? "needs a value" : "takes no value");
    if (optopt)
        return usage_error(verb, "unknown option '-%c'", optopt);

    char name[64]; /* without the value, which may hold a password */
    (void)snprintf(name, sizeof(name), "%.*s", (int)strcspn(word + 2, "="), word + 2);
    Suggestion suggestion = {.typed = own_name(options, name)};
    ARRAY_FOREACH(option, options)
        suggestion_consider(&suggestion, option->name);
    if (suggestion.best)
        return usage_error(verb, "unknown option '--%s'; did you mean --%s?", name,
                           suggestion.best);
    return usage_error(verb, "unknown option '--%s'", name);
}

/* Returns an exit status. */
static int apply_options(const OptionArray *options, bool takes_command, int argc, char **argv) {
    CLEANUP(freep) struct option *longs = calloc(options->count + 1, sizeof(*longs));
    CLEANUP(buffer_clear) Buffer letters = {0};
    buffer_append_text(&letters, takes_command ? "+" : "");
    for (size_t i = 0; longs && i < options->count; i++) {
        const Option *option = &options->items[i];
        longs[i] = (struct option){option->name, option->value_name != NULL, NULL,
                                   option_code(options, option)};
        if (option->letter)
            buffer_printf(&letters, "%c%s", option->letter, option->value_name ? ":" : "");
    }
    if (!longs || !buffer_text(&letters))
        return exit_out_of_memory();

    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, buffer_text(&letters), longs, NULL)) >= 0;) {
        const Option *option = find_option(options, code);
        if (!option)
            return refuse_option(argv[0], options, argv[optind - 1]);
        Error error;
        if (option->parse(option, optarg, &error) < 0)
            return usage_error(argv[0], "invalid --%s '%.200s': %s", option->name,
                               optarg ? optarg : "", error.message);
    }
    return EXIT_SUCCESS;
}

static int check_operands(const char *verb, const Usage *usage, const OptionArray *options,
                          char **operands) {
    if (usage->operand && !operands[0])
        return usage_error(verb, "%s needs a %s", verb, usage->operand);
    const char *extra = operands[usage->operand ? 1 : 0];
    if (!extra || usage->takes_command)
        return EXIT_SUCCESS;
    /* Other profilers take their file as an argument. */
    const char *advice = "";
    if (has_option(options, "store") && !usage->operand && access(extra, F_OK) == 0)
        advice = has_option(options, "base-store")
                     ? "; to compare files, write --store AFTER --base-store BEFORE"
                     : "; to read that file, put --store before it";
    return usage_error(verb, "unexpected argument '%.200s'%s", extra, advice);
}

char **options_parse(const Usage *usage, int argc, char **argv) {
    bool help = false;
    const Option common[] = {{"help", 'h', NULL, "Show this help", option_flag, &help}, {0}};
    CLEANUP(array_clear) OptionArray options = {0};
    int r = add_options(&options, usage->options);
    for (const Option *const *list = usage->shared_options; r >= 0 && list && *list; list++)
        r = add_options(&options, *list);
    if (r < 0 || add_options(&options, common) < 0)
        exit(exit_out_of_memory());

    int status = apply_options(&options, usage->takes_command, argc, argv);
    if (status == EXIT_SUCCESS && help)
        print_help(argv[0], usage, &options);
    else if (status == EXIT_SUCCESS)
        status = check_operands(argv[0], usage, &options, argv + optind);
    if (status != EXIT_SUCCESS || help) {
        array_clear(&options);
        exit(status);
    }
    return argv + optind;
}

int option_up_to(const Option *option, const char *value, uint32_t max, Error *error) {
    int r = option_unsigned(option, value, error);
    uint32_t number = *(uint32_t *)option->target;
    return r >= 0 && (number == 0 || number > max)
               ? error_set(error, -EINVAL, "expected 1 to %u", max)
               : r;
}
