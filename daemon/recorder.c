#include "daemon/recorder.h"

#include <malloc.h>
#include <pwd.h>
#include <strings.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/log.h"
#include "base/privileges.h"
#include "base/units.h"
#include "daemon/cadence.h"
#include "daemon/intake.h"
#include "daemon/kernel/host_check.h"

#define DRAIN_INTERVAL NSEC_PER_SEC
/* The sources of waits and allocations have rounds of their own to make. */
#define POLLING_DRAIN_INTERVAL (250 * NSEC_PER_MSEC)
#define POLLING_EVENTS (EVENTS_OF_WAITS | EVENT_BIT(EVENT_ALLOC))
/* A flush waits this long for the samples that jobs are naming. */
#define MAX_FLUSH_DELAY (100 * NSEC_PER_MSEC)
/* A wall clock that drifts by less than this between flushes leaves no gap. */
#define MAX_CLOCK_DRIFT (250 * NSEC_PER_MSEC)
/* The work is little, and must be done while a short-lived process still exists. */
#define RECORDER_NICENESS (-10)
#define STOP_TIMEOUT (10 * NSEC_PER_SEC)
#define STOP_POLL_INTERVAL (4 * NSEC_PER_MSEC)

/* What a burst of samples took from the heap goes back to the system this often. */
#define FLUSHES_PER_HEAP_TRIM 15
#define INDEX_CACHE_SIZE (512 * MIB)
#define MAX_RESIDENT_FILE_MEMORY (32 * MIB)
#define MAX_WAITING_BYTES (12 * MIB)
#define ONE_SHOT_MAX_WAITING_BYTES (256 * MIB)

/* What a recorder keeps once its programs are loaded: to read other users' processes and kernel
 * addresses, and, where it is root, to write a store that another user owns and signal a command.
 */
#define RECORDER_CAPABILITIES                                                     \
    (CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON) | CAPABILITY(CAP_SYS_PTRACE) | \
     CAPABILITY(CAP_DAC_READ_SEARCH) | CAPABILITY(CAP_CHECKPOINT_RESTORE) |       \
     CAPABILITY(CAP_SYSLOG) | CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_KILL))

struct Recorder {
    RecorderConfig config;
    StoreWriter *writer;

    /* Each uses only those before it. */
    Opener *opener;
    Programs *programs;
    Binaries *binaries;
    KernelSymbols *kernel;
    CgroupTable *cgroups;
    JobPool *jobs;
    MappedFiles *files;
    CodePublisher *publisher;
    Runtimes *runtimes;
    ProcessTable *processes;
    OpenWaits *open_waits;
    Namer *namer;
    Pipeline *pipeline;
    Sources *sources;
    Cpus *cpus;
    Monitor *monitor;
    Intake *intake;

    sd_event *loop;
    Cadence cadence;
    nsec_t jobs_due_at; /* when the pool wants another look, or 0 */
    nsec_t drained_at, flushed_at, flushed_at_wall;
    unsigned flushes;
    bool store_fails;
};

int recorder_parse_frequency(const char *text, unsigned *ret, Error *error) {
    uint64_t frequency;
    if (parse_unsigned(text, FREQUENCY_MAX, &frequency) < 0 || frequency == 0)
        return error_set(error, -EINVAL, "'%s' is no frequency; give samples a second, 1 to %d",
                         text, FREQUENCY_MAX);
    *ret = frequency;
    return 0;
}

int recorder_parse_jvm_mode(const char *text, JvmMode *ret, Error *error) {
    if (strcasecmp(text, "auto") != 0 && strcasecmp(text, "perf-map") != 0)
        return error_set(error, -EINVAL,
                         "'%s' is no way to name Java frames; give auto or perf-map", text);
    *ret = strcasecmp(text, "auto") == 0 ? JVM_AUTO : JVM_PERF_MAP;
    return 0;
}

/* The service's cache folder, or else the effective user's: under sudo, $HOME may be another's. */
static char *index_cache_folder(void) {
    const char *service = getenv("CACHE_DIRECTORY");
    const struct passwd *user = isempty(service) ? getpwuid(geteuid()) : NULL;
    char *folder = NULL;
    if (!isempty(service)
            ? asprintf(&folder, "%s/index", service) < 0
            : !user || asprintf(&folder, "%s/.cache/retroprof/index", user->pw_dir) < 0)
        return NULL;
    if (file_make_folders(folder, 0700) < 0)
        free(TAKE_PTR(folder));
    return folder;
}

