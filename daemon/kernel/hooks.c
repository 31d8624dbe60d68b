#include "daemon/kernel/hooks.h"

#include <bpf/btf.h>

#define UPROBE_SOURCE "/sys/bus/event_source/devices/uprobe"

typedef struct Hook {
    const char *program;
    EventSet events;
    const char *btf_name; /* what the kernel's BTF must have, or NULL */
    const char *needs;    /* the same in words; NULL if the next program can stand in */
} Hook;

#define BLOCK_TRACEPOINTS "the block layer's tracepoints"

static const Hook all_hooks[] = {
    {"on_cpu_timer", EVENT_BIT(EVENT_CPU), NULL, ""},
    {"on_switch", EVENTS_OF_WAITS, "btf_trace_sched_switch", "the scheduler's tracepoints"},
    {"on_scheduler_exit", EVENTS_OF_WAITS, "btf_trace_sched_exit_tp", NULL},
    /* Before this type came, detaching freed the code that sleeping threads would return to. */
    {"on_schedule_return", EVENTS_OF_WAITS, "bpf_tramp_image",
     "the fix of Linux 5.12 that makes fexit programs safe to detach"},
    {"scan_waits", EVENTS_OF_WAITS, "bpf_iter_task", "BPF's task iterator"},
    {"on_bio_queue", EVENT_BIT(EVENT_DISK), "btf_trace_block_bio_queue", BLOCK_TRACEPOINTS},
    {"on_bio_complete", EVENT_BIT(EVENT_DISK), "btf_trace_block_bio_complete", BLOCK_TRACEPOINTS},
    {"on_request_complete", EVENT_BIT(EVENT_DISK), "btf_trace_block_rq_complete",
     BLOCK_TRACEPOINTS},
    {"on_fault", EVENT_BIT(EVENT_FAULT), "btf_bpf_find_vma", NULL},
    {"on_fault_by_tree", EVENT_BIT(EVENT_FAULT), NULL, ""},
    {"on_new_tlab", EVENT_BIT(EVENT_ALLOC), NULL, ""},
    {"on_outside_tlab", EVENT_BIT(EVENT_ALLOC), NULL, ""},
};

DEFINE_CLEANUP(struct btf *, btf__free)

static void refuse(Hooks *hooks, EventSet events, const char *needs) {
    hooks->offered &= ~events;
    for (int event = 0; event < EVENT_COUNT; event++)
        if (events & EVENT_BIT(event))
            error_format(&hooks->problems[event], -ENOTSUP, "this kernel lacks %s", needs);
}

void hooks_probe(Hooks *ret) {
    *ret = (Hooks){.offered = EVENTS_ALL};
    CLEANUP(btf__freep) struct btf *btf = btf__load_vmlinux_btf();
    for (size_t i = 0; i < ELEMENTSOF(all_hooks); i++) {
        const Hook *hook = &all_hooks[i];
        if (!hook->btf_name || (btf && btf__find_by_name(btf, hook->btf_name) > 0)) {
            ret->chosen |= 1U << i;
            i += !hook->needs;
        } else if (hook->needs) {
            refuse(ret, hook->events, btf ? hook->needs : "BTF");
        }
    }
    if (access(UPROBE_SOURCE, F_OK) < 0)
        refuse(ret, EVENT_BIT(EVENT_ALLOC), "uprobes (CONFIG_UPROBE_EVENTS)");
}

EventSet hooks_events_of(const Hooks *hooks, const char *program) {
    for (size_t i = 0; i < ELEMENTSOF(all_hooks); i++)
        if (streq(all_hooks[i].program, program))
            return hooks->chosen & 1U << i ? all_hooks[i].events : 0;
    return EVENTS_ALL;
}
