/* The daemon's scan for threads that are still waiting, where waits are recorded exactly. */
#pragma once

#include "bpf/source_wait.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct wait_scan);
} wait_orders SEC(".maps");

/* A thread that has not run since recording began has waited at least that long. */
static __always_inline struct thread_wait *adopt(struct task_struct *task) {
    __u64 key = (__u64)task;
    enum wait_state state = wait_state_of(task);
    if (state == WAIT_RUNNABLE || task->on_cpu || !in_scope(task))
        return NULL;
    struct thread_wait wait = describe_wait(task, state, bpf_ktime_get_ns());
    if (bpf_map_update_elem(&thread_waits, &key, &wait, BPF_NOEXIST) != 0)
        return NULL;
    return bpf_map_lookup_elem(&thread_waits, &key);
}

/* The kernel runs this again for a task whose output did not fit, hence the session. */
SEC("iter/task")
int scan_waits(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    __u32 zero = 0;
    struct scan_state *scan = bpf_map_lookup_elem(&scan_states, &zero);
    struct wait_scan *orders = bpf_map_lookup_elem(&wait_orders, &zero);
    if (!task || !scan || !orders || task->flags & (PF_EXITING | PF_KTHREAD))
        return 0;
    __u64 address = (__u64)task, session = context->meta->session_id + 1;
    struct thread_wait *wait = bpf_map_lookup_elem(&thread_waits, &address);
    bool adopted = !wait;
    if (adopted)
        wait = adopt(task);
    __u64 since = wait ? wait->since : 0;
    if (!wait || since == 0 || !is_wanted(wait))
        return 0;

    if (!wait->opened_by) {
        bool old = adopted || bpf_ktime_get_ns() - since >= orders->min_age;
        if (!old || orders->allowance == 0 || !in_scope(task))
            return 0;
        orders->allowance--;
        wait->opened_by = session;
    }
    /* It woke in between, and its wait was sampled as any other. */
    if (*(volatile __u64 *)&wait->since != since) {
        wait->opened_by = 0;
        return 0;
    }

    bool is_new = wait->opened_by == session;
    struct wait_key key = {visible_id(task), since};
    key.tid |= is_new ? WAIT_NEWLY_OPENED : 0;
    bpf_seq_write(context->meta->seq, &key, sizeof(key));
    if (is_new) {
        scan->thread.wait = (struct wait_detail){
            .since = since, .state = wait->state, .is_futex = wait->is_futex, .is_open = true};
        write_stuck_thread(context->meta->seq, scan, task);
    }
    return 0;
}