static void raise_file_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* No refusal: a folder may be made or mounted later. */
static void check_debug_folders(const char *const *folders) {
    for (size_t i = 0; folders && folders[i]; i++)
        if (access(folders[i], F_OK) < 0)
            log_warning_errno(negative_errno(), "cannot read the debug folder %s: %m", folders[i]);
}

static size_t max_waiting_bytes(const RecorderConfig *config) {
    return config->one_shot ? ONE_SHOT_MAX_WAITING_BYTES : MAX_WAITING_BYTES;
}

int recorder_new(const RecorderConfig *config, Recorder **ret, Error *error) {
    int r = host_check_all(config->allow_unsafe_kernel, error);
    if (r < 0)
        return r;
    CLEANUP(recorder_freep) Recorder *recorder = calloc(1, sizeof(*recorder));
    if (!recorder)
        return error_out_of_memory(error);
    recorder->config = *config;
    recorder->cadence = CADENCE_INIT;
    check_debug_folders(config->debug_folders);
    raise_file_limit();
    (void)setpriority(PRIO_PROCESS, 0, RECORDER_NICENESS);
    /* Jobs are short and their memory ends up with the event loop; more arenas would only hoard. */
    mallopt(M_ARENA_MAX, 1);

    r = opener_new(&recorder->opener);
    if (r < 0)
        return error_set(error, r, "cannot start the process that opens perf events: %m");
    ProgramsConfig programs = {config->scope, config->events, config->frequency,
                               max_waiting_bytes(config)};
    r = programs_load(&programs, &recorder->programs, error);
    if (r < 0)
        return r;
    /* `record` gives its file to the user who ran sudo. */
    r = privileges_keep_only(RECORDER_CAPABILITIES |
                             (config->one_shot ? CAPABILITY(CAP_CHOWN) : 0));
    if (r < 0)
        return error_set(error, r, "cannot give up privileges: %m");

    CLEANUP(freep) char *cache_folder = index_cache_folder();
    const char *const no_folders[] = {NULL};
    IndexerConfig indexer = {cache_folder, INDEX_CACHE_SIZE,
                             config->debug_folders ? config->debug_folders : no_folders};
    r = binaries_new(&indexer, &recorder->binaries, error);
    if (r < 0)
        return r;
    *ret = TAKE_PTR(recorder);
    return 0;
}

void recorder_free(Recorder *recorder) {
    if (!recorder)
        return;
    cadence_close(&recorder->cadence);
    intake_free(TAKE_PTR(recorder->intake));
    cpus_free(TAKE_PTR(recorder->cpus));
    opener_free(TAKE_PTR(recorder->opener));
    /* A job that hangs on a stalled mount still uses the rest. The process is about to exit. */
    if (recorder->jobs && !job_pool_is_idle(recorder->jobs))
        return;
    monitor_free(recorder->monitor);
    sources_free(recorder->sources);
    pipeline_free(recorder->pipeline);
    namer_free(recorder->namer);
    open_waits_free(recorder->open_waits);
    process_table_free(recorder->processes);
    runtimes_free(recorder->runtimes);
    code_publisher_free(recorder->publisher);
    mapped_files_free(recorder->files);
    job_pool_free(recorder->jobs);
    cgroup_table_free(recorder->cgroups);
    kernel_symbols_free(recorder->kernel);
    binaries_free(recorder->binaries);
    programs_free(recorder->programs);
    free(recorder);
}

/* Time that the monotonic clock did not see, a suspend or a step, becomes a gap. */
static int flush(Recorder *recorder, Error *error) {
    nsec_t now = clock_now(CLOCK_MONOTONIC), until = clock_now(CLOCK_REALTIME);
    nsec_t since = until - (now - recorder->flushed_at);
    if (llabs(since - recorder->flushed_at_wall) < MAX_CLOCK_DRIFT)
        since = MIN(recorder->flushed_at_wall, until);
    recorder->flushed_at = now;
    recorder->flushed_at_wall = until;
    intake_tally(recorder->intake);
    return store_writer_flush(recorder->writer, since, until, error);
}

static int keep_house(Recorder *recorder) {
    Error error;
    int r = flush(recorder, &error);
    if (r < 0 && !recorder->store_fails)
        log_error("%s", error.message);
    else if (r >= 0 && recorder->store_fails)
        log_info("the store takes samples again");
    recorder->store_fails = r < 0;

    process_table_sweep(recorder->processes);
    cgroup_table_sweep(recorder->cgroups);
    if (binaries_trim(recorder->binaries))
        namer_forget_frames(recorder->namer);
    if (procfs_own_file_memory() > MAX_RESIDENT_FILE_MEMORY)
        binaries_release_pages(recorder->binaries);
    if (++recorder->flushes % FLUSHES_PER_HEAP_TRIM == 0)
        malloc_trim(0);
    (void)kernel_symbols_refresh(recorder->kernel);

    r = intake_revive_cpus(recorder->intake, &error);
    if (r >= 0)
        r = intake_renew_cgroups(recorder->intake, recorder->config.scope, &error);
    return r < 0 ? log_error_errno(r, "%s", error.message) : 0;
}

