#include "daemon/kernel/hooks.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fcntl.h>

#include "base/file.h"
#include "daemon/kernel/uprobe_link.h"

#define KPROBE_SOURCE "/sys/bus/event_source/devices/kprobe"
#define UPROBE_SOURCE "/sys/bus/event_source/devices/uprobe"

typedef struct Hook {
    const char *program;
    EventSet events;
    const char *btf_name; /* what the kernel's BTF must have, or NULL */
    const char *needs;    /* the same in words; NULL if the next program can stand in */
} Hook;

#define BLOCK_TRACEPOINTS "the block layer's tracepoints"
#define SCHEDULER_TRACEPOINTS "the scheduler's tracepoints"
#define TIMER_TRACEPOINTS "the timers' tracepoints"
#define TASK_ITERATOR "BPF's task iterator"

static const Hook all_hooks[] = {
    {"on_cpu_timer", EVENT_BIT(EVENT_CPU), NULL, ""},
    {"on_switch", EVENTS_OF_SWITCHES, "btf_trace_sched_switch", SCHEDULER_TRACEPOINTS},
    {"on_scheduler_exit", EVENTS_OF_SWITCHES, "btf_trace_sched_exit_tp", NULL},
    /* Before this type came, detaching freed the code that sleeping threads would return to. */
    {"on_schedule_return", EVENTS_OF_SWITCHES, "bpf_tramp_image",
     "the fix of Linux 5.12 that makes fexit programs safe to detach"},
    {"scan_waits", EVENTS_OF_SWITCHES, "bpf_iter_task", TASK_ITERATOR},
    {"survey_threads", EVENT_BIT(EVENT_SAMPLED_WAITS), "bpf_iter_task", TASK_ITERATOR},
    {"look_at_thread", EVENTS_OF_SWITCHES | EVENT_BIT(EVENT_SAMPLED_WAITS), NULL, ""},
    {"on_waking", EVENT_BIT(EVENT_WAKEUP), "btf_trace_sched_waking", SCHEDULER_TRACEPOINTS},
    {"on_timer_start", EVENT_BIT(EVENT_WAKEUP), "btf_trace_hrtimer_expire_entry",
     TIMER_TRACEPOINTS},
    {"on_timer_end", EVENT_BIT(EVENT_WAKEUP), "btf_trace_hrtimer_expire_exit", TIMER_TRACEPOINTS},
    {"on_turn", EVENT_BIT(EVENT_RUN), "btf_trace_sched_switch", SCHEDULER_TRACEPOINTS},
    {"send_turns", EVENT_BIT(EVENT_RUN), NULL, ""},
    {"on_page_count", EVENT_BIT(EVENT_GROWTH), "btf_trace_rss_stat", "the tracepoint rss_stat"},
    {"on_bio_queue", EVENT_BIT(EVENT_DISK), "btf_trace_block_bio_queue", BLOCK_TRACEPOINTS},
    {"on_bio_complete", EVENT_BIT(EVENT_DISK), "btf_trace_block_bio_complete", BLOCK_TRACEPOINTS},
    {"on_request_complete", EVENT_BIT(EVENT_DISK), "btf_trace_block_rq_complete",
     BLOCK_TRACEPOINTS},
    {"is_request_in_flight", EVENT_BIT(EVENT_DISK), NULL, ""},
    {"on_fault", EVENT_BIT(EVENT_FAULT), "btf_bpf_find_vma", NULL},
    {"on_fault_by_tree", EVENT_BIT(EVENT_FAULT), NULL, ""},
    {"on_new_tlab", EVENT_BIT(EVENT_ALLOC), NULL, ""},
    {"on_outside_tlab", EVENT_BIT(EVENT_ALLOC), NULL, ""},
    {"on_malloc", EVENT_BIT(EVENT_MALLOC), NULL, ""},
    {"on_calloc", EVENT_BIT(EVENT_MALLOC), NULL, ""},
    {"on_realloc", EVENT_BIT(EVENT_MALLOC), NULL, ""},
    {"on_memalign", EVENT_BIT(EVENT_MALLOC), NULL, ""},
    {"on_posix_memalign", EVENT_BIT(EVENT_MALLOC), NULL, ""},
    {"on_block_free", EVENT_BIT(EVENT_MALLOC), NULL, ""},
    {"on_allocator_return", EVENT_BIT(EVENT_MALLOC), NULL, ""},
    {"on_allocator_fill", EVENT_BIT(EVENT_MALLOC), NULL, ""},
    {"on_call", EVENT_BIT(EVENT_CALL), NULL, ""},
    {"on_java_call", EVENT_BIT(EVENT_CALL), NULL, ""},
};

DEFINE_CLEANUP(struct btf *, btf__free)

static void refuse(Hooks *hooks, EventSet events, const char *needs) {
    hooks->offered &= ~events;
    for (int event = 0; event < EVENT_COUNT; event++)
        if (events & EVENT_BIT(event))
            error_format(&hooks->problems[event], -ENOTSUP, "this kernel lacks %s", needs);
}

