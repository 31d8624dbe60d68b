#include "daemon/sources/probes.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "arch/go_prologue.h"
#include "base/file.h"
#include "base/log.h"
#include "daemon/kernel/uprobe_link.h"

/* A young process is looked at often, so that it is probed before it gets to main(). */
#define YOUTH (10 * NSEC_PER_SEC)
#define LOOK_AT_ALL_INTERVAL (200 * NSEC_PER_MSEC)
/* A child that is about to exec maps its parent's files, and then its own elsewhere. */
#define MAX_STALE_TRIES 3
/* Whoever holds a process asks about it within this time of a new file. */
#define HOLD_SIGN (100 * NSEC_PER_MSEC)
#define REST (30 * NSEC_PER_SEC)

typedef struct Uprobe {
    uint64_t site, offset; /* in the file: as it was asked for, and as it is set */
    int program_fd, event_fd;
} Uprobe;

/* The uprobes of one file in one process. */
typedef struct FileProbe {
    Job job;
    Probes *probes;
    int pid;
    Mapping mapping; /* with a reference to its file */
    ARRAY(Uprobe) uprobes;
    bool is_busy, is_set, has_failed;
    nsec_t late_since; /* or 0; it is not late if its process turns out to be held */
    bool is_dropped;   /* so it is freed once its uprobes are out */
    int result;
    unsigned stale_tries;
} FileProbe;

typedef struct ProbedProcess {
    Process *process; /* its latest program */
    ARRAY(FileProbe *) files;
    ARRAY(MappedFile *) barren; /* references to those without sites, as a search can be long */
    nsec_t rests_until;         /* or 0 */
    bool was_settled;
    bool is_settled; /* every file that it maps has been looked at */
} ProbedProcess;

Probes probes_of_none(const SourceConfig *config, const ProbePlan *plan) {
    return (Probes){config, plan, TABLE_OF(uint32_t, ProbedProcess),
                    .started_at = clock_now(CLOCK_REALTIME)};
}

static void note(const Probes *probes, const char *text) {
    char key[32];
    (void)snprintf(key, sizeof(key), "event.%s", event_type(probes->plan->event)->name);
    (void)store_writer_note(probes->config->sink.writer, key, text);
}

static void report(const Probes *probes, int pid, const char *problem) {
    Error error;
    error_format(&error, -EINVAL, "in process %d: %s", pid, problem);
    log_warning("the event '%s' is off %s", event_type(probes->plan->event)->name, error.message);
    note(probes, error.message);
}

static void remove_uprobes(Job *job) {
    FileProbe *probe = (FileProbe *)job;
    for (size_t i = probe->uprobes.count; i-- > 0;)
        closep(&probe->uprobes.items[i].event_fd);
    probe->is_set = false;
}

/* A process that is ending has no mappings left. */
static bool maps_any_code(int pid) {
    CLEANUP(procfs_mappings_clear) ProcfsMappings mappings = {0};
    return procfs_read_mappings(pid, &mappings) >= 0;
}

/* The kernel reads these bytes too, and meanwhile no process of the host can fork. If the file's
 * mount has stalled, only this job should wait. */
static int read_sites(const FileProbe *probe, int file) {
    CLEANUP(closep) int fd = file_reopen_regular(file);
    uint8_t code[GO_PROLOGUE_MAX_SIZE];
    ARRAY_FOREACH(uprobe, &probe->uprobes) {
        ssize_t size = fd < 0 ? 0 : pread(fd, code, sizeof(code), (off_t)uprobe->site);
        if (size <= 0)
            return fd < 0 ? fd : -EIO;
        uprobe->offset =
            uprobe->site +
            (probe->probes->plan->counts_entries ? go_prologue_size(cursor_of(code, size)) : 0);
    }
    return MIN(fd, 0);
}

static int set_by_event(const FileProbe *probe, int file, Uprobe *uprobe) {
    PerfEventRequest request = {.kind = PERF_EVENT_UPROBE,
                                .cpu = -1,
                                .pid = probe->pid,
                                .fd = file,
                                .file_offset = uprobe->offset};
    int fd = uprobe->event_fd = opener_open(probe->probes->config->opener, &request);
    if (fd < 0)
        return fd;
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, uprobe->program_fd) < 0 ? negative_errno() : 1;
}

