/* What can be told of another thread while it is off its CPU. BPF cannot read that thread's
 * memory, so it gives the kernel's frames and the user registers, and the daemon copies the
 * stack.
 *
 * Nothing stops the thread meanwhile. So what is read counts only if the thread is off its CPU
 * afterwards and its count of context switches has not changed. A handle is a plain address that
 * may outlive its task, which is why it is read only by probe reads and checked against the start
 * time. */
#pragma once

#include "bpf/detail.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400

struct task_struct___with_long_state {
    long state; /* before Linux 5.14 */
} KERNEL_TYPE;

struct bpf_iter_meta {
    struct seq_file *seq;
    __u64 session_id;
} KERNEL_TYPE;

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
} KERNEL_TYPE;

struct scan_state {
    struct stuck_thread thread;
    __u64 kernel_words[KERNEL_MAX_FRAMES];
};

/* One iterator runs at a time. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct scan_state);
} scan_states SEC(".maps");

/* The answer of look_at_thread(), which the daemon runs under a lock. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct thread_stop);
} thread_stops SEC(".maps");

static __always_inline __u64 run_delay_of(struct task_struct *task) {
    return bpf_core_field_exists(task->sched_info) ? FIELD(task, sched_info.run_delay) : 0;
}

static __always_inline enum wait_state wait_state_from(__u32 state) {
    if (state == 0)
        return WAIT_RUNNABLE;
    return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE
               ? WAIT_UNINTERRUPTIBLE
               : WAIT_SLEEPING;
}

static __always_inline enum wait_state wait_state_of(struct task_struct *task) {
    return wait_state_from(bpf_core_field_exists(task->__state)
                               ? task->__state
                               : ((struct task_struct___with_long_state *)task)->state);
}

static __always_inline __u64 read_switches(struct task_struct *task) {
    return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

/* Takes plain addresses, which may be stale. Returns whether the thread stood still throughout. */
static __always_inline bool read_stop(const struct thread_handle *handle,
                                      struct thread_stop *stop) {
    struct task_struct *task = (struct task_struct *)handle->task;
    stop->switches = read_switches(task);
    stop->is_futex = SAVED_REGISTER(handle->registers, syscall) == SYSCALL_FUTEX;
    stop->status = read_position_at((const void *)handle->registers, &stop->position);
    stop->state =
        wait_state_from(bpf_core_field_exists(task->__state)
                            ? BPF_CORE_READ(task, __state)
                            : BPF_CORE_READ((struct task_struct___with_long_state *)task, state));
    __u8 on_cpu = true; /* its size differs between kernels */
    bpf_core_read(&on_cpu, sizeof(on_cpu), &task->on_cpu);
    bool is_still = !on_cpu && read_switches(task) == stop->switches &&
                    !(BPF_CORE_READ(task, flags) & PF_EXITING) &&
                    BPF_CORE_READ(task, start_time) == handle->started_at;
    if (!is_still)
        stop->state = WAIT_NONE;
    return is_still;
}

SEC("raw_tp")
int look_at_thread(struct bpf_raw_tracepoint_args *context) {
    __u32 zero = 0;
    struct thread_stop *stop = bpf_map_lookup_elem(&thread_stops, &zero);
    struct thread_handle handle = {context->args[0], context->args[1], context->args[2]};
    return stop && read_stop(&handle, stop);
}

/* Writes the scan's stuck_thread, whose `wait` is the caller's to fill in, and its kernel frames.
 */
static __always_inline void write_stuck_thread(struct seq_file *out, struct scan_state *scan,
                                               struct task_struct *task) {
    struct stuck_thread *thread = &scan->thread;
    identify(task, &thread->sample.task);
    thread->sample.header = (struct record_header){RECORD_SAMPLE, 0, bpf_ktime_get_ns()};
    thread->sample.event = EVENT_OFF_CPU;
    thread->sample.cpu = ~0U;
    thread->handle.task = (__u64)task;
    thread->handle.started_at = task->start_time;
    thread->handle.registers = (__u64)saved_registers_of(task);
    __asm__ volatile("" ::: "memory"); /* they are read back as plain numbers */

    __u64 switches = task->nvcsw + task->nivcsw;
    __u64 size = bpf_get_task_stack(task, scan->kernel_words, sizeof(scan->kernel_words), 0);
    __asm__ volatile("" : "+r"(size));
    bool is_still = read_stop(&thread->handle, &thread->stop) && thread->stop.switches == switches;
    if (size > sizeof(scan->kernel_words) || !is_still)
        size = 0;
    thread->sample.word_count = thread->sample.kernel_words = size / sizeof(__u64);
    thread->sample.status = has_user_stack(task) ? thread->stop.status : WALK_WHOLE;

    __u64 sp = thread->stop.position.registers[UNWIND_SP];
    thread->stack_end = stack_end(task, sp) ?: sp + UNKNOWN_STACK_SIZE;
    thread->thread_pointer = thread_pointer(task);
    bpf_seq_write(out, thread, sizeof(*thread));
    bpf_seq_write(out, scan->kernel_words, size);
}
