/* Puts a recorder together; recorder_run.c runs it. */
#include "daemon/recorder.h"

#include <malloc.h>
#include <pwd.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/log.h"
#include "base/privileges.h"
#include "base/units.h"
#include "daemon/kernel/host_check.h"
#include "daemon/recorder_parts.h"

/* The work is little, and must be done while a short-lived process still exists. */
#define RECORDER_NICENESS (-10)

#define INDEX_CACHE_SIZE (512 * MIB)
/* About a second of a parser's work, and about as much as a stop waits for. */
#define MAX_AWAITED_LINES (16 * MIB)
#define ONE_SHOT_MAX_AWAITED_LINES (128 * MIB)
#define MAX_WAIT (20 * NSEC_PER_SEC)
/* `record` often starts with no index at all, on a host so busy that indexing is slow. */
#define ONE_SHOT_MAX_WAIT NSEC_PER_MINUTE
#define MAX_WAITING_BYTES (12 * MIB)
#define ONE_SHOT_MAX_WAITING_BYTES (256 * MIB)

/* What a recorder keeps once its programs are loaded: to read other users' processes and kernel
 * addresses, and, where it is root, to write a store that another user owns and signal a command.
 */
#define RECORDER_CAPABILITIES                                                     \
    (CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON) | CAPABILITY(CAP_SYS_PTRACE) | \
     CAPABILITY(CAP_DAC_READ_SEARCH) | CAPABILITY(CAP_CHECKPOINT_RESTORE) |       \
     CAPABILITY(CAP_SYSLOG) | CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_KILL))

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

static void tune_allocator(void) {
    /* Jobs are short and their memory ends up with the event loop; more arenas would only hoard. */
    mallopt(M_ARENA_MAX, 1);
    /* Left to itself, glibc comes to keep large tables in the heap, where their growth leaves
     * holes. */
    mallopt(M_MMAP_THRESHOLD, 512 * KIB);
    mallopt(M_TRIM_THRESHOLD, 2 * MIB);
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
    recorder->max_wait = config->one_shot ? ONE_SHOT_MAX_WAIT : MAX_WAIT;
    recorder->cadence = CADENCE_INIT;
    recorder->memory = OWN_MEMORY_INIT;
    check_debug_folders(config->debug_folders);
    raise_file_limit();
    (void)setpriority(PRIO_PROCESS, 0, RECORDER_NICENESS);
    tune_allocator();

    r = opener_new(&recorder->opener);
    if (r < 0)
        return error_set(error, r, "cannot start the process that opens perf events: %m");
    ProgramsConfig programs = {config->scope, config->events, config->frequency,
                               max_waiting_bytes(config), config->lines == KEEP_NO_LINES};
    r = programs_load(&programs, &recorder->programs, error);
    if (r < 0)
        return r;
    recorder->bpf_sizes = bpf_sizes_read();
    /* `record` gives its file to the user who ran sudo. */
    r = privileges_keep_only(RECORDER_CAPABILITIES |
                             (config->one_shot ? CAPABILITY(CAP_CHOWN) : 0));
    if (r < 0)
        return error_set(error, r, "cannot give up privileges: %m");

    CLEANUP(freep) char *cache_folder = index_cache_folder();
    const char *const no_folders[] = {NULL};
    IndexerConfig indexer = {
        cache_folder, INDEX_CACHE_SIZE, config->debug_folders ? config->debug_folders : no_folders,
        .inspector = &runtime_inspector,
        .downloads_lines = config->one_shot && !isempty(getenv("DEBUGINFOD_URLS"))};
    r = binaries_new(&indexer, config->lines != KEEP_NO_LINES, &recorder->binaries, error);
    if (r < 0)
        return r;
    *ret = TAKE_PTR(recorder);
    return 0;
}

/* Keeps a recorder that cannot be freed reachable, so that a leak checker does not report it. */
static Recorder *volatile abandoned __attribute__((used));

void recorder_free(Recorder *recorder) {
    if (!recorder)
        return;
    cadence_close(&recorder->cadence);
    own_memory_close(&recorder->memory);
    intake_free(TAKE_PTR(recorder->intake));
    cpus_free(TAKE_PTR(recorder->cpus));
    /* A job that hangs on a stalled mount still uses the rest. The process is about to exit. */
    if (recorder->jobs && !job_pool_is_idle(recorder->jobs)) {
        abandoned = recorder;
        return;
    }
    opener_free(TAKE_PTR(recorder->opener));
    monitor_free(recorder->monitor);
    pipeline_free(recorder->pipeline);
    sources_free(recorder->sources);
    namer_free(recorder->namer);
    open_waits_free(recorder->open_waits);
    interpreters_free(recorder->interpreters);
    process_notes_clear(&recorder->notes);
    process_table_free(recorder->processes);
    runtimes_free(recorder->runtimes);
    code_publisher_free(recorder->publisher);
    mapped_files_free(recorder->files);
    job_pool_free(recorder->jobs);
    cgroup_table_free(recorder->cgroups);
    kernel_symbols_free(recorder->kernel);
    binaries_free(recorder->binaries);
    table_clear(&recorder->bpf_sizes);
    programs_free(recorder->programs);
    free(recorder);
}

static nsec_t timer_period(const Recorder *recorder) {
    return NSEC_PER_SEC / recorder->config.frequency;
}

