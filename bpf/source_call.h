/* The call event, on uprobes where functions begin. Every call is counted in a map, by its function
 * and the place that it came from. Some are sampled too, with the count so far, and the daemon has
 * each stand for the calls since the last. So a lost sample loses no call. */
#pragma once

#include "bpf/detail.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, CALL_MAX_SITES);
    __type(key, struct call_key);
    __type(value, __u64);
} call_counts SEC(".maps");

/* Returns the walk_ref of a sample, or -1 if none is due. */
__noinline int begin_call_sample(__u64 function, __u64 caller) {
    struct task_struct *task = current_task();
    if (!in_scope(task))
        return -1;
    struct call_key key = {visible_pid(task), FIELD(task, self_exec_id), function, caller};
    __u64 zero = 0, *calls = bpf_map_lookup_elem(&call_counts, &key);
    bool is_first = !calls;
    if (is_first) {
        bpf_map_update_elem(&call_counts, &key, &zero, BPF_NOEXIST);
        calls = bpf_map_lookup_elem(&call_counts, &key);
    }
    if (!calls) {
        count(COUNTER_MISSED_CALLS);
        return -1;
    }
    __sync_fetch_and_add(calls, 1);
    __u32 bucket = BUCKET_CALL + (hash_pair(function, caller) >> 32) % CALL_BUCKETS;
    bool is_due = subsample(bucket, 1, bpf_ktime_get_ns()) || is_first;
    walk_ref ref;
    struct sample_detail *detail = is_due ? detail_begin(EVENT_CALL, *calls, &ref) : NULL;
    if (!detail)
        return -1;
    detail->call = key;
    if (function & CALL_IS_JAVA)
        bpf_probe_read_user_str(detail->text, sizeof(detail->text),
                                (const void *)(function & ~CALL_IS_JAVA));
    return (int)ref;
}

SEC("uprobe")
int on_call(struct saved_registers *call) {
    return finish_begun_sample(call, begin_call_sample(call->pc, CALL_RETURN_ADDRESS(call)), false);
}

/* The return address of the hook's wrapper tells apart the places that a method is inlined in, and
 * the depth of the stack most other callers. */
__noinline __u64 guess_java_caller(__u64 frame) {
    return user_word(user_word(frame) + sizeof(__u64)) << 8 ^ (frame / 16 % 256);
}

SEC("uprobe")
int on_java_call(struct saved_registers *call) {
    walk_ref ref =
        begin_call_sample(CALL_ARGUMENT_1(call) | CALL_IS_JAVA,
                          CALL_ARGUMENT_2(call) ?: guess_java_caller(CALL_ARGUMENT_3(call)));
    struct sample_detail *detail = detail_get(ref);
    if (detail)
        detail_finish_with(call, ref, detail, sizeof(*detail), false);
    return 0;
}
