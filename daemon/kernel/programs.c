/* All BPF programs are one object, whose settings and map sizes are fixed when it is loaded.
 *
 * - An event is on while it is both wanted and offered. Loading and attaching only take events
 *   away, and each that they take keeps its reason, for `retroprof events`.
 * - A program is loaded and attached only if an event needs it, so a hook that this kernel lacks
 *   costs only the events that use it.
 * - The settings are read-only data, so the verifier drops the code that they rule out. Another set
 *   of events therefore means loading the object anew, which happens only in programs_load(). */
#include "daemon/kernel/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/embedded.h"
#include "base/log.h"
#include "base/units.h"
#include "daemon/kernel/hooks.h"
#include "daemon/kernel/uprobe_link.h"

extern const EmbeddedFile retroprof_bpf[];

#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define SCOPE_MAX_PROCESSES 32768

/* A deep stack's hand-over must fit the smallest ring. */
#define RING_MIN_SIZE (2 * MIB)
#define RING_MAX_SIZE (64 * MIB)
/* Room for about a second of samples, should the store's disk hold the daemon up. */
#define RING_BYTES_PER_SAMPLE 1024
/* A new process's first samples come in a burst, and each with a copy of its stack. */
#define RING_BYTES_PER_BURST_SAMPLE 4096

/* How many samples a busy bucket of subsampling.h takes in a window, over all CPUs. */
#define WINDOW_SAMPLES_PER_HZ 20
#define MIN_WINDOW_SAMPLES 960
#define MAX_WINDOW_SAMPLES 3072
#define MAX_WINDOW_SHARES 16
/* In a second their stack copies may fill one part in this many of the pipeline. */
#define COPY_SHARE_OF_QUEUE 3
/* The growth event's strides in a window, on each CPU. */
#define MIN_GROWTH_STRIDES 24
#define MAX_GROWTH_STRIDES 1024
/* How many turns of the run event a CPU sends singly in a second. */
#define SINGLE_RUNS_PER_HZ 8
#define MAX_SINGLE_RUNS 8000

/* Maps that take much memory, and so have one entry unless one of their events is on. */
static const struct {
    const char *name;
    EventSet events;
} large_maps[] = {
    {"thread_waits", EVENTS_OF_SWITCHES},         {"alloc_threads", EVENT_BIT(EVENT_ALLOC)},
    {"disk_pending", EVENT_BIT(EVENT_DISK)},      {"run_sums", EVENT_BIT(EVENT_RUN)},
    {"growth_accounts", EVENT_BIT(EVENT_GROWTH)}, {"allocator_calls", EVENT_BIT(EVENT_MALLOC)},
    {"sampled_blocks", EVENT_BIT(EVENT_MALLOC)},  {"call_counts", EVENT_BIT(EVENT_CALL)},
};

typedef struct Link {
    const struct bpf_program *program;
    struct bpf_link *link;
} Link;

struct Programs {
    EventSet wanted;
    Hooks hooks;
    struct bpf_object *object;
    ARRAY(Link) links;
    const struct bpf_program *deferred;
};

/* libbpf's messages are for developers; the user gets one of ours. */
PRINTF_LIKE(2, 0)
static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments) {
    return level == LIBBPF_WARN && log_debugging() ? vfprintf(stderr, format, arguments) : 0;
}

static struct bpf_map *find_map(const Programs *programs, const char *name) {
    return bpf_object__find_map_by_name(programs->object, name);
}

