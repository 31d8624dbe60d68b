/* The wakeup event. Whoever ends a wait decides whether it is sampled, and then takes a sample of
 * itself. The waiter takes its own as it leaves the scheduler (source_wait.h), and the daemon joins
 * the two. */
#pragma once

#include "bpf/source_wait.h"

/* A wake-up runs with interrupts off, so one of each serves a CPU. */
struct waker_state {
    __u64 is_in_timer;
    struct unnamed_waker_record unnamed;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct waker_state);
} waker_states SEC(".maps");

static __always_inline struct waker_state *waker_state(void) {
    __u32 zero = 0;
    return bpf_map_lookup_elem(&waker_states, &zero);
}

static __always_inline int note_timer(bool is_in_timer) {
    struct waker_state *state = waker_state();
    if (state)
        state->is_in_timer = is_in_timer;
    return 0;
}

SEC("tp_btf/hrtimer_expire_entry")
int on_timer_start(void *context) {
    return note_timer(true);
}

SEC("tp_btf/hrtimer_expire_exit")
int on_timer_end(void *context) {
    return note_timer(false);
}

#define WAKER_NOT_DUE (-1)
#define WAKER_UNNAMED (-2)

/* Returns the walk_ref of the waker's sample, or one of those two. */
__noinline int begin_waker_sample(__u64 waiter) {
    struct thread_wait *wait = bpf_map_lookup_elem(&thread_waits, &waiter);
    struct waker_state *state = waker_state();
    __u64 since = wait ? wait->since : 0, now = since ? bpf_ktime_get_ns() : 0;
    if (!wait || !state || now <= since || wait->state == WAIT_RUNNABLE || wait->wakeup.time)
        return WAKER_NOT_DUE;
    wait->wakeup.time = now;
    wait->wakeup.by_timer = state->is_in_timer;
    __u64 length = now - since + (state->is_in_timer ? 0 : wait->wakeup.timed_out);
    wait->wakeup.weight = subsample(BUCKET_WAKEUP + length_class(length), length, now);
    if (!wait->wakeup.weight || state->is_in_timer)
        return WAKER_NOT_DUE;

    struct wait_key woken = {settings.pid_namespace
                                 ? id_in_own_namespace(waiter)
                                 : BPF_CORE_READ((struct task_struct *)waiter, pid),
                             since};
    struct task_struct *task = current_task();
    if (!in_scope(task) || !visible_pid(task)) {
        state->unnamed.header = (struct record_header){RECORD_UNNAMED_WAKER, 0, now};
        state->unnamed.woken = woken;
        return WAKER_UNNAMED;
    }
    walk_ref ref;
    struct sample_detail *detail = detail_begin(EVENT_WAKEUP, 0, &ref);
    if (!detail)
        return WAKER_NOT_DUE;
    detail->woken = woken;
    return (int)ref;
}

static __always_inline int send_unnamed_waker(void *context) {
    struct waker_state *state = waker_state();
    if (!state)
        return 0;
    struct unnamed_waker_record *record = &state->unnamed;
    __u64 size = bpf_get_stack(context, record->words, sizeof(record->words), 0);
    __asm__ volatile("" : "+r"(size));
    if (size > sizeof(record->words))
        size = 0;
    record->word_count = size / sizeof(__u64);
    ring_send(record, sizeof(*record) - sizeof(record->words) + size, false);
    return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *waiter) {
    int ref = begin_waker_sample((__u64)plain_task(waiter));
    return ref == WAKER_UNNAMED ? send_unnamed_waker(ctx) : finish_begun_sample(ctx, ref, true);
}
