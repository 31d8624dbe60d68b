#include "daemon/host/monitor.h"

#include "base/units.h"
#include "daemon/host/census.h"
#include "daemon/host/host_counters.h"
#include "daemon/host/jvm_counters.h"
#include "daemon/host/lives.h"

#define ROUND_INTERVAL (5 * NSEC_PER_SEC)
/* Rounds ride on the recorder's turns, which can be a second apart. */
#define ROUND_SLACK (NSEC_PER_SEC / 2)
/* Readers take a running process for alive a little longer than this after its last life. */
#define LIFE_INTERVAL (10 * NSEC_PER_MINUTE)
#define BUSY_LIFE_INTERVAL NSEC_PER_MINUTE
#define LARGE_PROCESS_SIZE (64 * MIB)
enum {
    MAX_LARGE_PROCESSES = 100,
    CENSUS_SCANS_AT_ONCE = 16
};

typedef struct LargeProcess {
    Process *process;
    uint64_t resident;
} LargeProcess;

typedef ARRAY(LargeProcess) LargeProcesses;

struct Monitor {
    MonitorConfig config;
    Census census; /* those yet to be scanned */
    Lives lives;
    HostCounters host;
    CgroupCounters cgroups;
    JvmCounters *jvms;
    nsec_t round_time;
    bool has_stopped;
};

static Subject subject_of(Monitor *monitor, Process *process) {
    Subject subject = {monitor->config.writer, clock_now(CLOCK_REALTIME)};
    if (process) {
        subject.cgroup = cgroup_table_get(monitor->config.cgroups, process->cgroup_key);
        subject.process = &process->info;
    }
    return subject;
}

static void fit_lives(Monitor *monitor) {
    StoreLimits limits = store_writer_limits(monitor->config.writer);
    lives_fit(&monitor->lives, limits.max_size, limits.max_age);
}

int monitor_new(const MonitorConfig *config, Monitor **ret) {
    CLEANUP(freep) Monitor *monitor = malloc(sizeof(*monitor));
    if (!monitor)
        return -ENOMEM;
    *monitor = (Monitor){.config = *config, .cgroups = CGROUP_COUNTERS_INIT};
    int r = jvm_counters_new(config->jobs, config->cgroups, config->writer, &monitor->jvms);
    if (r < 0)
        return r;
    lives_init(&monitor->lives, config->writer);
    fit_lives(monitor);
    monitor->round_time = monitor->cgroups.read_at = clock_now(CLOCK_MONOTONIC);
    census_take(config->scope, &monitor->cgroups, &monitor->census);

    Subject host = subject_of(monitor, NULL);
    host_counters_read(&monitor->host, &host);
    host.time -= clock_now(CLOCK_BOOTTIME);
    if (store_writer_follows_reboot(config->writer))
        reading_store_mark(&host, "boot");
    *ret = TAKE_PTR(monitor);
    return 0;
}

void monitor_free(Monitor *monitor) {
    if (!monitor)
        return;
    array_clear(&monitor->census);
    lives_clear(&monitor->lives);
    cgroup_counters_clear(&monitor->cgroups);
    jvm_counters_free(monitor->jvms);
    free(monitor);
}

void monitor_note_sample(Monitor *monitor, Process *process, nsec_t time) {
    process->watch.sampled_at = time;
    jvm_counters_notice(monitor->jvms, process);
}

void monitor_note_exit(Monitor *monitor, Process *process, const struct exit_record *record,
                       nsec_t time) {
    /* Two last threads can both tell of the exit. */
    if (process->watch.life_ended || record->process.task.is_kernel_thread)
        return;
    process->watch.life_ended = true;
    Subject subject = subject_of(monitor, process);
    subject.time = time;
    lives_store_end(&monitor->lives, process, subject.cgroup, time, record);
    if (record->was_oom_victim)
        reading_store_mark(&subject, "oom-kill");
    if (record->was_oom_victim && record->peak_pages > 0)
        reading_store_bytes(&subject, PROCESS_MEMORY_RESIDENT,
                            record->peak_pages * (uint64_t)sysconf(_SC_PAGESIZE));
}