static struct settings choose_settings(const ProgramsConfig *config, EventSet events) {
    struct stat pids;
    if (stat("/proc/self/ns/pid", &pids) < 0)
        pids.st_ino = INITIAL_PID_NAMESPACE;
    uint64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t window =
        MIN(MAX(config->frequency * WINDOW_SAMPLES_PER_HZ, MIN_WINDOW_SAMPLES), MAX_WINDOW_SAMPLES);
    struct settings settings = {
        .scope = config->scope->kind,
        .root_pid = config->scope->root_pid,
        .pid_namespace = pids.st_ino == INITIAL_PID_NAMESPACE ? 0 : pids.st_ino,
        .ring_size = RING_MIN_SIZE,
        .events = events,
        .page_shift = __builtin_ctz(getpagesize()),
        /* The kernel puts a program's first stack near the top of its addresses. */
        .address_bits = 64 - __builtin_clzl(getauxval(AT_EXECFN)),
        .samples_per_window = window / MIN(cpus, MAX_WINDOW_SHARES),
        .copied_byte_cost =
            NSEC_PER_SEC * COPY_SHARE_OF_QUEUE / MAX(config->max_waiting_bytes, MIB),
        .growth_strides = MIN(MAX(config->frequency / 2, MIN_GROWTH_STRIDES), MAX_GROWTH_STRIDES),
        .skips_lines = config->skips_lines,
        .single_run_cost =
            NSEC_PER_SEC / MIN(config->frequency * SINGLE_RUNS_PER_HZ, MAX_SINGLE_RUNS),
    };
    uint64_t bytes = config->frequency * cpus * RING_BYTES_PER_SAMPLE;
    if (events & ~EVENT_BIT(EVENT_CPU))
        bytes = MAX(2 * bytes, window * RING_BYTES_PER_BURST_SAMPLE); /* they may fill half of it */
    while (settings.ring_size < MIN(bytes, RING_MAX_SIZE))
        settings.ring_size *= 2;
    return settings;
}

static int size_maps(Programs *programs, const struct settings *settings) {
    int r = bpf_map__set_max_entries(find_map(programs, "ring"), settings->ring_size);
    if (r >= 0 && settings->root_pid > 0)
        r = bpf_map__set_max_entries(find_map(programs, "scope_members"), SCOPE_MAX_PROCESSES);
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(large_maps); i++)
        if (!(settings->events & large_maps[i].events))
            r = bpf_map__set_max_entries(find_map(programs, large_maps[i].name), 1);
    return r;
}

static EventSet events_of(const Programs *programs, const struct bpf_program *program) {
    return hooks_events_of(&programs->hooks, bpf_program__name(program));
}

static enum bpf_attach_type attach_type_for_link(const struct bpf_program *program) {
    return bpf_program__type(program) == BPF_PROG_TYPE_KPROBE
               ? UPROBE_LINK_ATTACH_TYPE
               : bpf_program__expected_attach_type(program);
}

/* Replaces the object with one that has the programs of `events`. */
static int load_events(Programs *programs, const ProgramsConfig *config, EventSet events) {
    bpf_object__close(programs->object);
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "retroprof");
    programs->object = bpf_object__open_mem(retroprof_bpf->content, retroprof_bpf->size, &options);
    if (!programs->object)
        return negative_errno();

    struct bpf_program *program;
    bpf_object__for_each_program(program, programs->object) {
        bool idle = streq(bpf_program__name(program), "on_free") && config->scope->root_pid == 0;
        (void)bpf_program__set_autoload(program, !idle && events_of(programs, program) & events);
        if (!(events_of(programs, program) & ~programs->hooks.with_uprobe_links))
            (void)bpf_program__set_expected_attach_type(program, attach_type_for_link(program));
    }
    struct settings settings = choose_settings(config, events);
    settings.bio_queued_flag = programs->hooks.bio_queued_flag;
    int r = size_maps(programs, &settings);
    if (r >= 0)
        r = bpf_map__set_initial_value(find_map(programs, ".rodata.settings"), &settings,
                                       sizeof(settings));
    return r < 0 ? r : bpf_object__load(programs->object);
}

static void give_up(Programs *programs, EventSet events, const Error *problem) {
    for (int event = 0; event < EVENT_COUNT; event++)
        if (events & programs->hooks.offered & EVENT_BIT(event))
            programs->hooks.problems[event] = *problem;
    programs->hooks.offered &= ~events;
}

static int explain_refusal(int code, Error *error) {
    if (code == -EPERM)
        return error_set(error, code,
                         "the kernel forbids loading BPF programs here; look for a seccomp filter, "
                         "a user namespace, lockdown or, before Linux 5.11, a low `ulimit -l`; a "
                         "container may need CAP_SYS_ADMIN and CAP_SYS_RESOURCE");
    return error_set(error, code,
                     "the kernel refused the BPF programs (%m); run with RETROPROF_DEBUG=1 to "
                     "see its reasons");
}

