/* Times the sampling timers of profilers, all in the same way: from the call of a cpu-clock
 * event's timer function to its return. A profiler is known by the cgroup of the thread that
 * opened the event. Other timers, and interrupts of tasks outside the scene, are left alone. */
#include "bpf/kernel_types.h"

#define MAX_CGROUP_DEPTH 8
/* A timer that starts this soon after another's end is taken to be in the same interrupt. */
#define SHARED_NANOSECONDS 20000

struct hrtimer {
    void *function;
} KERNEL_TYPE;

struct hw_perf_event {
    struct hrtimer hrtimer;
} KERNEL_TYPE;

struct perf_event {
    struct hw_perf_event hw;
    struct perf_event *parent;
    struct task_struct *owner;
} KERNEL_TYPE;

extern const void perf_swevent_hrtimer __ksym;

/* interrupts.py has the same layout. */
struct account {
    __u64 scene, nanoseconds, count, shared;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16);
    __type(key, __u64);
    __type(value, struct account);
} accounts SEC(".maps");

/* Timers of hard interrupts do not nest, so one of these for each CPU is enough. */
struct firing {
    __u64 owner, start, last_end;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct firing);
} firings SEC(".maps");

static __always_inline struct firing *this_firing(void) {
    __u32 only = 0;
    return bpf_map_lookup_elem(&firings, &only);
}

/* An event that a child inherited has no owner of its own. */
static __always_inline __u64 owner_cgroup(struct hrtimer *timer) {
    struct perf_event *event = (void *)timer - bpf_core_field_offset(struct perf_event, hw.hrtimer);
    struct perf_event *parent = BPF_CORE_READ(event, parent);
    struct perf_event *opened = parent ? parent : event;
    return BPF_CORE_READ(opened, owner, cgroups, dfl_cgrp, kn, id);
}

static __always_inline bool runs_under(__u64 id) {
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
    for (int i = 0; i < MAX_CGROUP_DEPTH && cgroup; i++) {
        if (BPF_CORE_READ(cgroup, kn, id) == id)
            return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}

/* The clock is read last here and first below, which leaves out most of these programs' time. */
SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(on_timer_entry, struct hrtimer *timer) {
    if (timer->function != &perf_swevent_hrtimer)
        return 0;
    struct hrtimer *plain;
    bpf_probe_read_kernel(&plain, sizeof(void *), &timer);
    __u64 owner = owner_cgroup(plain);
    struct account *account = bpf_map_lookup_elem(&accounts, &owner);
    struct firing *firing = this_firing();
    if (account && firing && runs_under(account->scene)) {
        firing->owner = owner;
        firing->start = bpf_ktime_get_ns();
    }
    return 0;
}

SEC("tp_btf/hrtimer_expire_exit")
int BPF_PROG(on_timer_exit) {
    __u64 now = bpf_ktime_get_ns();
    struct firing *firing = this_firing();
    if (!firing || !firing->owner)
        return 0;
    struct account *account = bpf_map_lookup_elem(&accounts, &firing->owner);
    if (account) {
        __sync_fetch_and_add(&account->nanoseconds, now - firing->start);
        __sync_fetch_and_add(&account->count, 1);
        if (firing->start - firing->last_end < SHARED_NANOSECONDS)
            __sync_fetch_and_add(&account->shared, 1);
    }
    firing->owner = 0;
    firing->last_end = now;
    return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
