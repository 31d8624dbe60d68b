/* retroprof check: whether this host can be profiled, and what to do where it cannot. */
#include <sched.h>
#include <stdio.h>

#include "base/clock.h"
#include "cli/common/options.h"
#include "cli/verbs.h"
#include "daemon/kernel/host_check.h"
#include "daemon/kernel/opener.h"
#include "daemon/kernel/programs.h"

static int check_programs(Error *finding) {
    CLEANUP(programs_freep) Programs *programs = NULL;
    ProgramsConfig config = {&(Scope){0}, EVENT_BIT(EVENT_CPU)};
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
        printf("%-9s%-15s%s\n", verdict, check->subject, finding.message);
    }
    return passed;
}

int verb_check(int argc, char **argv) {
    const Usage usage = {
        .synopsis = "",
        .description =
            "Says whether this host can be profiled by this user, and what to do where it\n"
            "cannot. It samples nothing. The exit status is 1 if a check failed.",
        .examples = "sudo retroprof check",
    };
    options_parse(&usage, argc, argv);
    bool passed = print_checks(host_checks) && print_checks(trials);
    printf("\nThis host %s be profiled.\n", passed ? "can" : "cannot yet");
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
