/* The run event: each turn of a thread on a CPU, with the time that the scheduler charged for it.
 *
 * A CPU sends so many turns a second singly. Beyond that it sums each thread's turns, so a storm
 * loses their times but none of their total. The daemon has each CPU send its sums, and the turn
 * that is under way, a few times a second. That runs in an interrupt on the CPU itself, and a
 * switch runs with interrupts off, so the two never meet. */
#pragma once

#include "bpf/detail.h"

#define RUN_SUMS 512
#define RUN_STREAM (1U << 31) /* no walk has it */
/* Each single turn runs up settings.single_run_cost of this. */
#define MAX_RUN_DEBT 1000000000ULL

struct run_sum {
    struct sample_record sample;
    struct run_detail run;
    __u64 cpu_time; /* 0 in a free one */
};

/* By thread id, modulo their number. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, RUN_SUMS);
    __type(key, __u32);
    __type(value, struct run_sum);
} run_sums SEC(".maps");

/* The turn that is under way. */
struct turn {
    __u64 task, since, cpu_time;
    __u64 paid_at;
    struct sample_detail outgoing;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct turn);
} turns SEC(".maps");

static __always_inline struct turn *present_turn(void) {
    __u32 zero = 0;
    return bpf_map_lookup_elem(&turns, &zero);
}

__noinline int send_run_sum(__u32 index) {
    struct run_sum *sum = bpf_map_lookup_elem(&run_sums, &index);
    struct turn *turn = present_turn();
    if (!sum || !turn || !sum->cpu_time)
        return 0;
    struct sample_record *sample = &sum->sample;
    sample->event = EVENT_RUN;
    sample->status = WALK_WHOLE;
    sample->cpu = bpf_get_smp_processor_id();
    sample->header =
        (struct record_header){RECORD_SAMPLE, RUN_STREAM | sample->cpu, sum->run.until};

    struct sample_detail *detail = &turn->outgoing;
    detail->header = sample->header;
    detail->header.type = RECORD_DETAIL;
    detail->value = sum->cpu_time;
    detail->run = sum->run;
    sum->cpu_time = 0;
    count(COUNTER_SAMPLES_TAKEN);
    ring_send(detail, DETAIL_SIZE_WITHOUT_TEXT, false);
    if (!ring_send(sample, sizeof(*sample), false))
        count(COUNTER_LOST_RING_FULL);
    return 0;
}

/* What the task has run since the turn began, or since part of it was last counted. */
static __always_inline __u64 uncounted_time(const struct turn *turn, struct task_struct *task,
                                            __u64 now) {
    __u64 cpu_time = FIELD(task, se.sum_exec_runtime);
    if (turn->task == (__u64)task)
        return cpu_time - turn->cpu_time;
    /* Some kernels skip the program at a few switches. The scheduler's own mark is nearly right. */
    count(COUNTER_MISSED_RUN_STARTS);
    __u64 guess = cpu_time - FIELD(task, se.prev_sum_exec_runtime);
    return guess < now - turn->since ? guess : now - turn->since;
}

static __always_inline bool may_send_singly(struct turn *turn, __u64 now) {
    if (turn->paid_at > now + MAX_RUN_DEBT || ring_fuller_than(4))
        return false;
    turn->paid_at = (turn->paid_at > now ? turn->paid_at : now) + settings.single_run_cost;
    return true;
}

static __always_inline void count_turn(struct turn *turn, struct task_struct *task, bool has_ended,
                                       __u64 now) {
    if (!turn->since || FIELD(task, pid) == 0 || !in_scope(task) || !visible_pid(task))
        return;
    __u32 tid = visible_id(task), index = tid % RUN_SUMS;
    struct run_sum *sum = bpf_map_lookup_elem(&run_sums, &index);
    if (!sum)
        return;
    bool is_single = has_ended && may_send_singly(turn, now);
    if (is_single || sum->sample.task.tid != tid ||
        sum->sample.task.exec_id != FIELD(task, self_exec_id))
        send_run_sum(index);
    if (!sum->cpu_time) {
        identify(task, &sum->sample.task);
        sum->run = (struct run_detail){.since = turn->since};
    } else if (has_ended) {
        count(COUNTER_MISSED_SINGLE_RUNS);
    }
    sum->cpu_time += uncounted_time(turn, task, now) ?: has_ended;
    sum->run.until = now;
    sum->run.switches += has_ended;
    if (is_single)
        send_run_sum(index);
}

static __always_inline void begin_turn(struct turn *turn, struct task_struct *task, __u64 now) {
    turn->task = (__u64)task;
    turn->since = now;
    turn->cpu_time = FIELD(task, se.sum_exec_runtime);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_turn, bool preempted, struct task_struct *leaving, struct task_struct *coming) {
    struct turn *turn = present_turn();
    if (!turn)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    count_turn(turn, current_task(), true, now);
    begin_turn(turn, coming, now);
    return 0;
}

SEC("raw_tp")
int send_turns(void *context) {
    struct turn *turn = present_turn();
    if (!turn)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    count_turn(turn, current_task(), false, now);
    begin_turn(turn, current_task(), now);
    for (__u32 index = 0; index < RUN_SUMS; index++)
        send_run_sum(index);
    return 0;
}