/* With all that follow and have the same program. Like set_by_event(), it returns how many. */
static int set_by_link(const FileProbe *probe, int file, Uprobe *first) {
    CLEANUP(array_clear) ARRAY(uint64_t) offsets = {0};
    const Uprobe *end = probe->uprobes.items + probe->uprobes.count;
    for (const Uprobe *next = first; next < end && next->program_fd == first->program_fd; next++)
        if (ARRAY_PUSH(&offsets, next->offset) < 0)
            return -ENOMEM;
    first->event_fd =
        uprobe_link_open(first->program_fd, file, probe->pid, offsets.items, offsets.count);
    return first->event_fd < 0 ? first->event_fd : (int)offsets.count;
}

/* Only on the very file that the offsets are from, through the descriptor that was checked. */
static void set_uprobes(Job *job) {
    FileProbe *probe = (FileProbe *)job;
    const Probes *probes = probe->probes;
    bool by_link = programs_use_uprobe_links(probes->config->programs, probes->plan->event);
    FileRoute route = {probe->pid, .start = probe->mapping.start, .end = probe->mapping.end};
    CLEANUP(closep) int file = mapped_file_locate_indexed(probe->mapping.file, route);
    int r = file < 0 ? file : read_sites(probe, file);
    for (size_t i = 0; r >= 0 && i < probe->uprobes.count; i += r)
        r = (by_link ? set_by_link : set_by_event)(probe, file, &probe->uprobes.items[i]);
    if (r < 0)
        remove_uprobes(job);
    probe->is_set = r >= 0;
    probe->result = r < 0 && !maps_any_code(probe->pid) ? -ESRCH : MIN(r, 0);
}

static void free_probe(FileProbe *probe) {
    mapped_file_unref(probe->mapping.file);
    array_clear(&probe->uprobes);
    free(probe);
}

static void report_failure(const FileProbe *probe) {
    Error error;
    if (probe->result == -ESTALE)
        error_format(&error, -ESTALE, "its %s has been unmapped or changed since it was read",
                     probe->mapping.file->module);
    else
        error_format(&error, probe->result, "the kernel refused a uprobe: %m");
    report(probe->probes, probe->pid, error.message);
}

static void steer(FileProbe *probe, bool is_wanted);

static void finish_job(Job *job) {
    FileProbe *probe = (FileProbe *)job;
    Probes *probes = probe->probes;
    probe->is_busy = false;
    probes->busy--;
    bool tries_again = probe->result == -ESTALE && ++probe->stale_tries < MAX_STALE_TRIES;
    probe->has_failed = probe->result < 0 && !tries_again;
    if (probe->has_failed && probe->result != -ESRCH && !probe->is_dropped)
        report_failure(probe);
    if (probe->is_dropped)
        steer(probe, false);
}

static void steer(FileProbe *probe, bool is_wanted) {
    if (probe->is_busy)
        return;
    if (probe->is_set != is_wanted && !probe->has_failed) {
        probe->is_busy = true;
        probe->probes->busy++;
        probe->job.run = is_wanted ? set_uprobes : remove_uprobes;
        job_pool_submit(probe->probes->config->jobs, &probe->job);
    } else if (probe->is_dropped) {
        free_probe(probe);
    }
}

static int traps_fd(const Probes *probes) {
    return programs_map_fd(probes->config->programs, "probe_traps");
}

/* Counts the files that were found before that time, and that nobody has waited for since. */
static void count_late_files(const Probes *probes, const ProbedProcess *probed, nsec_t before) {
    ARRAY_FOREACH(probe, &probed->files)
        if (probes->plan->late_tally && (*probe)->late_since && (*probe)->late_since < before) {
            (void)store_writer_tally(probes->config->sink.writer, probes->plan->late_tally, 1);
            (*probe)->late_since = 0;
        }
}

static void drop_files(Probes *probes, ProbedProcess *probed) {
    count_late_files(probes, probed, INT64_MAX);
    probes->probed -= probed->files.count > 0;
    if (probed->files.count > 0 && probes->plan->max_traps_per_second)
        (void)bpf_map_delete_elem(traps_fd(probes), &probed->process->info.pid);
    ARRAY_FOREACH(probe, &probed->files) {
        (*probe)->is_dropped = true;
        steer(*probe, false);
    }
    array_clear(&probed->files);
    ARRAY_FOREACH(file, &probed->barren)
        mapped_file_unref(*file);
    array_clear(&probed->barren);
}

