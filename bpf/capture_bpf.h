/* The surroundings of an interpreter's capture in BPF: its layout, which the daemon publishes with
 * the process's code, and the way of names to the daemon. */
#pragma once

#include "bpf/task.h"
#include "bpf/user.h"
#include "bpf/walk_bpf.h"

WALK_INLINE __u64 sent_name_key(__u64 word) {
    return hash_pair(~arena_word(ARENA_NAME_ERA_AT), word);
}

WALK_INLINE bool walk_name_was_sent(walk_ref ref, __u64 word) {
    struct walk_memo memo;
    return memo_get(sent_name_key(word), &memo);
}

/* The memo comes after the record, so no CPU's sample can overtake a name that it needs. */
WALK_INLINE void walk_send_name(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk || walk->capture.names_left == 0 || ring_fuller_than(4))
        return;
    walk->capture.names_left--;
    struct name_record *name = &walk->capture.name;
    __u64 key = sent_name_key(name->word);
    name->header = (struct record_header){RECORD_NAME, 0, walk->sample.header.time};
    if (ring_send(name, sizeof(*name), false))
        memo_put(key, (struct walk_memo){0});
}

#include "runtimes/registry_capture.h"

/* Until the daemon knows a forked process, its parent's layout serves. Returns the place of the
 * parent's process_code, or 0. */
WALK_FUNCTION int find_parent_code(__u64 exec_id) {
    struct task_struct *parent =
        BPF_CORE_READ(plain_task(current_task()), real_parent, group_leader);
    __u32 pid =
        settings.pid_namespace ? id_in_own_namespace((__u64)parent) : BPF_CORE_READ(parent, tgid);
    __u32 at = find_process_entry(pid);
    return at && arena_word(at + 1) == exec_id &&
                   arena_word(at) == BPF_CORE_READ(parent, start_boottime)
               ? (int)at
               : 0;
}

/* For a slot that find_process_code() has readied. */
WALK_FUNCTION int capture_interpreter(walk_ref ref) {
    struct walk_slot *slot = walk_slot(ref);
    if (!slot)
        return 0;
    struct walk *walk = &slot->walk;
    struct process_shape process = slot->process;
    __u32 ranges_at = slot->ranges_at;
    if (process.range_count == 0) {
        __u32 at = find_parent_code(walk->sample.task.exec_id);
        ranges_at = at + PROCESS_CODE_WORDS;
        if (at)
            ARENA_READ(process, at + 2);
    }
    slot->start_words = walk->sample.word_count;
    __u8 runtime = process.interpreter ?: find_guest(walk);
    if (!runtime)
        return 0;

    for (__u32 i = 0; i < CAPTURE_LAYOUT_WORDS; i++)
        walk->capture.state[i] = arena_word(ranges_at + process.range_count * CODE_RANGE_WORDS + i);
    walk->capture.seed = capture_mix(arena_word(ARENA_NAME_SEED_AT), walk->sample.task.uid);
    walk->capture.era = arena_word(ARENA_NAME_ERA_AT);
    walk->capture.names_left = CAPTURE_MAX_NEW_NAMES;
    walk->capture.skips_lines = settings.skips_lines;
    walk->capture.thread_pointer = thread_pointer(plain_task(current_task()));
    if (!arena_has_started_again(slot))
        capture_frames(ref, walk, runtime);
    slot->start_words = walk->sample.word_count;
    return 0;
}
