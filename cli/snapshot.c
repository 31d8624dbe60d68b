#include "query/snapshot.h"
#include "cli/common/output.h"
#include "cli/common/report.h"
#include "cli/verbs.h"

static int run_snapshot(Reading *reading, const char *path) {
    CLEANUP(output_close) Output output = {0};
    CLEANUP(store_writer_freep) StoreWriter *writer = NULL;
    CLEANUP(coverage_clear) Coverage coverage = {0};
    Error error;
    reading->keeps_events_apart = true;
    if (output_open(&output, path, &error) < 0 ||
        store_writer_open_snapshot(fileno(output.file), &writer, &error) < 0 ||
        query_snapshot(&reading->query, writer, &coverage, &error) < 0 ||
        store_writer_finish(writer, &error) < 0)
        return reading_failure(reading, &error);
    json_auto_t *summary = report_summary(reading, &coverage, 0);
    int status = report_warn(reading, &coverage, summary);
    if (status != EXIT_SUCCESS)
        return status;
    if (output_commit(&output, &error) < 0)
        return exit_failure(&error);
    report_log_written(output.path, &coverage);
    return EXIT_SUCCESS;
}

int verb_snapshot(int argc, char **argv) {
    const char *path = NULL;
    const Option options[] = {
        {"output", 'o', "FILE", "The file to write, or - for stdout", option_string, &path},
        {0},
    };
    const Usage usage = {
        .synopsis = "-o FILE [OPTION]...",
        .description =
            "Saves the selection, with its names, as one file that every verb reads with\n"
            "--store FILE on any machine. Without --event it keeps every event.",
        .examples = "retroprof snapshot --since 03:00 --until 03:30 -o incident.rprof\n"
                    "retroprof top --store incident.rprof",
        .options = options,
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status =
        reading_start(&reading, &usage, READING_SELECTION | READING_OWN_EVENTS, argc, argv);
    if (status != EXIT_SUCCESS)
        return status;
    if (!path || (output_is_stdout(path) && isatty(STDOUT_FILENO)))
        return usage_error(argv[0], "snapshot needs -o FILE");
    return run_snapshot(&reading, path);
}