static void drop_process(Probes *probes, size_t index) {
    ProbedProcess *probed = table_value(&probes->processes, index);
    drop_files(probes, probed);
    process_unref(probed->process);
    table_remove_at(&probes->processes, index);
}

void probes_stop(void *state) {
    Probes *probes = state;
    while (probes->processes.count > 0)
        drop_process(probes, 0);
}

void probes_clear(void *state) {
    Probes *probes = state;
    for (size_t i = 0; i < probes->processes.count; i++) {
        const ProbedProcess *probed = table_value(&probes->processes, i);
        ARRAY_FOREACH(probe, &probed->files)
            remove_uprobes(&(*probe)->job);
    }
    probes_stop(probes);
    table_clear(&probes->processes);
}

/* Returns NULL, or why the file cannot be probed. */
static const char *lay_out(const Probes *probes, const ProbeSites *sites, FileProbe *probe) {
    if (probes->probed > PROBED_MAX_PROCESSES)
        return "too many processes are probed already";
    ARRAY_FOREACH(site, sites) {
        Uprobe uprobe = {0, 0, programs_program_fd(probes->config->programs, site->program), -1};
        if (index_file_offset(mapped_file_index(probe->mapping.file), site->address, &uprobe.site) <
            0)
            return "a symbol lies outside the code of its file";
        if (ARRAY_PUSH(&probe->uprobes, uprobe) < 0)
            return PROBES_OUT_OF_MEMORY;
    }
    return NULL;
}

static void keep_or_set(const ProbedProcess *probed, FileProbe *probe, const Mapping *mapping) {
    if (!probe->is_busy) {
        probe->mapping.start = mapping->start;
        probe->mapping.end = mapping->end;
    }
    steer(probe, !probed->rests_until);
}

static void probe_file(Probes *probes, ProbedProcess *probed, const Mapping *mapping) {
    ARRAY_FOREACH(probe, &probed->files)
        if ((*probe)->mapping.file == mapping->file ||
            (mapping->file->binary && (*probe)->mapping.file->binary == mapping->file->binary)) {
            keep_or_set(probed, *probe, mapping);
            return;
        }
    ARRAY_FOREACH(file, &probed->barren)
        if (*file == mapping->file)
            return;
    CLEANUP(array_clear) ProbeSites sites = {0};
    const char *problem = probes->plan->find_sites(probes->config, mapping->file, &sites);
    if (!problem && sites.count == 0 && ARRAY_PUSH(&probed->barren, mapping->file) == 0)
        mapped_file_ref(mapping->file);
    FileProbe *probe = problem || sites.count > 0 ? malloc(sizeof(*probe)) : NULL;
    if (!probe || ARRAY_PUSH(&probed->files, probe) < 0) {
        free(probe);
        return;
    }
    probes->probed += probed->files.count == 1;
    *probe = (FileProbe){{.done = finish_job, .owner = process_job_owner(probed->process)},
                         probes,
                         (int)probed->process->info.pid,
                         *mapping};
    mapped_file_ref(mapping->file);
    if (probed->was_settled && sites.count > 0 && !sites.items[0].awaits_probe)
        probe->late_since = clock_now(CLOCK_MONOTONIC);
    problem = problem ?: lay_out(probes, &sites, probe);
    probe->has_failed = problem;
    if (problem)
        report(probes, probe->pid, problem);
    keep_or_set(probed, probe, mapping);
}

/* Returns whether there is nothing more to learn of the mapping. */
static bool look_at_mapping(Probes *probes, ProbedProcess *probed, const Mapping *mapping) {
    if (!mapping->file)
        return true;
    process_table_open_file(probes->config->processes, probed->process, mapping);
    const Binary *binary = mapping->file->binary;
    if (!mapped_file_is_settled(mapping->file) || (binary && binary_may_recover(binary)))
        return false;
    probe_file(probes, probed, mapping);
    return true;
}

