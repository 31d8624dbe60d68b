#include "formats/export.h"

#include "base/log.h"
#include "cli/common/output.h"
#include "cli/common/report.h"
#include "cli/verbs.h"
#include "formats/jfr/writer.h"

typedef struct FormatChoice {
    ExportFormat format;
    bool known;
} FormatChoice;

static int option_format(const Option *option, const char *value, Error *error) {
    FormatChoice *choice = option->target;
    choice->known = true;
    return export_format_parse(value, &choice->format, error);
}

static FormatChoice format_of_path(const char *path) {
    static const struct {
        const char *extension;
        ExportFormat format;
    } extensions[] = {
        {".folded", EXPORT_FOLDED},
        {".jsonl", EXPORT_JSONL},
        {".pprof", EXPORT_PPROF},
        {".pb.gz", EXPORT_PPROF},
        {".speedscope.json", EXPORT_SPEEDSCOPE},
        {".jfr", EXPORT_JFR},
        {".otlp", EXPORT_OTLP},
        {".pftrace", EXPORT_PERFETTO},
        {".perfetto-trace", EXPORT_PERFETTO},
    };
    for (size_t i = 0; path && i < ELEMENTSOF(extensions); i++)
        if (path_has_extension(path, extensions[i].extension))
            return (FormatChoice){extensions[i].format, true};
    return (FormatChoice){0};
}

static int run_export(Reading *reading, ExportFormat format, const char *path) {
    /* Progress would be drawn into the lines. */
    if (output_is_stdout(path) && isatty(STDOUT_FILENO))
        reading->query.hooks.progress = NULL;
    reading->keeps_events_apart = export_keeps_samples(format);
    CLEANUP(output_close) Output output = {0};
    CLEANUP(profile_clear) Profile profile = {0};
    Error error;
    if (format == EXPORT_JFR && reading_default_events(reading, JFR_EVENTS, &error) < 0)
        return exit_failure(&error);
    if (output_open(&output, path, &error) < 0 ||
        export_write(&reading->query, format, output.file, &profile, &error) < 0)
        return reading_failure(reading, &error);
    json_auto_t *summary = report_summary(reading, &profile.coverage, profile.pruned_value);
    int status = report_warn(reading, &profile.coverage, summary);
    if (status != EXIT_SUCCESS)
        return status;
    if (format == EXPORT_PERFETTO && profile.coverage.samples == 0)
        log_info("a Perfetto trace shows only the events cpu, run, off-cpu and wakeup");
    if (output_commit(&output, &error) < 0)
        return exit_failure(&error);
    if (!output_is_stdout(path))
        report_log_written(path, &profile.coverage);
    return EXIT_SUCCESS;
}

int verb_export(int argc, char **argv) {
    FormatChoice choice = {0};
    const char *path = NULL;
    const Option options[] = {
        {"format", 'f', "FORMAT", EXPORT_FORMAT_NAMES, option_format, &choice},
        {"output", 'o', "FILE", "Write here instead of to standard output", option_string, &path},
        {0},
    };
    const Usage usage = {
        .synopsis = "--format FORMAT [-o FILE] [OPTION]...",
        .description =
            "Writes the selection for other tools: folded stacks, every sample as a line\n"
            "of JSON, Google's pprof, speedscope's format, a trace of when each thread\n"
            "ran and waited, for Perfetto, JFR, for Java's tools, or OpenTelemetry's\n"
            "profiles.",
        .examples = "retroprof export --format folded --since 1h | grep malloc\n"
                    "retroprof export --format pprof --unit shop -o shop.pprof\n"
                    "retroprof export --format jsonl --around 03:12 | jq .thread",
        .options = options,
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status = reading_start(&reading, &usage, READING_SELECTION | READING_ESTIMATES, argc, argv);
    if (status != EXIT_SUCCESS)
        return status;
    if (!choice.known && !(choice = format_of_path(path)).known)
        return usage_error(argv[0], "export needs --format, one of " EXPORT_FORMAT_NAMES);
    bool is_binary = choice.format == EXPORT_PPROF || choice.format >= EXPORT_PERFETTO;
    if (is_binary && output_is_stdout(path) && isatty(STDOUT_FILENO))
        return usage_error(argv[0], "the format '%s' is binary; name a file with -o",
                           export_format_name(choice.format));
    return run_export(&reading, choice.format, path);
}
