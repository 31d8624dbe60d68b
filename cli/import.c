#include "base/log.h"
#include "cli/common/foreign_files.h"
#include "cli/common/options.h"
#include "cli/verbs.h"
#include "report/numbers.h"

/* `path` is NULL for standard input. */
static int run_import(const char *path, const char *store) {
    CLEANUP(store_writer_freep) StoreWriter *writer = NULL;
    Error error;
    if (store_writer_open_import(store, &writer, &error) < 0)
        return exit_failure(&error);
    uint64_t samples = 0;
    if (foreign_file_read(path, writer, &samples, &error) < 0) {
        log_error("%s: %s; nothing was imported", path ?: "standard input", error.message);
        return EXIT_FAILURE;
    }
    if (store_writer_finish(writer, &error) < 0)
        return exit_failure(&error);
    log_info("imported %s sample%s into %s", format_count(samples).text, samples == 1 ? "" : "s",
             store);
    return EXIT_SUCCESS;
}

int verb_import(int argc, char **argv) {
    const char *store = NULL;
    const Option options[] = {
        {"store", 0, "DIR", "The store to add to, which is made if need be", option_string, &store},
        {0},
    };
    const Usage usage = {
        .synopsis = "--store DIR FILE",
        .description =
            "Adds the samples of folded stacks, pprof, perf.data, the text of 'perf script',\n"
            "JFR, HPROF or the jsonl that 'export' writes, plain or gzipped. A FILE of - is\n"
            "standard input. If any part is wrong, nothing is added. To only look at such\n"
            "a file, give it to any report as --store.",
        .examples = "retroprof import --store /tmp/case samples.jsonl\n"
                    "perf script | retroprof import --store /tmp/case -",
        .options = options,
        .operand = "FILE",
    };
    const char *path = options_parse(&usage, argc, argv)[0];
    if (!store)
        return usage_error(argv[0], "import needs --store DIR");
    if (streq(path, "-"))
        return run_import(NULL, store);
    /* So that a misspelt name makes no folder. */
    if (access(path, R_OK) < 0) {
        log_error_errno(negative_errno(), "cannot read %s: %m", path);
        return EXIT_FAILURE;
    }
    return run_import(path, store);
}