/* One turn of all the work. Events come first, as process_scan() requires. */
static int turn(Recorder *recorder, int inputs) {
    recorder->drained_at = clock_now(CLOCK_MONOTONIC);
    SidebandOutcome sideband = intake_drain(recorder->intake);
    job_pool_complete(recorder->jobs);
    int r = inputs & INPUT_BIT(INPUT_INDEXER) ? binaries_receive(recorder->binaries) : 0;
    mapped_files_advance(recorder->files);
    pipeline_advance(recorder->pipeline, inputs != INPUT_BIT(INPUT_JOBS));
    sources_advance(recorder->sources);
    monitor_advance(recorder->monitor);
    recorder->jobs_due_at = job_pool_dispatch(recorder->jobs);
    if (r < 0)
        return log_error_errno(r, "the process that indexes files is gone");
    if (sideband == SIDEBAND_QUIET && !(inputs & INPUT_BIT(INPUT_SIDEBAND)))
        return 0;
    return cadence_rest_sideband(&recorder->cadence, sideband == SIDEBAND_NEWS);
}

static nsec_t flush_due_at(const Recorder *recorder) {
    return recorder->flushed_at + STORE_FLUSH_INTERVAL +
           (job_pool_is_idle(recorder->jobs) ? 0 : MAX_FLUSH_DELAY);
}

static nsec_t next_turn_at(const Recorder *recorder) {
    if (!cadence_rests_sideband(&recorder->cadence) && !cpus_sideband_is_empty(recorder->cpus))
        return 0;
    bool polls = recorder->config.events & POLLING_EVENTS;
    nsec_t next = recorder->drained_at + (polls ? POLLING_DRAIN_INTERVAL : DRAIN_INTERVAL);
    next = MIN(next, flush_due_at(recorder));
    return recorder->jobs_due_at ? MIN(next, recorder->jobs_due_at) : next;
}

/* Returns whether the caller's loop goes on. */
static int serve_caller(sd_event *loop) {
    int r;
    while ((r = sd_event_run(loop, 0)) > 0 && sd_event_get_state(loop) != SD_EVENT_FINISHED)
        continue;
    return r < 0 ? r : sd_event_get_state(loop) != SD_EVENT_FINISHED;
}

int recorder_run(Recorder *recorder) {
    int inputs = INPUT_BIT(INPUT_CALLER);
    while (inputs >= 0) {
        int r = inputs & INPUT_BIT(INPUT_CALLER) ? serve_caller(recorder->loop) : 1, code = 0;
        if (r == 0)
            return sd_event_get_exit_code(recorder->loop, &code) ?: code;
        if (r > 0)
            r = turn(recorder, inputs);
        if (r >= 0 && recorder->drained_at >= flush_due_at(recorder))
            r = keep_house(recorder);
        if (r >= 0)
            r = cadence_resume(&recorder->cadence);
        inputs = r < 0 ? r : cadence_wait(&recorder->cadence, next_turn_at(recorder));
    }
    return inputs;
}

static int open_cadence(Recorder *recorder) {
    const int fds[INPUT_COUNT] = {
        [INPUT_RING] = intake_ring_fd(recorder->intake),
        [INPUT_SIDEBAND] = cpus_sideband_fd(recorder->cpus),
        [INPUT_JOBS] = job_pool_fd(recorder->jobs),
        [INPUT_INDEXER] = binaries_fd(recorder->binaries),
        [INPUT_CALLER] = sd_event_get_fd(recorder->loop),
    };
    return cadence_open(&recorder->cadence, fds);
}

static nsec_t timer_period(const Recorder *recorder) {
    return NSEC_PER_SEC / recorder->config.frequency;
}

