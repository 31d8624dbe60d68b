/* Turns on a CPU. Each CPU is asked for those that it has summed, and the one that is under way. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "daemon/sources/source.h"

/* Well within the time for which an ended process stays known. */
#define COLLECTING_INTERVAL (200 * NSEC_PER_MSEC)

typedef struct RunSource {
    const SourceConfig *config;
    nsec_t collected_at;
} RunSource;

/* It fails for a CPU that is offline. */
static void collect(void *state) {
    RunSource *source = state;
    source->collected_at = clock_now(CLOCK_MONOTONIC);
    int program = programs_program_fd(source->config->programs, "send_turns");
    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
        LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
        (void)bpf_prog_test_run_opts(program, &run);
    }
}

static int init(void *state, const SourceConfig *config) {
    *(RunSource *)state = (RunSource){config};
    collect(state); /* which begins each CPU's first turn */
    return 0;
}

static void before_drain(void *state) {
    const RunSource *source = state;
    if (clock_now(CLOCK_MONOTONIC) - source->collected_at >= COLLECTING_INTERVAL)
        collect(state);
}

static int store_run(const EventSink *sink, const RawSample *raw, Sample sample) {
    const struct run_detail *run = &raw->detail->run;
    sample.duration = (nsec_t)(run->until - run->since);
    sample.time -= sample.duration;
    sample.has_fine_time = true;
    sample.count = run->switches;
    return event_sink_add(sink, EVENT_RUN, sample, NULL, 0);
}

const SourceOps run_source = {
    .events = EVENT_BIT(EVENT_RUN),
    .polls = true,
    .state_size = sizeof(RunSource),
    .init = init,
    .store = store_run,
    .before_drain = before_drain,
    .stop = collect,
};