static ProbedProcess *follow(Probes *probes, Process *process) {
    ssize_t index = table_find(&probes->processes, &process->info.pid);
    ProbedProcess *probed = index < 0 ? NULL : table_value(&probes->processes, index);
    if (probed && probed->process != process &&
        probed->process->start_ticks != process->start_ticks) {
        drop_process(probes, index);
        probed = NULL;
    }
    bool is_late =
        !probed && probes->plan->late_tally && process->info.start_time > probes->started_at;
    if (!probed && !(probed = table_ensure(&probes->processes, &process->info.pid)))
        return NULL;
    if (is_late)
        (void)store_writer_tally(probes->config->sink.writer, probes->plan->late_tally, 1);
    process_ref(process);
    process_unref(probed->process);
    probed->process = process;
    return probed;
}

static void look_at(Probes *probes, Process *process) {
    const ProbePlan *plan = probes->plan;
    const Mapping *only = plan->only_mapping ? plan->only_mapping(process->space) : NULL;
    bool is_target = !process->is_kernel_thread && process->info.pid != (uint32_t)getpid();
    ProbedProcess *probed =
        (only || !plan->only_mapping) && is_target ? follow(probes, process) : NULL;
    if (!probed || process->end_time)
        return;
    if (process->scan == SCAN_NEEDED && !only)
        process_table_scan(probes->config->processes, process);
    probed->is_settled = process->scan == SCAN_NOT_NEEDED;
    for (size_t i = 0; process->space && i < (only ? 1 : process->space->mappings.count); i++)
        probed->is_settled &=
            look_at_mapping(probes, probed, only ?: &process->space->mappings.items[i]);
    probed->was_settled |= probed->is_settled;
}

static void limit_traps(Probes *probes, ProbedProcess *probed, nsec_t now, nsec_t elapsed) {
    const ProbePlan *plan = probes->plan;
    uint32_t pid = probed->process->info.pid;
    uint64_t traps = 0, zero = 0;
    (void)bpf_map_lookup_elem(traps_fd(probes), &pid, &traps);
    (void)bpf_map_update_elem(traps_fd(probes), &pid, &zero, BPF_ANY);
    if (probed->rests_until && now >= probed->rests_until) {
        probed->rests_until = 0;
        note(probes, NULL);
    } else if (!probed->rests_until &&
               traps > (uint64_t)elapsed / (NSEC_PER_SEC / plan->max_traps_per_second)) {
        probed->rests_until = now + REST;
        report(probes, (int)pid, plan->why_paused);
        (void)store_writer_tally(probes->config->sink.writer, plan->pause_tally, 1);
    }
}

void probes_advance(void *state) {
    Probes *probes = state;
    nsec_t now = clock_now(CLOCK_MONOTONIC), elapsed = now - probes->looked_at_all;
    bool all = elapsed >= LOOK_AT_ALL_INTERVAL;
    probes->looked_at_all = all ? now : probes->looked_at_all;
    for (size_t i = probes->processes.count; i-- > 0;) {
        ProbedProcess *probed = table_value(&probes->processes, i);
        const Process *process = probed->process;
        count_late_files(probes, probed, now - HOLD_SIGN);
        bool is_over = process->end_time && (!process->was_replaced || probes->plan->only_mapping);
        /* An ended one is remembered for longer than the table lists it. Taking out its probes
         * holds up the setting of others, so that waits for a lull. */
        if (process->end_time && now - process->end_time > YOUTH)
            drop_process(probes, i);
        else if (is_over && (probes->busy == 0 || probes->plan->only_mapping ||
                             probes->probed > PROBED_MAX_PROCESSES / 2))
            drop_files(probes, probed);
        else if (all && probes->plan->max_traps_per_second && probed->files.count > 0)
            limit_traps(probes, probed, now, elapsed);
    }

    Process *process;
    for (size_t i = 0; (process = process_table_at(probes->config->processes, i)); i++)
        if (all || now - process->exec_time < YOUTH ||
            (!probes->plan->only_mapping && !table_get(&probes->processes, &process->info.pid)))
            look_at(probes, process);
}

bool probes_cover(void *state, uint32_t pid) {
    Probes *probes = state;
    ProbedProcess *probed = table_get(&probes->processes, &pid);
    for (size_t i = 0; probed && i < probed->files.count; i++)
        probed->files.items[i]->late_since = 0;
    if (!probed || !probed->is_settled)
        return false;
    ARRAY_FOREACH(probe, &probed->files)
        if ((*probe)->is_busy)
            return false;
    return true;
}
