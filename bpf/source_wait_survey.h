/* Waits at the defaults. Nothing runs at a context switch: about once a second the daemon has the
 * kernel list the threads, with the scheduler's own counts of their time, and then asks for the
 * stacks of a few. daemon/sources/wait_estimator.h says how it chooses them. */
#pragma once

#include "bpf/waiting_thread.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct survey_orders);
} survey_orders SEC(".maps");

static __always_inline void find_place(struct task_struct *task, struct surveyed_thread *found) {
    __u64 place = hash_pair(task->tgid, found->state);
    if (found->state < WAIT_RUNNABLE) {
        const void *registers = saved_registers_of(task);
        __u64 depth = thread_pointer(task) - SAVED_REGISTER(registers, sp);
        place = hash_pair(hash_pair(place, SAVED_REGISTER(registers, pc)), depth);
        __u64 call = SAVED_REGISTER(registers, syscall);
        found->awaits_child = call == SYSCALL_WAIT4;
        found->pauses = found->awaits_child || call == SYSCALL_NANOSLEEP ||
                        call == SYSCALL_CLOCK_NANOSLEEP || call == SYSCALL_EPOLL_WAIT ||
                        call == SYSCALL_EPOLL_PWAIT;
    }
    found->place = place >> 32;
}

SEC("iter/task")
int survey_threads(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    __u32 zero = 0;
    struct survey_orders *orders = bpf_map_lookup_elem(&survey_orders, &zero);
    if (!task || !orders || task->flags & (PF_EXITING | PF_KTHREAD) || !in_scope(task))
        return 0;
    __u32 tid = visible_id(task);
    if (orders->takes_stacks) {
        struct scan_state *scan = bpf_map_lookup_elem(&scan_states, &zero);
        if (scan && orders->is_chosen[tid % WAIT_MAX_THREADS])
            write_stuck_thread(context->meta->seq, scan, task);
        return 0;
    }

    enum wait_state state = task->on_cpu ? WAIT_NONE : wait_state_of(task);
    __u64 cpu_time = task->se.sum_exec_runtime;
    struct thread_mark *mark = &orders->marks[tid % WAIT_MAX_THREADS];
    if (state < WAIT_RUNNABLE && mark->fingerprint == sleep_fingerprint(tid, cpu_time)) {
        mark->survey = orders->survey;
        return 0;
    }
    struct surveyed_thread found = {.tid = tid,
                                    .state = state,
                                    .started_at = task->start_time,
                                    .cpu_time = cpu_time,
                                    .run_delay = run_delay_of(task),
                                    .sleeps = task->nvcsw,
                                    .switches = task->nvcsw + task->nivcsw};
    find_place(task, &found);
    bpf_seq_write(context->meta->seq, &found, sizeof(found));
    return 0;
}
