/* Tells the daemon of processes that start, exec and end, and grows a process-tree scope.
 *
 * - Threads make no records. A process ends with the last of its threads, whichever that is.
 * - A child joins the scope at its fork, before it has run, and a recorded command at its exec.
 *   A member leaves only when the kernel frees its task.
 * - A record or a member that finds no room is counted as missed. */
#pragma once

#include "bpf/seen.h"
#include "bpf/task.h"
#include "bpf/user.h"

#define MAX_UNRELEASED_THREADS 256
/* 8 MiB, which is more than a shell has. */
#define MIN_NOTED_PEAK_PAGES (8 << 20 >> PAGE_SHIFT)

/* The kernel's peak of a process starts at the peak of what it was before its exec. After a vfork
 * that is the parent's, so `true` can seem as large as the JVM that ran it. This holds that
 * starting value, in pages. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, struct scope_key);
    __type(value, __u64);
} peaks_at_exec SEC(".maps");

static __always_inline bool scope_is_tree(void) {
    return settings.scope == SCOPE_PROCESS || settings.scope == SCOPE_COMMAND;
}

static __always_inline void join_scope(struct task_struct *task) {
    struct scope_key key = process_key(task);
    __u8 member = true;
    if (bpf_map_update_elem(&scope_members, &key, &member, BPF_ANY) != 0)
        count(COUNTER_MISSED_SCOPE_MEMBERS);
}

/* False for a process that the daemon cannot see. */
static __always_inline bool describe(struct process_record *record, enum record_type type,
                                     struct task_struct *task) {
    record->header = (struct record_header){.type = type, .time = bpf_ktime_get_ns()};
    record->parent_pid = visible_pid(FIELD(task, real_parent));
    record->namespace_pid = innermost_pid(task);
    return identify(task, &record->task);
}

static __always_inline void send_process_record(void *record, __u64 size) {
    if (!ring_send(record, size, false))
        count(COUNTER_MISSED_PROCESS_EVENTS);
}

/* The daemon may be leaving the side band alone, but has to open a new program while it runs, and
 * find a new cgroup's path while that exists. */
static __always_inline bool is_new_exec(struct task_struct *task,
                                        const struct process_record *record) {
    struct inode *inode = FIELD(FIELD(FIELD(task, mm), exe_file), f_inode);
    __u64 program = FIELD(inode, i_ino) ^ (__u64)FIELD(inode, i_generation) << 32;
    return is_first_sight(record->task.cgroup_id, program, record->header.time);
}

/* The arguments end where the environment begins, which is never read. */
static __always_inline void send_exec(struct task_struct *task) {
    struct exec_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (!record) {
        count(COUNTER_MISSED_PROCESS_EVENTS);
        return;
    }
    __u64 start = FIELD(FIELD(task, mm), arg_start);
    __u64 size = FIELD(FIELD(task, mm), arg_end) - start;
    record->is_whole = size <= EXEC_ARGUMENTS_SIZE;
    __asm__ volatile("" : "+r"(size)); /* so that the verifier sees the bound on this very value */
    if (size > EXEC_ARGUMENTS_SIZE)
        size = EXEC_ARGUMENTS_SIZE;
    record->size = size;
    if (bpf_probe_read_user(record->arguments, size, (const void *)start) != 0)
        record->size = record->is_whole = 0;

    if (describe(&record->process, RECORD_EXEC, task))
        bpf_ringbuf_submit(record, ring_wakeup(is_new_exec(task, &record->process)));
    else
        bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
}

/* The kernel adds a thread's time to the process's only when it releases the thread. */
static __always_inline __u64 process_cpu_time(struct signal_struct *signal) {
    __u64 time = BPF_CORE_READ(signal, sum_sched_runtime);
    struct list_head *head = __builtin_preserve_access_index(&signal->thread_head);
    struct list_head *node = BPF_CORE_READ(head, next);
    for (int i = 0; i < MAX_UNRELEASED_THREADS && node && node != head; i++) {
        struct task_struct *thread = NULL;
        thread = (struct task_struct *)((char *)node - bpf_core_field_offset(thread->thread_node));
        time += BPF_CORE_READ(thread, se.sum_exec_runtime);
        node = BPF_CORE_READ(node, next);
    }
    return time;
}

static __always_inline void note_peak_at_exec(struct task_struct *task) {
    struct scope_key key = process_key(task);
    __u64 pages = BPF_CORE_READ(task, signal, maxrss);
    if (pages >= MIN_NOTED_PEAK_PAGES)
        bpf_map_update_elem(&peaks_at_exec, &key, &pages, BPF_ANY);
}

/* 0 where the last program stayed under the peak that it started with, which hides its own. */
static __always_inline __u64 take_own_peak(struct task_struct *task) {
    struct scope_key key = process_key(task);
    __u64 pages = BPF_CORE_READ(task, signal, maxrss);
    __u64 *at_exec = bpf_map_lookup_elem(&peaks_at_exec, &key);
    if (!at_exec)
        return pages;
    bool is_own = pages > *at_exec;
    bpf_map_delete_elem(&peaks_at_exec, &key);
    return is_own ? pages : 0;
}

static __always_inline void send_exit(struct task_struct *task) {
    struct signal_struct *signal = BPF_CORE_READ(task, signal);
    struct exit_record record = {
        .wait_status = BPF_CORE_READ(signal, flags) & SIGNAL_GROUP_EXIT
                           ? BPF_CORE_READ(signal, group_exit_code)
                           : BPF_CORE_READ(task, group_leader, exit_code),
        .was_oom_victim = BPF_CORE_READ(signal, oom_mm) != NULL,
        .cpu_time = process_cpu_time(signal),
        .peak_pages = take_own_peak(task),
    };
    if (describe(&record.process, RECORD_EXIT, task))
        send_process_record(&record, sizeof(record));
}

static __always_inline bool leads_process(struct task_struct *task) {
    return FIELD(task, pid) == FIELD(task, tgid);
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *creator, struct task_struct *child) {
    if (!leads_process(child))
        return 0;
    bool creator_in_scope = in_scope(creator);
    if (scope_is_tree() && creator_in_scope)
        join_scope(child);

    struct fork_record record = {0};
    if (!in_scope(child) || !describe(&record.process, RECORD_FORK, child))
        return 0;
    if (creator_in_scope)
        identify(creator, &record.creator);
    send_process_record(&record, sizeof(record));
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task) {
    if (settings.scope == SCOPE_COMMAND && visible_pid(task) == settings.root_pid)
        join_scope(task);
    if (!in_scope(task))
        return 0;
    note_peak_at_exec(task);
    send_exec(task);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task) {
    /* The main thread can end before the others. */
    if (in_scope(task) && FIELD(FIELD(task, signal), live.counter) == 0)
        send_exit(task);
    return 0;
}

/* Later than the exit, since a process still runs for a while after that. */
SEC("tp_btf/sched_process_free")
int BPF_PROG(on_free, struct task_struct *task) {
    if (scope_is_tree() && leads_process(task)) {
        struct scope_key key = process_key(task);
        bpf_map_delete_elem(&scope_members, &key);
    }
    return 0;
}