static int open_cadence(Recorder *recorder) {
    const int fds[INPUT_COUNT] = {
        [INPUT_RING] = intake_ring_fd(recorder->intake),
        [INPUT_SIDEBAND] = cpus_sideband_fd(recorder->cpus),
        [INPUT_JOBS] = job_pool_fd(recorder->jobs),
        [INPUT_INDEXER] = binaries_fd(recorder->binaries),
        [INPUT_CALLER] = sd_event_get_fd(recorder->loop),
    };
    return cadence_open(&recorder->cadence, fds, timer_period(recorder));
}

static int load_kernel_symbols(Recorder *recorder) {
    int r = kernel_symbols_load("/proc/kallsyms", &recorder->kernel);
    if (r >= 0 && recorder->bpf_sizes.count > 0)
        kernel_symbols_size_programs(recorder->kernel, bpf_sizes_find, &recorder->bpf_sizes);
    table_clear(&recorder->bpf_sizes);
    return r;
}

static EventSink event_sink(const Recorder *recorder) {
    return (EventSink){recorder->writer, recorder->open_waits,
                       events_stored(recorder->config.events)};
}

static int build_pipeline(Recorder *recorder) {
    int r = load_kernel_symbols(recorder);
    if (r >= 0)
        r = cgroup_table_new(&recorder->cgroups);
    if (r >= 0)
        r = job_pool_new(&recorder->jobs);
    if (r >= 0)
        r = mapped_files_new(recorder->binaries, recorder->jobs, &recorder->files);
    if (r >= 0)
        r = code_publisher_new(recorder->programs, &recorder->publisher);
    recorder->notes.writer = recorder->writer;
    if (r >= 0)
        r = interpreters_new(recorder->publisher, &recorder->notes, &recorder->interpreters);
    if (r >= 0)
        r = runtimes_new(recorder->config.unused_runtimes, recorder->programs, &recorder->notes,
                         &recorder->runtimes);
    if (r >= 0)
        r = process_table_new(recorder->files, recorder->jobs, recorder->publisher,
                              &recorder->config.apps, &recorder->processes);

    if (r >= 0)
        r = open_waits_new(recorder->writer, &recorder->open_waits);
    NamerConfig namer = {recorder->writer,       recorder->kernel,       recorder->binaries,
                         recorder->cgroups,      timer_period(recorder), event_sink(recorder),
                         recorder->interpreters, recorder->config.lines};
    if (r >= 0)
        r = namer_new(&namer, &recorder->namer);

    PipelineConfig pipeline = {
        .namer = recorder->namer,
        .binaries = recorder->binaries,
        .processes = recorder->processes,
        .publisher = recorder->publisher,
        .jobs = recorder->jobs,
        .runtimes = recorder->runtimes,
        .interpreters = recorder->interpreters,
        .wait_for_exit = recorder->config.one_shot,
        .max_wait = recorder->max_wait,
        .max_waiting_bytes = max_waiting_bytes(&recorder->config),
        .max_awaited_lines =
            recorder->config.one_shot ? ONE_SHOT_MAX_AWAITED_LINES : MAX_AWAITED_LINES,
        .after_reading = recorder_check_index_pages,
        .context = recorder,
    };
    return r < 0 ? r : pipeline_new(&pipeline, &recorder->pipeline);
}

/* So that a reader can tell an event that was quiet from one that was off. */
static int state_events(const Recorder *recorder) {
    CLEANUP(buffer_clear) Buffer names = {0};
    for (int event = 0; event < EVENT_COUNT; event++)
        if (events_stored(programs_events(recorder->programs)) & EVENT_BIT(event))
            buffer_printf(&names, "%s%s", names.bytes.count ? "," : "", event_type(event)->name);
    const char *text = buffer_text(&names);
    return text ? store_writer_state_events(recorder->writer, text) : -ENOMEM;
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
        r = programs_attach(recorder->programs, !recorder->config.one_shot, error);
    if (r < 0)
        return r;

    MonitorConfig monitor = {recorder->config.scope, recorder->processes, recorder->cgroups,
                             recorder->jobs, writer};
    r = state_events(recorder) ?: monitor_new(&monitor, &recorder->monitor);
    SourceConfig sources = {
        .programs = recorder->programs,
        .opener = recorder->opener,
        .jobs = recorder->jobs,
        .processes = recorder->processes,
        .cgroups = recorder->cgroups,
        .kernel = recorder->kernel,
        .pipeline = recorder->pipeline,
        .sink = event_sink(recorder),
        .calls = recorder->config.calls,
        .frequency = recorder->config.frequency,
    };
    if (r >= 0)
        r = sources_new(&sources, &recorder->sources);
    IntakeConfig intake = {recorder->programs,    recorder->cpus,   recorder->processes,
                           recorder->cgroups,     recorder->kernel, recorder->pipeline,
                           recorder->sources,     writer,           recorder->monitor,
                           recorder->interpreters};
    if (r >= 0)
        r = intake_new(&intake, &recorder->intake);
    if (r >= 0)
        r = open_cadence(recorder);
    return r < 0 ? error_set(error, r, "cannot set up recording: %m")
                 : recorder_start_memory_cap(recorder, error);
}

bool recorder_has_probed(Recorder *recorder, uint32_t pid, nsec_t held_since) {
    return recorder->drained_at > held_since && sources_have_probed(recorder->sources, pid);
}