/* A few at a time, so that the files of short-lived processes are not queued behind thousands. */
static void continue_census(Monitor *monitor) {
    for (int i = 0; i < CENSUS_SCANS_AT_ONCE && monitor->census.count > 0; i++) {
        CensusEntry entry = monitor->census.items[--monitor->census.count];
        Process *process = process_table_admit(monitor->config.processes, entry.pid);
        if (process)
            process->cgroup_key =
                cgroup_table_learn(monitor->config.cgroups, entry.cgroup_id, entry.pid, entry.pid);
    }
    if (monitor->census.count == 0)
        array_clear(&monitor->census);
}

static bool life_is_due(const Process *process, nsec_t now) {
    nsec_t interval = process->watch.sampled_at > process->watch.life_stored_at ? BUSY_LIFE_INTERVAL
                                                                                : LIFE_INTERVAL;
    return !process->watch.life_stored_at || now - process->watch.life_stored_at >= interval;
}

/* Memory grows only while a process runs, so the idle and small are left alone between lives. */
static void visit_process(Monitor *monitor, Process *process, nsec_t now, bool last,
                          LargeProcesses *large) {
    if (process->end_time || process->is_kernel_thread)
        return;
    jvm_counters_notice(monitor->jvms, process);
    bool due = last || life_is_due(process, now);
    if (!due && !process->watch.is_large && process->watch.sampled_at < monitor->round_time)
        return;

    ProcfsMemory memory = {0};
    CgroupInfo *cgroup = subject_of(monitor, process).cgroup;
    if (procfs_read_memory(process->info.pid, &memory) == -ESRCH) {
        /* Its exit may be in the ring yet; that then supersedes this. */
        if (process->watch.life_stored_at && process->watch.was_gone)
            lives_store_end(&monitor->lives, process, cgroup, clock_now(CLOCK_REALTIME), NULL);
        if (process->watch.was_gone)
            process_table_end(monitor->config.processes, process, now);
        process->watch.was_gone = true;
        process->watch.is_large = true; /* so that the next round looks again */
        return;
    }
    if (due && process->info.start_time)
        lives_store_running(&monitor->lives, process, cgroup, memory.peak);
    process->watch.is_large = memory.resident >= LARGE_PROCESS_SIZE;
    if (process->watch.is_large)
        (void)ARRAY_PUSH(large, (LargeProcess){process, memory.resident});
}

static int compare_largest_first(const void *a, const void *b) {
    return COMPARE(((const LargeProcess *)b)->resident, ((const LargeProcess *)a)->resident);
}

static void visit_processes(Monitor *monitor, nsec_t now, bool last) {
    CLEANUP(array_clear) LargeProcesses large = {0};
    Process *process;
    for (size_t i = 0; (process = process_table_at(monitor->config.processes, i)); i++)
        visit_process(monitor, process, now, last, &large);

    ARRAY_SORT(&large, compare_largest_first);
    for (size_t i = 0; i < large.count; i++) {
        Subject subject = subject_of(monitor, large.items[i].process);
        if (i < MAX_LARGE_PROCESSES)
            reading_store_bytes(&subject, PROCESS_MEMORY_RESIDENT, large.items[i].resident);
        else
            large.items[i].process->watch.is_large = false;
    }
}

static void take_round(Monitor *monitor, nsec_t now, bool last) {
    Subject host = subject_of(monitor, NULL);
    host_counters_read(&monitor->host, &host);
    /* A command's cgroup holds others too. */
    if (monitor->config.scope->root_pid == 0)
        cgroup_counters_read(&monitor->cgroups, monitor->config.cgroups, &host);
    visit_processes(monitor, now, last);
    lives_store_summaries(&monitor->lives);
    fit_lives(monitor);
    monitor->round_time = now;
}

void monitor_advance(Monitor *monitor) {
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    bool round_is_due =
        !monitor->has_stopped && now - monitor->round_time >= ROUND_INTERVAL - ROUND_SLACK;
    if (round_is_due)
        take_round(monitor, now, false);
    jvm_counters_read(monitor->jvms, round_is_due);
    if (monitor->census.count > 0 && job_pool_keeps_up(monitor->config.jobs))
        continue_census(monitor);
}

void monitor_stop(Monitor *monitor) {
    monitor->has_stopped = true;
    take_round(monitor, clock_now(CLOCK_MONOTONIC), true);
    jvm_counters_read(monitor->jvms, true);
}