static int explain_no_events(const Programs *programs, Error *error) {
    int event = __builtin_ctz(programs->wanted);
    return error_set(error, -ENOTSUP, "cannot record '%s': %s", event_type(event)->name,
                     programs_problem(programs, event));
}

/* The object loads as a whole or not at all, so after a refusal each event is tried alone. */
static int load_what_loads(Programs *programs, const ProgramsConfig *config, Error *error) {
    int r = programs_events(programs) ? load_events(programs, config, programs_events(programs))
                                      : -ENOTSUP;
    if (r >= 0 || r == -EPERM)
        return r < 0 ? explain_refusal(r, error) : 0;

    for (int event = 0; event < EVENT_COUNT; event++) {
        EventSet alone = programs_events(programs) & EVENT_BIT(event);
        if (alone && (r = load_events(programs, config, alone)) < 0) {
            Error problem;
            explain_refusal(r, &problem);
            give_up(programs, alone, &problem);
        }
    }
    if (!programs_events(programs))
        return explain_no_events(programs, error);
    r = load_events(programs, config, programs_events(programs));
    return r < 0 ? explain_refusal(r, error) : 0;
}

int programs_add_cgroup(const Programs *programs, uint64_t id) {
    struct scope_key key = {.id = id};
    uint8_t member = true;
    return bpf_map_update_elem(programs_map_fd(programs, "scope_members"), &key, &member, 0) < 0
               ? negative_errno()
               : 0;
}

void programs_remove_cgroup(const Programs *programs, uint64_t id) {
    struct scope_key key = {.id = id};
    (void)bpf_map_delete_elem(programs_map_fd(programs, "scope_members"), &key);
}

/* This comes before the others, as it takes a privilege that is soon given up. It does nothing
 * until they are attached. */
static int attach_kprobe(Programs *programs) {
    /* Compilers rename the function when they drop its unused arguments. */
    static const char *const names[] = {"finish_task_switch.isra.0", "finish_task_switch"};
    const struct bpf_program *program =
        bpf_object__find_program_by_name(programs->object, HOOK_BY_KPROBE);
    if (!program || !bpf_program__autoload(program))
        return 0;
    if (ARRAY_RESERVE(&programs->links, 1) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < ELEMENTSOF(names); i++) {
        struct bpf_link *link = bpf_program__attach_kprobe(program, false, names[i]);
        if (link) {
            programs->links.items[programs->links.count++] = (Link){program, link};
            return 0;
        }
    }
    return negative_errno();
}

int programs_load(const ProgramsConfig *config, Programs **ret, Error *error) {
    CLEANUP(programs_freep) Programs *programs = calloc(1, sizeof(*programs));
    if (!programs)
        return error_out_of_memory(error);
    libbpf_set_print(print_libbpf);
    programs->wanted = config->events;
    hooks_probe(&programs->hooks);
    hooks_try(&programs->hooks, config->events);

    int r = load_what_loads(programs, config, error);
    if (r < 0)
        return r;
    if ((r = attach_kprobe(programs)) < 0) {
        Error problem;
        error_format(&problem, r,
                     "this kernel allows neither fexit programs nor a kprobe on its scheduler: %m");
        give_up(programs, EVENTS_OF_SWITCHES, &problem);
    }
    ARRAY_FOREACH(cgroup, &config->scope->cgroups) {
        r = programs_add_cgroup(programs, cgroup->id);
        if (r < 0)
            return explain_refusal(r, error);
    }
    *ret = TAKE_PTR(programs);
    return 0;
}

/* Keeps the programs that one of `events` needs. */
static void detach_others(Programs *programs, EventSet events) {
    size_t kept = 0;
    ARRAY_FOREACH(link, &programs->links)
        if (events_of(programs, link->program) & events)
            programs->links.items[kept++] = *link;
        else
            bpf_link__destroy(link->link);
    programs->links.count = kept;
}

