/* The unwinder's surroundings in BPF: the live process, and the rules in code_map.h.
 *
 * - A walk_ref is the index of one of this CPU's slots. A slot keeps what its last walk left, so
 *   find_process_code() must come before anything reads the stack or the rules.
 * - The daemon writes the arena while BPF reads it, without a lock. Any word may be stale, so
 *   every search is bounded, and a walk holds only if the epoch is the same at its end.
 * - A process's entry counts only if its start time and its exec count are the task's.
 * - Memos of rows are keyed by the epoch, and those of generated code by the start time and the
 *   exec count, so none has to be removed. Code that a process replaces keeps its key, and so a
 *   runtime checks its own memos. */
#pragma once

#include "bpf/code_map.h"
#include "bpf/ring.h"
#include "bpf/seen.h"
#include "bpf/walk_trail.h"
#include "walk/walk.h"

/* A timer can interrupt a tracepoint's walk, which can have preempted a uprobe's. */
#define WALKS_PER_CPU 3
/* A read of user memory costs more to set up than to copy this much, which holds a few frames. */
#define STACK_WINDOW_SIZE 512ULL
#define ASK_AGAIN_BITS 30            /* about a second */
#define ASKED_MEMO_MARK (1ULL << 62) /* no pc has it */

struct walk_slot {
    __u32 busy, claimants; /* see claim.h */
    __u64 window_at;       /* where on the stack `window` is from, or 0 */
    __u64 epoch;
    __u32 ranges_at;
    struct process_shape process;      /* zeros if the daemon has published none */
    struct code_range range;           /* the last one found: callers are often in the same file */
    struct step_layout_key layout_key; /* whose layout `walk` still has */
    __u64 layout_runtime, layout_moment;
    struct walk_position start; /* of the native walk */
    __u64 start_words;
    struct trail trail;
    __u8 window[STACK_WINDOW_SIZE + sizeof(__u64)];
    struct walk walk;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, WALKS_PER_CPU);
    __type(key, __u32);
    __type(value, struct walk_slot);
} walk_slots SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, ARENA_WORDS);
    __type(key, __u32);
    __type(value, __u64);
} arena SEC(".maps");

WALK_INLINE struct walk_slot *walk_slot(walk_ref ref) {
    return bpf_map_lookup_elem(&walk_slots, &ref);
}

WALK_INLINE struct walk *walk_get(walk_ref ref) {
    struct walk_slot *slot = walk_slot(ref);
    return slot ? &slot->walk : NULL;
}

WALK_INLINE int walk_read_stack(walk_ref ref, __u64 address, __u64 *ret) {
    struct walk_slot *slot = walk_slot(ref);
    __u64 start = address & -STACK_WINDOW_SIZE, offset = address % STACK_WINDOW_SIZE;
    if (!slot || start == 0 || offset > STACK_WINDOW_SIZE - sizeof(*ret))
        return WALK_UNREADABLE_STACK;
    if (slot->window_at != start) {
        slot->window_at = 0;
        if (bpf_probe_read_user(slot->window, STACK_WINDOW_SIZE, (const void *)start) != 0)
            return WALK_UNREADABLE_STACK;
        slot->window_at = start;
    }
    *ret = walk_load_word(slot->window + offset);
    return WALK_GO_ON;
}

WALK_INLINE bool walk_read_memory(walk_ref ref, __u64 address, void *out, __u32 size) {
    return bpf_probe_read_user(out, size, (const void *)address) == 0;
}

WALK_INLINE __u64 generated_code_key(const struct walk_slot *slot, __u64 pc) {
    return slot ? hash_pair(slot->walk.sample.task.start_time + slot->walk.sample.task.exec_id, pc)
                : 0;
}

WALK_INLINE bool walk_recall(walk_ref ref, __u64 pc, struct walk_memo *ret) {
    struct walk_slot *slot = walk_slot(ref);
    __u64 key = generated_code_key(slot, pc);
    if (slot)
        trail_add(&slot->trail, key);
    return memo_get(key, ret);
}

WALK_INLINE void walk_remember(walk_ref ref, __u64 pc, struct walk_memo memo) {
    memo_put(generated_code_key(walk_slot(ref), pc), memo);
}

WALK_FUNCTION int walk_note_transient(walk_ref ref, __u64 id) {
    struct walk_slot *slot = walk_slot(ref);
    if (slot &&
        is_first_sight(slot->walk.sample.task.start_time, id, slot->walk.sample.header.time))
        slot->walk.sample.is_urgent = true;
    return 0;
}

WALK_INLINE __u64 arena_word(__u32 index) {
    const volatile __u64 *word = bpf_map_lookup_elem(&arena, &index);
    return word ? *word : 0;
}

/* Keeps reads of the arena on their side of a read of its epoch, where the CPU reorders reads. BPF
 * has no instruction for that on Linux 5.10. But the kernel reads its clock under a sequence count,
 * which takes a read barrier. */
WALK_INLINE void arena_read_barrier(void) {
    bpf_ktime_get_ns();
}

/* Whether what the walk has read since find_process_code() may have been overwritten. */
WALK_INLINE bool arena_has_started_again(const struct walk_slot *slot) {
    arena_read_barrier();
    return slot->epoch != arena_word(ARENA_EPOCH_AT);
}

#define ARENA_READ(into, index)                           \
    do {                                                  \
        __u64 word_ = arena_word(index);                  \
        __builtin_memcpy(&(into), &word_, sizeof(word_)); \
    } while (0)

