/* The off-cpu and lock events, recorded exactly. They share their samples: the daemon tells locks
 * by their frames.
 *
 * A switch notes when the thread that leaves began to wait, and decides whether the wait of the
 * thread that comes is sampled. That thread takes the sample itself as it leaves the scheduler,
 * where both its stacks are still those of the wait. So a wait that is passed over costs no walk.
 *
 * A thread that does not come back would never be seen. The daemon's scan finds it and opens its
 * wait, which then counts in full from its start. Its end is only reported, and not sampled, so
 * every wait counts in exactly one of the two ways. */
#pragma once

#include "bpf/waiting_thread.h"

struct thread_wait {
    __u64 since;     /* 0 while the thread runs */
    __u64 run_delay; /* the scheduler's sum of its waits for a CPU, as of then */
    __u64 opened_by; /* a scan's session plus one, or 0 */
    __u16 state, is_futex;
    /* These two are source_wakeup.h's. The second is the stack pointer of its last futex call. */
    struct wakeup_detail wakeup;
    __u64 futex_place;
};

/* By the address of the task, which unlike its id survives an exec. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, WAIT_MAX_THREADS);
    __type(key, __u64);
    __type(value, struct thread_wait);
} thread_waits SEC(".maps");

/* The sample that the running thread has yet to take, if `is_due`. */
struct due_wait {
    __u64 is_due, weight, run_delay;
    struct wait_detail wait;
    __u64 task; /* the one that came at the last switch that was seen */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct due_wait);
} due_waits SEC(".maps");

static __always_inline struct due_wait *due_wait(void) {
    __u32 zero = 0;
    return bpf_map_lookup_elem(&due_waits, &zero);
}

static __always_inline struct thread_wait describe_wait(struct task_struct *task,
                                                        enum wait_state state, __u64 now) {
    return (struct thread_wait){
        .since = now,
        .run_delay = run_delay_of(task),
        .state = state,
        .is_futex = (event_is_on(EVENT_LOCK) || event_is_on(EVENT_WAKEUP)) &&
                    state == WAIT_SLEEPING &&
                    SAVED_REGISTER(saved_registers_of(task), syscall) == SYSCALL_FUTEX,
    };
}

static __always_inline bool is_wanted(const struct thread_wait *wait) {
    return event_is_on(EVENT_OFF_CPU) || (event_is_on(EVENT_LOCK) && wait->is_futex);
}

/* Returns the walk_ref of the current thread's sample, or -1 if there is none to take. */
__noinline int begin_due_sample(void) {
    struct due_wait *due = due_wait();
    if (!due)
        return -1;
    struct due_wait taken = *due;
    due->is_due = false;
    struct task_struct *task = current_task();
    walk_ref ref;
    /* Since its wait began, the thread may have moved to another cgroup. */
    struct sample_detail *detail =
        taken.is_due && in_scope(task) ? detail_begin(EVENT_OFF_CPU, taken.weight, &ref) : NULL;
    if (!detail)
        return -1;
    __u64 runnable = run_delay_of(task) - taken.run_delay;
    detail->wait = taken.wait;
    detail->wait.runnable = taken.wait.state == WAIT_RUNNABLE || runnable > taken.wait.duration
                                ? taken.wait.duration
                                : runnable;
    return (int)ref;
}

/* The thread left the scheduler by a way that has no hook here, and its stack has changed since. */
static __always_inline void sample_without_stack(void) {
    walk_ref ref = begin_due_sample();
    struct sample_detail *detail = detail_get(ref);
    if (!detail)
        return;
    ring_send(detail, DETAIL_SIZE_WITHOUT_TEXT, false);
    sample_finish_without_stack(ref, WALK_WAIT_OVER);
}

/* HotSpot wakes one of a monitor's waiters by timer, only for it to wait again. So the time of
 * waits that timed out is kept for as long as the thread goes back to sleep in the same place. */
static __always_inline void carry_timed_out(struct task_struct *task,
                                            const struct thread_wait *last,
                                            struct thread_wait *wait) {
    if (wait->state == WAIT_RUNNABLE && last)
        wait->futex_place = last->futex_place;
    else if (wait->is_futex)
        wait->futex_place = SAVED_REGISTER(saved_registers_of(task), sp);
    if (last && wait->futex_place && wait->futex_place == last->futex_place)
        wait->wakeup.timed_out = last->wakeup.timed_out;
}