static int attach(Programs *programs, const struct bpf_program *program) {
    if (!bpf_program__autoload(program) ||
        !(events_of(programs, program) & programs_events(programs)))
        return 0;
    if (ARRAY_RESERVE(&programs->links, 1) < 0)
        return -ENOMEM;
    struct bpf_link *link = bpf_program__attach(program);
    if (!link)
        return negative_errno();
    programs->links.items[programs->links.count++] = (Link){program, link};
    return 0;
}

int programs_attach(Programs *programs, bool for_long, Error *error) {
    struct bpf_program *program;
    bpf_object__for_each_program(program, programs->object) {
        if (for_long && streq(bpf_program__name(program), HOOK_OF_EVERY_SWITCH)) {
            programs->deferred = program;
            continue;
        }
        int r = bpf_program__type(program) == BPF_PROG_TYPE_TRACING ? attach(programs, program) : 0;
        if (r >= 0)
            continue;
        Error problem;
        error_format(&problem, r, "cannot attach to %s: %m", bpf_program__section_name(program));
        give_up(programs, events_of(programs, program), &problem);
        detach_others(programs, programs_events(programs));
    }
    return programs_events(programs) ? 0 : explain_no_events(programs, error);
}

int programs_attach_deferred(Programs *programs) {
    return programs->deferred ? attach(programs, TAKE_PTR(programs->deferred)) : 0;
}

void programs_detach(Programs *programs) {
    detach_others(programs, 0);
    array_clear(&programs->links);
    programs->deferred = NULL;
}

EventSet programs_events(const Programs *programs) {
    return programs->wanted & programs->hooks.offered;
}

bool programs_use_uprobe_links(const Programs *programs, enum event_id event) {
    return programs->hooks.with_uprobe_links & EVENT_BIT(event);
}

const char *programs_problem(const Programs *programs, enum event_id event) {
    bool off = programs->wanted & ~programs->hooks.offered & EVENT_BIT(event);
    return off ? programs->hooks.problems[event].message : NULL;
}

void programs_free(Programs *programs) {
    if (!programs)
        return;
    programs_detach(programs);
    bpf_object__close(programs->object);
    free(programs);
}

int programs_map_fd(const Programs *programs, const char *name) {
    return bpf_object__find_map_fd_by_name(programs->object, name);
}

int programs_program_fd(const Programs *programs, const char *name) {
    return bpf_program__fd(bpf_object__find_program_by_name(programs->object, name));
}

int programs_fault_program_fd(const Programs *programs) {
    return MAX(programs_program_fd(programs, "on_fault"),
               programs_program_fd(programs, "on_fault_by_tree"));
}

int programs_iterate(const Programs *programs, const char *name) {
    ARRAY_FOREACH(link, &programs->links)
        if (streq(bpf_program__name(link->program), name))
            return bpf_iter_create(bpf_link__fd(link->link));
    return -ENOENT;
}

int programs_iterate_thread(const Programs *programs, const char *name, uint32_t tid) {
    if (!programs->hooks.iterates_one_thread)
        return -ENOTSUP;
    union bpf_iter_link_info thread = {.task.tid = tid};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &thread,
                .iter_info_len = sizeof(thread));
    CLEANUP(closep)
    int link = bpf_link_create(programs_program_fd(programs, name), 0, BPF_TRACE_ITER, &options);
    return link < 0 ? link : bpf_iter_create(link);
}

int programs_read_counters(const Programs *programs, uint64_t ret[COUNTER_COUNT]) {
    int cpus = libbpf_num_possible_cpus(), fd = programs_map_fd(programs, "counters");
    if (cpus <= 0)
        return -EINVAL;
    CLEANUP(freep) uint64_t *values = calloc(cpus, sizeof(*values));
    if (!values)
        return -ENOMEM;

    for (uint32_t counter = 0; counter < COUNTER_COUNT; counter++) {
        if (bpf_map_lookup_elem(fd, &counter, values) < 0)
            return negative_errno();
        ret[counter] = 0;
        for (int cpu = 0; cpu < cpus; cpu++)
            ret[counter] += values[cpu];
    }
    return 0;
}