/* Of `count` items of `stride` words, the place of the last whose masked first word is at most
 * `key`, or of the first. The words must be below 2^63, since the step is arithmetic: a branch
 * would double the verifier's paths. */
WALK_FUNCTION int arena_search(__u32 at, __u32 count, __u32 stride, __u64 mask, __u64 key) {
    for (int level = 0; level < UNWIND_GRANULE_BITS && count > 1; level++) {
        __u32 half = count / 2;
        __s64 below = (__s64)((arena_word(at + half * stride) & mask) - key - 1);
        __asm__ volatile("%0 s>>= 63" : "+r"(below));
        at += half * stride & below;
        count -= half;
    }
    return (int)at;
}

/* The place of its process_code, or 0. */
WALK_FUNCTION int find_process_entry(__u32 pid) {
    for (__u32 i = 0; i < PROCESS_BUCKET_SIZE; i++) {
        struct process_entry entry;
        ARENA_READ(entry, PROCESS_BUCKET_AT(pid) + i);
        if (entry.pid == pid)
            return (int)entry.code_at;
    }
    return 0;
}

/* Readies the slot for a walk of its sample's process. */
WALK_INLINE void find_process_code(struct walk_slot *slot) {
    const struct task_identity *task = &slot->walk.sample.task;
    slot->range.end = slot->window_at = 0;
    slot->process = (struct process_shape){0};
    slot->epoch = arena_word(ARENA_EPOCH_AT);
    arena_read_barrier();
    __u32 at = find_process_entry(task->pid);
    slot->ranges_at = at + PROCESS_CODE_WORDS;
    if (at && arena_word(at) == task->start_time && arena_word(at + 1) == task->exec_id)
        ARENA_READ(slot->process, at + 2);
}

WALK_INLINE bool range_holds(const struct code_range *range, __u64 address) {
    return address >= range->start && address < range->end;
}

/* `offset` is from the origin of the slot's range. */
WALK_INLINE int find_row(struct walk_slot *slot, __u64 offset) {
    struct code_directory directory = slot->range.directory;
    __u64 granule = offset >> UNWIND_GRANULE_BITS;
    if (granule >= directory.granule_count) {
        slot->walk.code.row = (struct unwind_row){.kind = UNWIND_NO_RULE};
        return WALK_GO_ON;
    }

    /* Within an epoch, a place in a directory stands for one granule of one file. */
    __u64 key = hash_pair(slot->epoch, ((__u64)directory.at << UNWIND_GRANULE_BITS) + offset);
    struct walk_memo memo;
    trail_add(&slot->trail, key);
    if (!memo_get(key, &memo)) {
        struct granule_rows rows;
        ARENA_READ(rows, directory.at + granule);
        if (rows.count == 0)
            return WALK_NEEDS_DAEMON;
        const __u64 mask = UNWIND_GRANULE_SIZE - 1;
        memo = (struct walk_memo){
            .first = arena_word(arena_search(rows.at, rows.count, 1, mask, offset & mask))};
        /* The innermost frame is seldom at the same place twice. */
        if (!slot->walk.position.interrupted)
            memo_put(key, memo);
    }
    __builtin_memcpy(&slot->walk.code.row, &memo.first, sizeof(memo.first));
    return WALK_GO_ON;
}

/* Whether to hand over once more at a place where the daemon could not help, since that may change.
 * All such walks would cost it far more than they bring. */
WALK_FUNCTION int is_time_to_ask_again(walk_ref ref, __u64 place) {
    const struct walk *walk = walk_get(ref);
    struct walk_memo asked, now = {.first = walk ? walk->sample.header.time >> ASK_AGAIN_BITS : 0};
    if (walk_recall(ref, place | ASKED_MEMO_MARK, &asked) && asked.first == now.first)
        return false;
    walk_remember(ref, place | ASKED_MEMO_MARK, now);
    return true;
}

WALK_INLINE int meet_unknown_address(walk_ref ref, const struct walk_slot *slot) {
    bool is_garbage = slot->process.has_all_ranges && !slot->walk.position.interrupted;
    return is_garbage && !is_time_to_ask_again(ref, 0) ? WALK_UNMAPPED_CODE : WALK_NEEDS_DAEMON;
}

WALK_INLINE int walk_find_code(walk_ref ref, __u64 address) {
    struct walk_slot *slot = walk_slot(ref);
    if (!slot || slot->process.range_count == 0)
        return WALK_NEEDS_DAEMON;

    struct code_range *range = &slot->range;
    if (!range_holds(range, address)) {
        __u32 at = arena_search(slot->ranges_at, slot->process.range_count, CODE_RANGE_WORDS, ~0ULL,
                                address);
        range->start = arena_word(at);
        range->end = arena_word(at + 1);
        range->origin = arena_word(at + 2);
        ARENA_READ(range->directory, at + 3);
        if (!range_holds(range, address))
            return meet_unknown_address(ref, slot);
        if (range->directory.kind == CODE_NOT_LOADED ||
            (range->directory.kind == CODE_UNAVAILABLE && is_time_to_ask_again(ref, range->start)))
            return WALK_NEEDS_DAEMON;
    }

    if (slot->process.has_stepper && !slot->walk.stepper &&
        code_is_for_stepper(range->directory.kind))
        return WALK_NEEDS_DAEMON;

    slot->walk.code.kind = range->directory.kind;
    return find_row(slot, address - range->origin);
}
