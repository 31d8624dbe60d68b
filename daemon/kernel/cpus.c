/* There is a Cpu for each possible CPU, and its place in the array is its number.
 *
 * - A CPU's side band is opened before its timer starts, so no sample precedes the record of a
 *   mapping that is made from then on.
 * - The kernel does not say that an event has died with its CPU. A timer whose count has not moved
 *   since the last look is taken for dead.
 * - Before a side band is replaced, what its ring holds is moved to the queue. What happens until
 *   the new one is open is lost, so the caller must then distrust the mappings that it knows. */
#include "daemon/kernel/cpus.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

typedef struct Cpu {
    int timer_fd; /* -1 while the CPU is offline */
    int faults_fd;
    uint64_t clock; /* the timer's count when last read */
    ARRAY(int) sideband_fds;
    SidebandRing ring;
} Cpu;

struct Cpus {
    CpusConfig config;
    int epoll_fd;
    bool exceeds_scope;
    ARRAY(Cpu) cpus;
};

static void close_sideband(Cpu *cpu) {
    sideband_ring_unmap(&cpu->ring);
    ARRAY_FOREACH(fd, &cpu->sideband_fds)
        close(*fd);
    array_clear(&cpu->sideband_fds);
}

/* All side-band events of a CPU write to the first one's ring. */
static int add_sideband(Cpus *cpus, Cpu *cpu, const PerfEventRequest *request) {
    CLEANUP(closep) int fd = opener_open(cpus->config.opener, request);
    if (fd < 0)
        return fd;
    if (cpu->sideband_fds.count > 0) {
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->sideband_fds.items[0]) < 0)
            return negative_errno();
    } else {
        struct epoll_event readable = {.events = EPOLLIN};
        int r = sideband_ring_map(&cpu->ring, fd);
        if (r < 0)
            return r;
        if (epoll_ctl(cpus->epoll_fd, EPOLL_CTL_ADD, fd, &readable) < 0)
            return negative_errno();
    }
    if (ARRAY_PUSH(&cpu->sideband_fds, fd) < 0)
        return -ENOMEM;
    TAKE_FD(fd);
    return 0;
}

static int open_narrow_sideband(Cpus *cpus, Cpu *cpu, PerfEventRequest request) {
    const Scope *scope = cpus->config.scope;
    if (scope->kind == SCOPE_COMMAND) {
        request.pid = scope->root_pid;
        return add_sideband(cpus, cpu, &request);
    }
    int r = -ENOTSUP;
    ARRAY_FOREACH(cgroup, &scope->cgroups) {
        request.fd = cgroup->fd;
        r = add_sideband(cpus, cpu, &request);
        if (r < 0)
            break;
    }
    return r;
}

static int open_process_sideband(Cpus *cpus, Cpu *cpu, int number) {
    PerfEventRequest request = {.kind = PERF_EVENT_SIDEBAND, .cpu = number, .fd = -1};
    if (cpus->config.scope->kind != SCOPE_MACHINE) {
        /* This fails for a running process's threads, and where v1 has the perf_event controller.
         */
        if (open_narrow_sideband(cpus, cpu, request) >= 0)
            return 0;
        close_sideband(cpu);
        cpus->exceeds_scope = true;
    }
    return add_sideband(cpus, cpu, &request);
}

/* Kernel code runs within the scope whoever loaded it, so its records are never narrowed. */
static int open_sideband(Cpus *cpus, Cpu *cpu, int number) {
    PerfEventRequest symbols = {.kind = PERF_EVENT_KERNEL_SYMBOLS, .cpu = number, .fd = -1};
    int r = open_process_sideband(cpus, cpu, number);
    return r < 0 ? r : add_sideband(cpus, cpu, &symbols);
}

static int open_faults(Cpus *cpus, Cpu *cpu, int number) {
    if (cpus->config.fault_program_fd < 0)
        return 0;
    PerfEventRequest request = {.kind = PERF_EVENT_FAULTS, .cpu = number, .fd = -1};
    CLEANUP(closep) int fd = opener_open(cpus->config.opener, &request);
    if (fd < 0)
        return fd;
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, cpus->config.fault_program_fd) < 0)
        return negative_errno();
    closep(&cpu->faults_fd);
    cpu->faults_fd = TAKE_FD(fd);
    return 0;
}

