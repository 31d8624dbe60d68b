/* retroprof check: whether this host can be profiled, and what to do where it cannot. */
#include <sched.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/common/reading.h"
#include "cli/verbs.h"
#include "daemon/kernel/host_check.h"
#include "daemon/kernel/opener.h"
#include "daemon/kernel/programs.h"
#include "report/runtimes.h"
#include "runtimes/registry.h"
#include "store/listing.h"

static int check_programs(Error *finding) {
    CLEANUP(programs_freep) Programs *programs = NULL;
    ProgramsConfig config = {&(Scope){0}, EVENT_BIT(EVENT_CPU), .frequency = 1};
    int r = programs_load(&config, &programs, finding);
    return r < 0 ? r : error_set(finding, 0, "the kernel accepts them");
}

/* The event stays disabled, so nothing is sampled. */
static int check_timer(Error *finding) {
    CLEANUP(opener_freep) Opener *opener = NULL;
    PerfEventRequest request = {
        .kind = PERF_EVENT_TIMER, .cpu = sched_getcpu(), .fd = -1, .period = NSEC_PER_SEC};
    int r = opener_new(&opener);
    CLEANUP(closep) int event = r < 0 ? r : opener_open(opener, &request);
    return event < 0 ? opener_explain(event, finding) : error_set(finding, 0, "cpu-clock opens");
}

static const HostCheck trials[] = {
    {"BPF programs", true, check_programs},
    {"perf events", true, check_timer},
    {0},
};

/* A subject and a finding may come from a store. */
static void print_finding(const char *verdict, const char *subject, const char *finding) {
    CLEANUP(buffer_clear) Buffer name = {0};
    text_append_printable(&name, subject);
    Terminal terminal = {0};
    terminal_detect(&terminal);
    int indent = printf("%-9s%-14s ", verdict, buffer_text(&name) ?: "");
    terminal_print_after_label(&terminal, NULL, MAX(indent, 0), finding);
}

/* Returns whether the essential ones passed. */
static bool print_checks(const HostCheck *checks) {
    bool passed = true;
    for (const HostCheck *check = checks; check->run; check++) {
        Error finding;
        const char *verdict = "ok";
        if (check->run(&finding) < 0) {
            verdict = check->essential ? "FAILED" : "warning";
            passed &= !check->essential;
        }
        print_finding(verdict, check->subject, finding.message);
    }
    return passed;
}

static bool is_note_on_runtime(const char *key) {
    FOREACH_RUNTIME(id) {
        const char *rest = startswith(key, runtime_ops[id]->name);
        if (rest && *rest == '.')
            return true;
    }
    return false;
}

static void print_runtimes(const char *store) {
    CLEANUP(reading_clear) Reading reading = {0};
    CLEANUP(coverage_clear) Coverage coverage = {0};
    Error error;
    if (request_set(&reading.request, "store", store, &error) < 0 ||
        reading_resolve(&reading, &error) < 0 ||
        query_coverage(&reading.query, &coverage, &error) < 0) {
        print_finding("warning", "runtimes", error.message);
        return;
    }
    terminal_hide_progress(&reading.terminal);
    json_auto_t *rows = runtimes_json(&coverage);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        CLEANUP(buffer_clear) Buffer text = {0};
        runtimes_append_row(json_array_get(rows, i), &text);
        print_finding("met", "runtime", buffer_text(&text) ?: "");
    }
    ARRAY_FOREACH(note, &coverage.notes)
        if (is_note_on_runtime(note->key))
            print_finding("warning", note->key, note->text);
}

int verb_check(int argc, char **argv) {
    const char *store = access(STORE_DEFAULT_PATH, R_OK) == 0 ? STORE_DEFAULT_PATH : NULL;
    const Option options[] = {
        {"store", 0, "PATH", "List the runtimes of this recording, not the service's",
         option_string, &store},
        {0},
    };
    const Usage usage = {
        .synopsis = "[--store PATH]",
        .description =
            "Says whether this host can be profiled by this user, and what to do where it\n"
            "cannot. It also lists the language runtimes that the service has met. It samples\n"
            "nothing. The exit status is 1 if a check failed.",
        .examples = "sudo retroprof check",
        .options = options,
    };
    options_parse(&usage, argc, argv);
    bool passed = print_checks(host_checks) && print_checks(trials);
    if (store)
        print_runtimes(store);
    printf("\nThis host %s be profiled.\n", passed ? "can" : "cannot yet");
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