static int build_pipeline(Recorder *recorder) {
    int r = kernel_symbols_load("/proc/kallsyms", &recorder->kernel);
    if (r >= 0)
        r = cgroup_table_new(&recorder->cgroups);
    if (r >= 0)
        r = job_pool_new(&recorder->jobs);
    if (r >= 0)
        r = mapped_files_new(recorder->binaries, recorder->jobs, &recorder->files);
    if (r >= 0)
        r = code_publisher_new(recorder->programs, &recorder->publisher);
    if (r >= 0)
        r = runtimes_new(recorder->config.jvm_mode, recorder->programs, recorder->writer,
                         &recorder->runtimes);
    if (r >= 0)
        r = process_table_new(recorder->files, recorder->jobs, recorder->publisher,
                              &recorder->config.apps, &recorder->processes);

    if (r >= 0)
        r = open_waits_new(recorder->writer, &recorder->open_waits);
    EventSink events = {recorder->writer, recorder->open_waits, recorder->config.events};
    NamerConfig namer = {recorder->writer,  recorder->kernel,       recorder->binaries,
                         recorder->cgroups, timer_period(recorder), events};
    if (r >= 0)
        r = namer_new(&namer, &recorder->namer);

    PipelineConfig pipeline = {
        .namer = recorder->namer,
        .processes = recorder->processes,
        .publisher = recorder->publisher,
        .jobs = recorder->jobs,
        .runtimes = recorder->runtimes,
        .wait_for_exit = recorder->config.one_shot,
        .max_waiting_bytes = max_waiting_bytes(&recorder->config),
    };
    return r < 0 ? r : pipeline_new(&pipeline, &recorder->pipeline);
}

int recorder_start(Recorder *recorder, sd_event *loop, StoreWriter *writer, Error *error) {
    recorder->writer = writer;
    recorder->loop = loop;
    int r = build_pipeline(recorder);
    if (r < 0)
        return error_set(error, r, "cannot set up recording: %m");
    if (kernel_symbols_hidden(recorder->kernel))
        (void)store_writer_note(
            writer, "kernel.symbols",
            "addresses are hidden: kernel.kptr_restrict is 2, or CAP_SYSLOG is missing");

    recorder->flushed_at = clock_now(CLOCK_MONOTONIC);
    recorder->flushed_at_wall = clock_now(CLOCK_REALTIME);
    CpusConfig cpus = {recorder->opener, recorder->config.scope,
                       programs_program_fd(recorder->programs, "on_cpu_timer"),
                       programs_fault_program_fd(recorder->programs), timer_period(recorder)};
    /* The side band first: a process that BPF announces must miss none of its mappings. */
    r = cpus_open(&cpus, &recorder->cpus, error);
    if (r >= 0)
        r = programs_attach(recorder->programs, error);
    if (r < 0)
        return r;

    MonitorConfig monitor = {recorder->config.scope, recorder->processes, recorder->cgroups,
                             recorder->jobs, writer};
    r = monitor_new(&monitor, &recorder->monitor);
    SourceConfig sources = {
        recorder->programs, recorder->opener,     recorder->jobs,     recorder->processes,
        recorder->cgroups,  recorder->open_waits, recorder->pipeline, writer};
    if (r >= 0)
        r = sources_new(&sources, &recorder->sources);
    IntakeConfig intake = {recorder->programs,
                           recorder->cpus,
                           recorder->processes,
                           recorder->cgroups,
                           recorder->kernel,
                           recorder->sources,
                           writer,
                           recorder->monitor};
    if (r >= 0)
        r = intake_new(&intake, &recorder->intake);
    if (r >= 0)
        r = open_cadence(recorder);
    return r < 0 ? error_set(error, r, "cannot set up recording: %m") : 0;
}

int recorder_stop(Recorder *recorder, Error *error) {
    cadence_forget(&recorder->cadence, INPUT_CALLER);
    cpus_stop_sampling(recorder->cpus);
    sources_stop(recorder->sources);
    programs_detach(recorder->programs);
    pipeline_stop_waiting_for_exit(recorder->pipeline);

    nsec_t stopped_at = clock_now(CLOCK_MONOTONIC);
    intake_drain(recorder->intake);
    monitor_stop(recorder->monitor);
    int r = flush(recorder, error);
    int inputs = 0;
    while (inputs >= 0 && turn(recorder, inputs) >= 0 &&
           recorder->drained_at - stopped_at < STOP_TIMEOUT &&
           !(pipeline_is_empty(recorder->pipeline) && job_pool_is_idle(recorder->jobs)))
        inputs = cadence_resume(&recorder->cadence)
                     ?: cadence_wait(&recorder->cadence, recorder->drained_at + STOP_POLL_INTERVAL);
    size_t lost = pipeline_give_up(recorder->pipeline);
    if (lost > 0)
        (void)store_writer_tally(recorder->writer, "lost.process_stalled", lost);
    return r;
}