static __always_inline void begin_wait(struct task_struct *task, bool preempted, __u64 now) {
    __u64 key = (__u64)task;
    if (task->flags & (PF_EXITING | PF_KTHREAD)) {
        if (task->flags & PF_EXITING)
            bpf_map_delete_elem(&thread_waits, &key);
        return;
    }
    struct thread_wait *known = bpf_map_lookup_elem(&thread_waits, &key);
    if (!known && !in_scope(task))
        return;
    if (known && known->since) /* the end of its last wait was not seen */
        count(COUNTER_MISSED_WAITS);
    struct thread_wait wait =
        describe_wait(task, preempted ? WAIT_RUNNABLE : wait_state_of(task), now);
    if (event_is_on(EVENT_WAKEUP))
        carry_timed_out(task, known, &wait);
    if (known)
        *known = wait;
    else if (bpf_map_update_elem(&thread_waits, &key, &wait, BPF_ANY) != 0)
        count(COUNTER_MISSED_WAITS);
}

/* Under 0.26 ms, 8 ms, 0.27 s, and longer. */
static __always_inline __u32 length_class(__u64 length) {
    return (length >> 18 != 0) + (length >> 23 != 0) + (length >> 28 != 0);
}

static __always_inline void end_wait(struct task_struct *task, struct due_wait *due, __u64 now) {
    __u64 key = (__u64)task;
    due->task = key;
    struct thread_wait *wait =
        FIELD(task, flags) & PF_KTHREAD ? NULL : bpf_map_lookup_elem(&thread_waits, &key);
    __u64 since = wait ? wait->since : 0;
    if (!wait || since == 0)
        return;
    wait->since = 0;
    __u64 length = now > since ? now - since : 0, weight = 0;
    if (wait->opened_by) {
        struct wait_end_record record = {{.type = RECORD_WAIT_END, .time = now},
                                         {visible_id(task), since}};
        ring_send(&record, sizeof(record), false); /* or else the next scan ends it */
    } else if (is_wanted(wait) && length) {
        __u32 kind = wait->is_futex ? BUCKET_FUTEX : BUCKET_WAIT;
        weight = subsample(kind + length_class(length), length, now);
    }
    due->is_due = weight || wait->wakeup.weight;
    if (due->is_due) {
        due->weight = weight;
        due->run_delay = wait->run_delay;
        due->wait = (struct wait_detail){since, length, .state = wait->state, wait->is_futex,
                                         .wakeup = wait->wakeup};
    }
    if (wait->wakeup.time)
        wait->wakeup.timed_out =
            wait->wakeup.by_timer ? wait->wakeup.timed_out + wait->wakeup.time - since : 0;
}

/* Some kernels skip the program at a few switches. The thread then ends its wait itself. */
__noinline int end_own_wait(void) {
    struct due_wait *due = due_wait();
    if (due)
        end_wait(current_task(), due, bpf_ktime_get_ns());
    return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *leaving, struct task_struct *coming) {
    struct due_wait *due = due_wait();
    if (!due)
        return 0;
    if (due->is_due)
        sample_without_stack();
    __u64 now = bpf_ktime_get_ns();
    begin_wait(leaving, preempted, now);
    end_wait(coming, due, now);
    return 0;
}

static __always_inline int take_due_sample(void *context) {
    struct due_wait *due = due_wait();
    if (due && due->task != bpf_get_current_task())
        end_own_wait();
    return due && due->is_due ? finish_begun_sample(context, begin_due_sample(), true) : 0;
}

SEC("tp_btf/sched_exit_tp")
int on_scheduler_exit(void *context) {
    return take_due_sample(context);
}

/* For kernels without that tracepoint. It misses preemptions within the kernel. */
SEC("fexit/schedule")
int on_schedule_return(void *context) {
    return take_due_sample(context);
}

#ifdef ARCH_ARM64
/* For kernels that refuse fexit too. It is on the first function that runs after a switch. */
SEC("kprobe")
int on_switch_end(void *context) {
    return take_due_sample(context);
}
#endif