static uint32_t flag_mask(const struct btf *btf, const char *name) {
    for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        for (int i = 0; btf_is_enum(type) && !type->name_off && i < btf_vlen(type); i++)
            if (streq(btf__name_by_offset(btf, btf_enum(type)[i].name_off), name))
                return 1U << btf_enum(type)[i].val;
    }
    return 0;
}

static void probe_block_layer(Hooks *hooks, const struct btf *btf) {
    hooks->bio_queued_flag = flag_mask(btf, "BIO_TRACE_COMPLETION");
    int id = btf__find_by_name_kind(btf, "__blk_throtl_bio", BTF_KIND_FUNC);
    hooks->throttle_has_prefix = id > 0;
    if (id <= 0)
        id = btf__find_by_name_kind(btf, "blk_throtl_bio", BTF_KIND_FUNC);
    hooks->throttle_function = MAX(id, 0);
}

void hooks_probe(Hooks *ret) {
    *ret = (Hooks){.offered = EVENTS_ALL};
    CLEANUP(btf__freep) struct btf *btf = btf__load_vmlinux_btf();
    for (size_t i = 0; i < ELEMENTSOF(all_hooks); i++) {
        const Hook *hook = &all_hooks[i];
        if (!hook->btf_name || (btf && btf__find_by_name(btf, hook->btf_name) > 0)) {
            ret->chosen |= 1ULL << i;
            i += !hook->needs;
        } else if (hook->needs) {
            refuse(ret, hook->events, btf ? hook->needs : "BTF");
        }
    }
    if (btf)
        probe_block_layer(ret, btf);
#ifdef ARCH_ARM64
    if (btf && btf__find_by_name(btf, "btf_trace_sched_exit_tp") <= 0)
        ret->schedule_function = MAX(btf__find_by_name_kind(btf, "schedule", BTF_KIND_FUNC), 0);
#endif
    if (btf && btf__find_by_name(btf, UPROBE_LINK_SIGN) > 0)
        ret->with_uprobe_links = EVENTS_OF_RECORD_ONLY;
    ret->iterates_one_thread = btf && btf__find_by_name(btf, "bpf_iter_task_type") > 0;
    if (access(UPROBE_SOURCE, F_OK) < 0)
        refuse(ret, EVENT_BIT(EVENT_ALLOC) | EVENTS_OF_RECORD_ONLY,
               "uprobes (CONFIG_UPROBE_EVENTS)");
}

/* Linux 6.1 still attaches a program then, and never runs it. */
static bool ftrace_is_off(void) {
    char room[8];
    const char *setting =
        file_read_start(AT_FDCWD, "/proc/sys/kernel/ftrace_enabled", room, sizeof(room));
    return setting && setting[0] == '0';
}

/* Not without ftrace, nor where it is switched off or a security policy forbids it. */
static bool allows_fentry(uint32_t function) {
    if (ftrace_is_off())
        return false;
    const struct bpf_insn return_0[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                        {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY,
                .attach_btf_id = function);
    CLEANUP(closep)
    int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "retroprof_trial", "GPL", return_0,
                                ELEMENTSOF(return_0), &options);
    CLEANUP(closep) int link = program < 0 ? -1 : bpf_raw_tracepoint_open(NULL, program);
    return link >= 0;
}

void hooks_try(Hooks *hooks, EventSet events) {
    hooks->throttle_is_traceable = events & hooks->offered & EVENT_BIT(EVENT_DISK) &&
                                   hooks->throttle_function &&
                                   allows_fentry(hooks->throttle_function);
    hooks->waits_need_kprobe = events & hooks->offered & EVENTS_OF_SWITCHES &&
                               hooks->schedule_function && !allows_fentry(hooks->schedule_function);
    if (hooks->waits_need_kprobe && access(KPROBE_SOURCE, F_OK) < 0)
        refuse(hooks, EVENTS_OF_SWITCHES, "both fexit programs and kprobes (CONFIG_KPROBE_EVENTS)");
}

/* One of the programs in bpf/disk_throttle.h, or none for a kernel without I/O limits. */
static const char *throttle_program(const Hooks *hooks) {
    if (!hooks->throttle_function)
        return "";
    if (!hooks->throttle_is_traceable)
        return HOOK_OF_EVERY_SWITCH;
    return hooks->throttle_has_prefix ? "on_throttle" : "on_throttle_before_5_16";
}

EventSet hooks_events_of(const Hooks *hooks, const char *program) {
    if (startswith(program, "on_throttle"))
        return streq(program, throttle_program(hooks)) ? EVENT_BIT(EVENT_DISK) : 0;
    if (streq(program, HOOK_BY_KPROBE))
        return hooks->waits_need_kprobe ? EVENTS_OF_SWITCHES : 0;
    if (hooks->waits_need_kprobe && streq(program, "on_schedule_return"))
        return 0;
    for (size_t i = 0; i < ELEMENTSOF(all_hooks); i++)
        if (streq(all_hooks[i].program, program))
            return hooks->chosen & 1ULL << i ? all_hooks[i].events : 0;
    return EVENTS_ALL;
}