/* Returns 0 if the CPU is offline. */
static int open_cpu(Cpus *cpus, Cpu *cpu, int number) {
    /* Not narrowed to the scope: a timer that stops with its task under-counts short ones. */
    PerfEventRequest request = {
        .kind = PERF_EVENT_TIMER, .cpu = number, .fd = -1, .period = cpus->config.period};
    CLEANUP(closep) int timer = opener_open(cpus->config.opener, &request);
    int r = timer < 0 ? timer : open_sideband(cpus, cpu, number);
    if (r >= 0 && cpus->config.timer_program_fd >= 0 &&
        ioctl(timer, PERF_EVENT_IOC_SET_BPF, cpus->config.timer_program_fd) < 0)
        r = negative_errno();
    if (r >= 0 && ioctl(timer, PERF_EVENT_IOC_ENABLE, 0) < 0)
        r = negative_errno();
    if (r >= 0)
        r = open_faults(cpus, cpu, number);
    if (r < 0) {
        close_sideband(cpu);
        return r == -ENODEV ? 0 : r;
    }
    cpu->timer_fd = TAKE_FD(timer);
    cpu->clock = 0;
    return 1;
}

static bool timer_runs(Cpu *cpu) {
    uint64_t before = cpu->clock;
    return read(cpu->timer_fd, &cpu->clock, sizeof(cpu->clock)) == sizeof(cpu->clock) &&
           cpu->clock != before;
}

static bool is_offline(int number) {
    char path[64];
    (void)snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d", number);
    CLEANUP(closep) int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return errno == ENOENT;
    CLEANUP(closep) int fd = openat(folder, "online", O_RDONLY | O_CLOEXEC);
    char state;
    return fd >= 0 && read(fd, &state, 1) == 1 && state == '0';
}

int cpus_revive(Cpus *cpus, SidebandQueue *queue, Error *error) {
    int opened = 0;
    ARRAY_FOREACH(cpu, &cpus->cpus) {
        int number = (int)(cpu - cpus->cpus.items);
        if (cpu->timer_fd >= 0) {
            if (timer_runs(cpu))
                continue;
            sideband_ring_read(&cpu->ring, queue);
            close_sideband(cpu);
            closep(&cpu->timer_fd);
        }
        int r = is_offline(number) ? 0 : open_cpu(cpus, cpu, number);
        if (r < 0)
            return opener_explain(r, error);
        opened += r;
    }
    return opened;
}

int cpus_reopen_sideband(Cpus *cpus, SidebandQueue *queue, Error *error) {
    ARRAY_FOREACH(cpu, &cpus->cpus) {
        if (cpu->timer_fd < 0)
            continue;
        sideband_ring_read(&cpu->ring, queue);
        close_sideband(cpu);
        int r = open_sideband(cpus, cpu, (int)(cpu - cpus->cpus.items));
        if (r < 0 && r != -ENODEV)
            return opener_explain(r, error);
    }
    return 0;
}

int cpus_open(const CpusConfig *config, Cpus **ret, Error *error) {
    CLEANUP(cpus_freep) Cpus *cpus = calloc(1, sizeof(*cpus));
    if (!cpus)
        return error_out_of_memory(error);
    cpus->config = *config;
    cpus->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (cpus->epoll_fd < 0)
        return error_set(error, negative_errno(), "cannot watch perf events: %m");

    for (int i = libbpf_num_possible_cpus(); i > 0; i--)
        if (ARRAY_PUSH(&cpus->cpus, (Cpu){.timer_fd = -1, .faults_fd = -1}) < 0)
            return error_out_of_memory(error);
    int r = cpus_revive(cpus, NULL, error);
    if (r == 0)
        return error_set(error, -ENODEV, "found no online CPU; is /sys mounted?");
    if (r < 0)
        return r;
    *ret = TAKE_PTR(cpus);
    return 0;
}

void cpus_stop_sampling(Cpus *cpus) {
    ARRAY_FOREACH(cpu, &cpus->cpus) {
        closep(&cpu->timer_fd);
        closep(&cpu->faults_fd);
    }
}

void cpus_free(Cpus *cpus) {
    if (!cpus)
        return;
    cpus_stop_sampling(cpus);
    ARRAY_FOREACH(cpu, &cpus->cpus)
        close_sideband(cpu);
    array_clear(&cpus->cpus);
    closep(&cpus->epoll_fd);
    free(cpus);
}

int cpus_sideband_fd(const Cpus *cpus) {
    return cpus->epoll_fd;
}

bool cpus_sideband_is_empty(const Cpus *cpus) {
    ARRAY_FOREACH(cpu, &cpus->cpus)
        if (!sideband_ring_is_empty(&cpu->ring))
            return false;
    return true;
}

SidebandOutcome cpus_read_sideband(Cpus *cpus, SidebandQueue *queue) {
    SidebandOutcome of_all = SIDEBAND_QUIET;
    ARRAY_FOREACH(cpu, &cpus->cpus) {
        SidebandOutcome of_cpu = sideband_ring_read(&cpu->ring, queue);
        of_all = MAX(of_all, of_cpu);
    }
    sideband_queue_sort(queue);
    return of_all;
}

bool cpus_sideband_exceeds_scope(const Cpus *cpus) {
    return cpus->exceeds_scope;
}
