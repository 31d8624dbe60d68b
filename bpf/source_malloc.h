/* The malloc event, on uprobes at the entries of an allocator's functions and at their return
 * instructions. The kernel's own return probes are not used: they change the return address, which
 * ends a program whose `operator new` throws, and some seccomp filters kill for them.
 *
 * An entry notes the call, and its return is known by the stack pointer. Calls that the allocator
 * makes of itself meanwhile are passed over. */
#pragma once

#include "bpf/detail.h"

#define MALLOC_MAX_THREADS 16384
#define MALLOC_SIZE_CLASSES 8
#define MALLOC_CALLER_CLASSES 8

struct allocator_call {
    __u64 sp; /* 0 once it has returned */
    __u64 function, caller;
    __u64 size;
    __u64 result_at; /* where the function puts the address, or 0 if it returns it */
};

/* By thread. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MALLOC_MAX_THREADS);
    __type(key, __u64);
    __type(value, struct allocator_call);
} allocator_calls SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MALLOC_MAX_BLOCKS);
    __type(key, struct block_key);
    __type(value, __u8);
} sampled_blocks SEC(".maps");

static __always_inline struct block_key block_key_of(__u64 address) {
    struct task_struct *task = current_task();
    return (struct block_key){visible_pid(task), FIELD(task, self_exec_id), address};
}

__noinline int free_block(__u64 address) {
    if (!address || !in_scope(current_task()))
        return 0;
    struct block_freed_record record = {.block = block_key_of(address)};
    if (!bpf_map_lookup_elem(&sampled_blocks, &record.block))
        return 0;
    bpf_map_delete_elem(&sampled_blocks, &record.block);
    record.header = (struct record_header){RECORD_BLOCK_FREED, 0, bpf_ktime_get_ns()};
    ring_send(&record, sizeof(record), false); /* or else the daemon finds it gone at the end */
    return 0;
}

static __always_inline int note_call(struct saved_registers *entry, __u64 size, __u64 result_at) {
    if (!in_scope(current_task()))
        return 0;
    __u64 thread = bpf_get_current_pid_tgid(), sp = entry->sp, function = entry->pc;
    struct allocator_call call = {sp, function, CALL_RETURN_ADDRESS(entry), size, result_at};
    struct allocator_call *last = bpf_map_lookup_elem(&allocator_calls, &thread);
    if (!last) {
        bpf_map_update_elem(&allocator_calls, &thread, &call, BPF_ANY);
        return 0;
    }
    bool is_within = last->sp > sp || (last->sp == sp && last->function != function);
    if (is_within && call_is_under_way(last->sp, last->caller, sp, call.caller, CALL_FRAME(entry)))
        return 0;
    if (last->sp) /* it threw, or left by a way that has no probe */
        count(COUNTER_MISSED_ALLOCATIONS);
    *last = call;
    return 0;
}

SEC("uprobe")
int on_malloc(struct saved_registers *call) {
    return note_call(call, CALL_ARGUMENT_1(call), 0);
}

SEC("uprobe")
int on_calloc(struct saved_registers *call) {
    return note_call(call, CALL_ARGUMENT_1(call) * CALL_ARGUMENT_2(call), 0);
}

/* The old block is freed first, as another thread may get its address before this returns. */
SEC("uprobe")
int on_realloc(struct saved_registers *call) {
    free_block(CALL_ARGUMENT_1(call));
    return note_call(call, CALL_ARGUMENT_2(call), 0);
}

SEC("uprobe")
int on_memalign(struct saved_registers *call) {
    return note_call(call, CALL_ARGUMENT_2(call), 0);
}

SEC("uprobe")
int on_posix_memalign(struct saved_registers *call) {
    return note_call(call, CALL_ARGUMENT_3(call), CALL_ARGUMENT_1(call));
}

SEC("uprobe")
int on_block_free(struct saved_registers *call) {
    return free_block(CALL_ARGUMENT_1(call));
}

/* A small leak would drown among the large blocks, or among those of a busy caller. The low bits of
 * an address are the same wherever its file is mapped. */
static __always_inline __u32 bucket_of_call(const struct allocator_call *call) {
    __u32 size_class = 0;
    for (int i = 0; i < MALLOC_SIZE_CLASSES - 1; i++)
        size_class += call->size >> (5 + 2 * i) != 0;
    return BUCKET_MALLOC + size_class * MALLOC_CALLER_CLASSES +
           (hash_pair(0, call->caller % STACK_PAGE_SIZE) >> 32) % MALLOC_CALLER_CLASSES;
}

/* Returns the walk_ref of a sample, or -1 if none is due. */
__noinline int begin_malloc_sample(__u64 sp, __u64 result) {
    __u64 thread = bpf_get_current_pid_tgid();
    struct allocator_call *call = bpf_map_lookup_elem(&allocator_calls, &thread);
    if (!call || call->sp != sp)
        return -1;
    call->sp = 0;
    __u64 address = !call->result_at ? result : (int)result == 0 ? user_word(call->result_at) : 0;
    __u64 weight =
        address && call->size ? subsample(bucket_of_call(call), call->size, bpf_ktime_get_ns()) : 0;
    walk_ref ref;
    struct sample_detail *detail = weight ? detail_begin(EVENT_MALLOC, weight, &ref) : NULL;
    if (!detail)
        return -1;
    __u8 is_sampled = true;
    detail->malloc = (struct malloc_detail){.block = block_key_of(address), .size = call->size};
    if (bpf_map_update_elem(&sampled_blocks, &detail->malloc.block, &is_sampled, BPF_ANY) != 0)
        detail->malloc.block = (struct block_key){0};
    return (int)ref;
}

SEC("uprobe")
int on_allocator_return(struct saved_registers *call) {
    return finish_begun_sample(call, begin_malloc_sample(call->sp, CALL_RESULT(call)), false);
}

/* calloc() ends with a jump to memset(), which returns its first argument. */
SEC("uprobe")
int on_allocator_fill(struct saved_registers *call) {
    return finish_begun_sample(call, begin_malloc_sample(call->sp, CALL_ARGUMENT_1(call)), false);
}
