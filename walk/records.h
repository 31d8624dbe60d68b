/* What the BPF programs and the daemon tell each other: settings, counters and ring records.
 * Process and thread ids are those of the daemon's pid namespace; times are CLOCK_MONOTONIC.
 *
 * The BPF object is built into the program that reads these, so they have no version and may
 * change freely. Both compilers must lay them out alike, which is why all fields have fixed
 * sizes. Every record starts with a record_header. */
#pragma once

#include <linux/types.h>

#define COMM_SIZE 16
#define KERNEL_MAX_FRAMES 127
#define USER_MAX_FRAMES 512
/* Of an interpreter, those that only mark an entry from native code included. */
#define CAPTURE_MAX_FRAMES 512
/* A captured frame may have a word for its line, and a capture ends with its thread. A frame of
 * generated code may take three words. */
#define SAMPLE_MAX_WORDS (KERNEL_MAX_FRAMES + 2 * CAPTURE_MAX_FRAMES + 1 + 3 * USER_MAX_FRAMES)

#define STACK_PAGE_SIZE 4096
#define STACK_COPY_MAX_PAGES 64
#define STACK_COPY_MAX_SIZE (1ULL * STACK_COPY_MAX_PAGES * STACK_PAGE_SIZE)
/* Of a longer stack this much of the end is copied too. What lies between is often one huge frame,
 * in which a thread's entry function keeps an interpreter's own stack. */
#define STACK_COPY_END_SIZE (4ULL * STACK_PAGE_SIZE)

#define SCOPE_MAX_CGROUPS 64

enum scope_kind {
    SCOPE_MACHINE,
    SCOPE_CGROUPS,
    SCOPE_PROCESS, /* `root_pid` and what it starts from now on */
    SCOPE_COMMAND, /* the same, from the next exec of `root_pid` */
};

struct scope_key {
    __u64 id;         /* a cgroup's, or a process's in the initial namespace */
    __u64 start_time; /* the process's */
};

/* Fixed before loading, so that the verifier removes the branches not taken. */
struct settings {
    __u32 scope;
    __u32 root_pid;
    __u32 pid_namespace; /* its inode number, or 0 for the initial one */
    __u32 ring_size;
    __u32 events;             /* a bit for each enum event_id */
    __u32 samples_per_window; /* see subsampling.h */
    __u32 copied_byte_cost;   /* likewise */
    __u32 growth_strides;     /* likewise */
    __u32 single_run_cost;    /* see source_run.h */
    __u32 bio_queued_flag;    /* see daemon/kernel/hooks.h */
    __u32 skips_lines;        /* the daemon keeps none */
    __u32 page_shift;         /* these two differ between arm64's kernels */
    __u32 address_bits;       /* of a user address */
};

enum counter {
    COUNTER_SAMPLES_TAKEN,
    COUNTER_LOST_RING_FULL,
    COUNTER_LOST_NESTED,
    COUNTER_MISSED_PROCESS_EVENTS,
    COUNTER_MISSED_SCOPE_MEMBERS,
    COUNTER_MISSED_DEFERRED_SAMPLES,
    COUNTER_MISSED_WAITS,
    COUNTER_MISSED_THROTTLED_REQUESTS,
    COUNTER_MISSED_SINGLE_RUNS,
    COUNTER_MISSED_RUN_STARTS,
    COUNTER_MISSED_ALLOCATIONS,
    COUNTER_MISSED_CALLS,
    COUNTER_COUNT,
};

enum event_id {
    EVENT_CPU,
    EVENT_OFF_CPU,
    EVENT_LOCK,
    EVENT_DISK,
    EVENT_FAULT,
    EVENT_ALLOC,
    EVENT_WAKEUP,
    EVENT_RUN,
    EVENT_GROWTH,
    EVENT_MALLOC,
    EVENT_CALL,
    EVENT_SAMPLED_WAITS, /* a cheap way to record off-cpu and lock */
    EVENT_COUNT,
};

enum record_type {
    RECORD_SAMPLE,
    RECORD_WALK_POSITION,
    RECORD_STACK_PAGE,
    RECORD_NAME,   /* in capture.h */
    RECORD_DETAIL, /* these five are in source_records.h */
    RECORD_DISK_DONE,
    RECORD_WAIT_END,
    RECORD_UNNAMED_WAKER,
    RECORD_BLOCK_FREED,
    RECORD_FORK,
    RECORD_EXEC,
    RECORD_EXIT,
};

struct record_header {
    __u32 type;
    __u32 stream; /* the records of one hand-over share this; a stream has one at a time */
    __u64 time;
};

struct task_identity {
    __u32 pid, tid;
    __u64 start_time; /* the process's, in CLOCK_BOOTTIME: with `pid` it is unique */
    __u64 exec_id;    /* changes with every exec */
    __u64 cgroup_id;
    __u32 uid;
    __u32 is_kernel_thread;
    char process_name[COMM_SIZE], thread_name[COMM_SIZE];
};

/* Its 64-bit words follow it: the kernel's frames, then the user stack's and an interpreter's,
 * which their types tell apart. Each come innermost first. */
struct sample_record {
    struct record_header header;
    struct task_identity task;
    __u8 event;
    __u8 is_urgent; /* its process must be read while it lives */
    __u16 status;   /* enum walk_status */
    struct {
        __u8 runtime;
        __u8 status; /* enum capture_status */
    } capture;
    __u16 is_32_bit;
    __u32 cpu;
    __u16 kernel_words, word_count;
};

struct stack_page_record {
    struct record_header header;
    __u64 address;
    __u64 size;
    __u8 bytes[STACK_PAGE_SIZE];
};

/* The start of RECORD_FORK, RECORD_EXEC and RECORD_EXIT, which tell of whole processes only. */
struct process_record {
    struct record_header header;
    struct task_identity task;
    __u32 parent_pid;
    __u32 namespace_pid; /* in the innermost namespace */
};

struct fork_record {
    struct process_record process;
    struct task_identity creator; /* whose memory it copied; zero if that is out of scope */
};

#define EXEC_ARGUMENTS_SIZE 2048

struct exec_record {
    struct process_record process;
    __u32 size;     /* of `arguments`, each of which ends with a NUL */
    __u32 is_whole; /* else the rest is in /proc */
    char arguments[EXEC_ARGUMENTS_SIZE];
};

struct exit_record {
    struct process_record process;
    __u32 wait_status;
    __u32 was_oom_victim;
    __u64 cpu_time;
    __u64 peak_pages;
};
