/* The growth event, on the kernel's count of a process's anonymous pages.
 *
 * The kernel gathers small changes, by CPU or before Linux 6.2 by thread, and adds them to that
 * count some dozens of pages at a time. A huge page is added at once. So the fault that raises the
 * count is a fair sample of those before it, and the rise is what it stands for. At every other
 * fault the program only sees that nothing has changed. */
#pragma once

#include "bpf/detail.h"

#define MM_ANONPAGES 1
#define GROWTH_MAX_PROCESSES 4096
/* Short-lived programs touch far more than a leak does, and so have a bucket of their own. */
#define YOUNG_PROCESS_AGE 10000000000ULL
/* A process's stride is at most this long, or this part of what it has touched lately. */
#define MAX_SMALL_GROWTH_STRIDE (32 << 20)
#define OWN_GROWTH_STRIDES 8

struct percpu_counter {
    __s64 count;
} KERNEL_TYPE;

struct mm_struct___by_cpu {
    struct percpu_counter rss_stat[4];
} KERNEL_TYPE;

typedef struct {
    __s64 counter;
} KERNEL_TYPE atomic64_t;

struct mm_rss_stat {
    atomic64_t count[4];
} KERNEL_TYPE;

struct mm_struct___by_thread {
    struct mm_rss_stat rss_stat;
} KERNEL_TYPE;

#define COUNTS_BY_CPU bpf_core_field_exists(((struct mm_struct___by_cpu *)0)->rss_stat[0].count)

struct growth_account {
    __s64 pages;
    __u64 start_time;           /* of its process: another may get the same address */
    __u64 window_start, volume; /* which is halved with each window */
    struct stride stride;
};

/* By the address of the process's memory. One that gives way loses one rise of its count. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, GROWTH_MAX_PROCESSES);
    __type(key, __u64);
    __type(value, struct growth_account);
} growth_accounts SEC(".maps");

struct last_count {
    __u64 memory;
    __s64 pages;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct last_count);
} last_counts SEC(".maps");

/* Before it frees pages, an older kernel adds what the thread has gathered. */
static __always_inline bool is_late_rise(struct task_struct *task) {
    __u64 call = COUNTS_BY_CPU ? 0 : SAVED_REGISTER(saved_registers_address(task), syscall);
    return call == SYSCALL_MUNMAP || call == SYSCALL_BRK || call == SYSCALL_MADVISE;
}

/* A neighbour's storm must not hide a leak. */
static __always_inline void limit_stride(struct growth_account *account, __u64 bytes, __u64 now) {
    __u64 windows = (now - account->window_start) / SUBSAMPLING_WINDOW;
    account->window_start += windows * SUBSAMPLING_WINDOW;
    account->volume = (windows < 64 ? account->volume >> windows : 0) + bytes;
    __u64 share = account->volume / OWN_GROWTH_STRIDES;
    account->stride.max_length = share > MAX_SMALL_GROWTH_STRIDE ? share : MAX_SMALL_GROWTH_STRIDE;
    if (account->stride.length > 2 * account->stride.max_length)
        account->stride.length = 0;
}

/* Returns the walk_ref of a sample, or -1 if none is due. */
__noinline int begin_growth_sample(void) {
    __u32 zero = 0;
    const struct last_count *last = bpf_map_lookup_elem(&last_counts, &zero);
    if (!last)
        return -1;
    struct last_count now = *last;
    struct growth_account *account = bpf_map_lookup_elem(&growth_accounts, &now.memory);
    __s64 rise = account ? now.pages - account->pages : 0;
    if (account)
        account->pages = now.pages;
    /* A fork and the kernel's own threads change the counts of other processes. */
    struct task_struct *task = current_task();
    if (!in_scope(task) || (__u64)FIELD(task, mm) != now.memory)
        return -1;
    __u64 start_time = FIELD(FIELD(task, group_leader), start_time);
    if (!account || account->start_time != start_time) {
        struct growth_account first = {.pages = now.pages, .start_time = start_time};
        bpf_map_update_elem(&growth_accounts, &now.memory, &first, BPF_ANY);
        return -1;
    }
    if (rise <= 0 || !has_user_stack(task) || is_late_rise(task))
        return -1;

    __u64 time = bpf_ktime_get_ns(), bytes = rise << PAGE_SHIFT;
    limit_stride(account, bytes, time);
    __u64 weight = subsample_along(BUCKET_GROWTH + (time - start_time < YOUNG_PROCESS_AGE),
                                   &account->stride, bytes, time);
    walk_ref ref;
    return weight && detail_begin(EVENT_GROWTH, weight, &ref) ? (int)ref : -1;
}

SEC("tp_btf/rss_stat")
int BPF_PROG(on_page_count, struct mm_struct *memory, int member) {
    if (member != MM_ANONPAGES)
        return 0;
    __u32 zero = 0;
    struct last_count *last = bpf_map_lookup_elem(&last_counts, &zero);
    /* The verifier of Linux 5.10 allows no plain load from the older form. */
    __s64 pages = COUNTS_BY_CPU
                      ? ((struct mm_struct___by_cpu *)memory)->rss_stat[MM_ANONPAGES].count
                      : BPF_CORE_READ((struct mm_struct___by_thread *)memory,
                                      rss_stat.count[MM_ANONPAGES].counter);
    if (!last || (last->pages == pages && last->memory == (__u64)memory))
        return 0;
    *last = (struct last_count){(__u64)memory, pages};
    return finish_begun_sample(ctx, begin_growth_sample(), false);
}
