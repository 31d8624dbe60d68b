/* What the sources of events other than cpu tell the daemon, beyond a sample's stack. */
#pragma once

#include "walk/walk.h"

#define DETAIL_TEXT_SIZE 256
#define DISK_MAX_PENDING 8192
#define PROBED_MAX_PROCESSES 256
#define WAIT_MAX_THREADS 32768
#define MALLOC_MAX_BLOCKS 131072
#define CALL_MAX_SITES 65536

enum disk_operation {
    DISK_READ,
    DISK_WRITE,
    DISK_FLUSH,
};

enum wait_state {
    WAIT_SLEEPING,
    WAIT_UNINTERRUPTIBLE,
    WAIT_RUNNABLE,
    WAIT_NONE, /* on a CPU */
};

/* A thread's wait is known by its start. */
struct wait_key {
    __u64 tid, since;
};

/* The end of a wait, as the wakeup event has it. */
struct wakeup_detail {
    __u64 weight; /* what it stands for, or 0 if it was passed over */
    __u64 time;
    __u64 timed_out; /* how long the waits just before lasted, which a timer ended in this place */
    __u64 by_timer;  /* else the waker sends a record of its own */
};

struct wait_detail {
    __u64 since, duration;
    __u64 runnable; /* the end of the duration that was spent waiting for a CPU */
    __u16 state;    /* enum wait_state, of the part before that */
    __u16 is_futex;
    __u32 is_open; /* the thread was still waiting, so there is no duration */
    struct wakeup_detail wakeup;
    __u32 survey_period; /* the daemon's: if not 0, this is an estimate of many waits */
    __u32 place;         /* likewise */
};

struct run_detail {
    __u64 since, until, switches;
};

/* Memory that an allocator gave out. */
struct block_key {
    __u32 pid, exec_id;
    __u64 address;
};

struct malloc_detail {
    struct block_key block; /* zeros if its end cannot be followed */
    __u64 size;
    __u64 serial; /* the daemon's */
};

/* In the `function` of a call_key, beside the address of a method's name. */
#define CALL_IS_JAVA (1ULL << 63)

struct call_key {
    __u32 pid, exec_id;
    __u64 function, caller;
};

struct disk_detail {
    __u64 bio; /* the key of a disk_done_record to come, or 0 */
    __u64 requests;
    __u64 latency; /* the daemon's to fill in */
    __u64 operation;
};

struct fault_detail {
    __u64 file;
    __u32 path_size;  /* of the names in `text`: the file's, then its folders', each with a NUL */
    __u16 path_whole; /* they reach the root */
    __u16 found_mapping;
};

struct alloc_detail {
    __u64 klass, object_size;
};

/* RECORD_DETAIL comes before its sample, with the same stream and time. */
struct sample_detail {
    struct record_header header;
    __u64 value; /* what the sample stands for, events that were passed over included */
    union {
        struct wait_detail wait;
        struct disk_detail disk;
        struct fault_detail fault;
        struct alloc_detail alloc;
        struct wait_key woken; /* with the waker's sample */
        struct run_detail run;
        struct malloc_detail malloc;
        struct call_key call;
    };
    char text[DETAIL_TEXT_SIZE]; /* a device, a path, a class or a method; not sent with a wait */
};

struct disk_done_record {
    struct record_header header;
    __u64 bio, submitted_at;
    __u64 was_missed; /* it completed at some earlier time */
};

struct block_freed_record {
    struct record_header header;
    struct block_key block;
};

/* RECORD_WAIT_END, for a wait that a scan has opened. */
struct wait_end_record {
    struct record_header header;
    struct wait_key key;
};

/* For a wait that was ended while a task outside the scope ran. It has nothing of that task: the
 * kernel's frames only tell whether an interrupt was the waker. */
struct unnamed_waker_record {
    struct record_header header;
    struct wait_key woken;
    __u64 word_count;
    __u64 words[KERNEL_MAX_FRAMES];
};

/* The daemon sets this before each scan for threads that are stuck. */
struct wait_scan {
    __u64 min_age;
    __u64 allowance; /* how many waits may still be opened */
};

/* A scan writes a wait_key for each open wait. One that it has just opened has this bit in its tid,
 * and is followed by a stuck_thread and that thread's kernel frames. */
#define WAIT_NEWLY_OPENED (1ULL << 32)

/* Where a thread that is off its CPU stands. That holds for as long as `switches` does. */
struct thread_stop {
    __u64 switches;
    struct walk_position position;
    __u32 status; /* enum walk_status */
    __u16 state;  /* enum wait_state */
    __u16 is_futex;
};

/* The arguments of look_at_thread(). */
struct thread_handle {
    __u64 task, started_at, registers;
};

struct stuck_thread {
    struct sample_record sample;
    struct wait_detail wait;
    struct thread_handle handle;
    struct thread_stop stop;
    __u64 stack_end, thread_pointer;
};

/* A survey writes one for each thread that has no mark. */
struct surveyed_thread {
    __u32 tid;
    __u32 place; /* alike for the threads of a process that seem to wait in the same call */
    __u32 state; /* enum wait_state */
    __u16 awaits_child;
    __u16 pauses; /* it awaits a child, a timer or events */
    __u64 started_at, cpu_time, run_delay;
    __u64 sleeps, switches;
};

/* The daemon marks a thread that has long been asleep. While that holds, a survey only notes that
 * it has seen the thread. Threads whose ids are alike share a mark, and the last to set it wins. */
struct thread_mark {
    __u32 fingerprint, survey;
};

static inline __attribute__((always_inline)) __u32 sleep_fingerprint(__u32 tid, __u64 cpu_time) {
    return (cpu_time + ((__u64)tid << 40)) * 0x9e3779b97f4a7c15ULL >> 32 | 1;
}

/* The daemon maps this. Both arrays are by a thread's id, modulo their size. */
struct survey_orders {
    __u32 survey;
    __u32 takes_stacks; /* in place of a survey, write a stuck_thread for each that is chosen */
    __u8 is_chosen[WAIT_MAX_THREADS];
    struct thread_mark marks[WAIT_MAX_THREADS];
};
