/* retroprof: finds the verb and runs it. */
#include <locale.h>
#include <stdio.h>

#include "base/log.h"
#include "base/suggest.h"
#include "cli/common/options.h"
#include "cli/verbs.h"

typedef struct Verb {
    const char *name; /* NULL for a heading in the help */
    int (*run)(int argc, char **argv);
    const char *summary;
} Verb;

static const Verb verbs[] = {
    {NULL, NULL, "Record"},
    {"record", verb_record, "Profile a command, a process or the machine into a file"},
    {"heap", verb_heap, "Count a JVM's objects, and find what holds them"},
    {"check", verb_check, "Say whether this host can be profiled"},

    {NULL, NULL, "Report"},
    {"explain", verb_explain, "What changed, when, and which program and function account for it"},
    {"top", verb_top, "The heaviest functions, or apps, threads and other groups"},
    {"flame", verb_flame, "Write a flame graph"},
    {"timeline", verb_timeline, "Use over time"},
    {"diff", verb_diff, "What grew and shrank"},
    {"tree", verb_tree, "The call tree, either way"},
    {"calls", verb_calls, "One function's callers and callees"},
    {"source", verb_source, "One function's source, with the time of each line"},
    {"waits", verb_waits, "The longest single waits"},
    {"ps", verb_ps, "The processes of a window"},
    {"serve", verb_serve, "All of these in a browser"},

    {NULL, NULL, "Move data"},
    {"snapshot", verb_snapshot, "Save a selection as one file that opens anywhere"},
    {"export", verb_export, "Write folded stacks, jsonl, pprof, JFR, OTLP and more"},
    {"import", verb_import, "Add another profiler's file, or jsonl, to a store"},
    {"push", verb_push, "Send the store to Pyroscope or an OpenTelemetry Collector"},

    {NULL, NULL, "Look after a store"},
    {"status", verb_status, "Coverage, size and quality"},
    {"verify", verb_verify, "Check every byte"},
    {"events", verb_events, "The events on offer, and why any is off"},
};

static int print_help(void) {
    printf("Usage: retroprof VERB [OPTION]...\n\n"
           "Shows what any process was doing at any past moment, from the history that\n"
           "retroprofd keeps, or profiles one command.\n");
    for (const Verb *verb = verbs; verb < verbs + ELEMENTSOF(verbs); verb++)
        if (verb->name)
            printf("  %-10s%s\n", verb->name, verb->summary);
        else
            printf("\n%s:\n", verb->summary);
    printf("\nExamples:\n"
           "  retroprof explain --around 03:12\n"
           "  retroprof top --since 10min\n"
           "  retroprof flame --since 03:10 --until 03:15 --unit shop -o incident.html\n"
           "  retroprof diff --since 1h --base-offset 1d --app orders.jar\n"
           "  sudo retroprof record -o make.html -- make\n\n"
           "'retroprof VERB --help' lists a verb's options; --version prints the version.\n");
    return EXIT_SUCCESS;
}

/* The verb that does what other profilers do under this word, or the word itself. */
static const char *own_word(const char *word) {
    static const char *const synonyms[][2] = {
        {"report", "top"},     {"show", "top"},     {"annotate", "source"}, {"script", "export"},
        {"convert", "export"}, {"list", "events"},  {"run", "record"},      {"profile", "record"},
        {"start", "record"},   {"compare", "diff"}, {"web", "serve"},       {"ui", "serve"},
        {"view", "serve"},     {"open", "serve"},   {"info", "status"},     {"callers", "calls"},
    };
    for (size_t i = 0; i < ELEMENTSOF(synonyms); i++)
        if (streq(word, synonyms[i][0]))
            return synonyms[i][1];
    return word;
}

static int run_verb(int argc, char **argv) {
    Suggestion suggestion = {.typed = own_word(argv[0])};
    for (const Verb *verb = verbs; verb < verbs + ELEMENTSOF(verbs); verb++) {
        if (!verb->name)
            continue;
        if (streq(verb->name, argv[0]))
            return verb->run(argc, argv);
        suggestion_consider(&suggestion, verb->name);
    }
    if (argv[0][0] == '-')
        return usage_error(NULL, "expected a verb before '%.200s'", argv[0]);
    if (suggestion.best)
        return usage_error(NULL, "unknown verb '%.200s'; did you mean '%s'?", argv[0],
                           suggestion.best);
    return usage_error(NULL, "unknown verb '%.200s'", argv[0]);
}

static int run(int argc, char **argv) {
    if (argc < 2)
        return usage_error(NULL, "a verb is needed, such as top, flame or record");
    if (streq(argv[1], "--version") || streq(argv[1], "-V")) {
        printf("retroprof %s\n", RETROPROF_VERSION);
        return EXIT_SUCCESS;
    }
    if (streq(argv[1], "help") && argc > 2)
        return run_verb(2, (char *[]){argv[2], "--help", NULL});
    if (streq(argv[1], "help") || streq(argv[1], "--help") || streq(argv[1], "-h"))
        return print_help();
    return run_verb(argc - 1, argv + 1);
}

int main(int argc, char **argv) {
    /* Only for the width of characters: numbers and messages are the same everywhere. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    int status = run(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
        log_error_errno(negative_errno(), "cannot write to standard output: %m");
        return EXIT_FAILURE;
    }
    return status;
}
