/* The alloc event, on uprobes where HotSpot tells its flight recorder of a slow-path allocation. */
#pragma once

#include "bpf/detail.h"
#include "bpf/tlab_account.h"

#define ALLOC_MAX_THREADS 16384

struct alloc_thread {
    __u64 tid, start_time;
};

/* A thread that gives way loses the bytes of one buffer. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, ALLOC_MAX_THREADS);
    __type(key, struct alloc_thread);
    __type(value, struct tlab_account);
} alloc_threads SEC(".maps");

/* By pid. Subsampling spares the walk but not the trap, so the daemon watches how many there are.
 */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PROBED_MAX_PROCESSES);
    __type(key, __u32);
    __type(value, __u64);
} probe_traps SEC(".maps");

static __always_inline void count_trap(void) {
    __u32 pid = visible_pid(current_task());
    __u64 *traps = bpf_map_lookup_elem(&probe_traps, &pid);
    if (traps)
        __sync_fetch_and_add(traps, 1);
}

/* What HotSpot has counted for its Thread, or TLAB_COUNT_UNKNOWN. */
static __always_inline __u64 read_allocated_bytes(struct task_struct *task, __u64 thread) {
    struct step_layout_key key = {visible_pid(task),
                                  FIELD(FIELD(task, group_leader), start_boottime),
                                  FIELD(task, self_exec_id)};
    const struct step_layout *found = bpf_map_lookup_elem(&step_layouts, &key);
    const struct hotspot_layout *layout =
        found && found->runtime == RUNTIME_HOTSPOT ? (const void *)found->bytes : NULL;
    __u64 bytes;
    if (!layout || layout->thread_allocated_bytes.size != sizeof(bytes) ||
        bpf_probe_read_user(&bytes, sizeof(bytes),
                            (const void *)(thread + layout->thread_allocated_bytes.offset)) != 0)
        return TLAB_COUNT_UNKNOWN;
    return bytes;
}

/* Begins a sample, if one is due, and returns its walk_ref or -1. */
__noinline int begin_sample_if_due(__u64 bytes, __u64 klass, __u64 object_size) {
    __u64 weight = subsample(BUCKET_ALLOC, bytes, bpf_ktime_get_ns());
    walk_ref ref;
    struct sample_detail *detail = weight ? detail_begin(EVENT_ALLOC, weight, &ref) : NULL;
    if (!detail)
        return -1;
    detail->alloc = (struct alloc_detail){klass, object_size};
    return (int)ref;
}

static __always_inline void sample_unseen_bytes(__u64 bytes) {
    walk_ref ref = begin_sample_if_due(bytes, 0, bytes);
    struct sample_detail *detail = detail_get(ref);
    if (!detail)
        return;
    ring_send(detail, DETAIL_SIZE_WITHOUT_TEXT, false);
    sample_finish_without_stack(ref, WALK_ALLOCATION_UNSEEN);
}

/* Returns as begin_sample_if_due(). `tlab_size` is 0 for an object outside a buffer. This is apart
 * from the walk, which needs nearly all of the stack. */
__noinline int begin_alloc_sample(__u64 klass, __u64 object_size, __u64 tlab_size, __u64 thread) {
    count_trap();
    struct task_struct *task = current_task();
    if (!in_scope(task))
        return -1;

    struct alloc_thread key = {FIELD(task, pid), FIELD(task, start_boottime)};
    const struct tlab_account *known = bpf_map_lookup_elem(&alloc_threads, &key);
    struct tlab_account account = known ? *known : (struct tlab_account){0};
    struct tlab_bytes bytes = tlab_size ? tlab_account_refill(&account, object_size, tlab_size,
                                                              read_allocated_bytes(task, thread))
                                        : tlab_account_outside(&account, object_size);
    bpf_map_update_elem(&alloc_threads, &key, &account, BPF_ANY);

    if (bytes.unseen)
        sample_unseen_bytes(bytes.unseen);
    return begin_sample_if_due(bytes.of_object, klass, object_size);
}

/* Its arguments are the Klass, the object, the buffer's size, the object's, and the Thread. */
SEC("uprobe")
int on_new_tlab(struct saved_registers *call) {
    walk_ref ref = begin_alloc_sample(CALL_ARGUMENT_1(call), CALL_ARGUMENT_4(call),
                                      CALL_ARGUMENT_3(call), CALL_ARGUMENT_5(call));
    return finish_begun_sample(call, ref, false);
}

/* The same, without a buffer. */
SEC("uprobe")
int on_outside_tlab(struct saved_registers *call) {
    walk_ref ref =
        begin_alloc_sample(CALL_ARGUMENT_1(call), CALL_ARGUMENT_3(call), 0, CALL_ARGUMENT_4(call));
    return finish_begun_sample(call, ref, false);
}
