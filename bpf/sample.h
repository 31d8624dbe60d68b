/* Takes a sample of the current task. Every event's source calls sample_begin(), fills in what
 * is its own, and calls sample_finish().
 *
 * - A sample that has begun holds one of its CPU's walk slots, and only finishing frees that. A
 *   source must finish on every path, or the slot is lost for good.
 * - Each sample that is counted as taken reaches the ring or is counted as lost.
 * - The sample's own record comes last. Its detail, names and hand-over are in the ring before
 *   it.
 * - Its words are the kernel's, then an interpreter's, then those of the native walk. If the
 *   arena has started again meanwhile, only the native walk is undone and handed over. */
#pragma once

#include "bpf/capture_bpf.h"
#include "bpf/claim.h"
#include "bpf/hand_over.h"
#include "bpf/step_layouts.h"
#include "bpf/task.h"
#include "bpf/walk_32_bit.h"
#include "bpf/walk_bpf.h"

#include "bpf/unwind.h"

static __always_inline bool has_user_stack(struct task_struct *task) {
    /* Reading the stack of an exiting task has panicked kernels. In the middle of an exec the new
     * memory has no code yet, and the saved registers are still the old program's. */
    return !(FIELD(task, flags) & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING)) &&
           FIELD(FIELD(task, mm), start_code) != 0;
}

/* Apart from the walk, since a chain of calls may have only 8 frames and 512 bytes of stack, and
 * the saved registers take half of that. Returns an enum walk_status. */
__noinline int begin_user_walk(walk_ref ref) {
    struct task_struct *task = current_task();
    struct walk_slot *slot = walk_slot(ref);
    if (!slot || !has_user_stack(task))
        return WALK_WHOLE;

    struct walk *walk = &slot->walk;
    int status = read_user_position(task, &walk->position);
    /* A worker that the kernel runs within a process, such as vhost's, has no user registers. */
    if (status == WALK_GO_ON && walk->position.registers[UNWIND_SP] == 0)
        return WALK_WHOLE;
    slot->start = walk->position;
    slot->trail.length = 0;
    trail_follow(walk->sample.task.tid);
    return status;
}

/* Returns an enum walk_status. */
__noinline int walk_user_stack(walk_ref ref) {
    int status = begin_user_walk(ref);
    if (status != WALK_GO_ON)
        return status == WALK_32_BIT ? walk_32_bit(ref) : status;
    capture_interpreter(ref);
    status = unwind_stack(ref);
    struct walk_slot *slot = walk_slot(ref);
    struct trail *trail = slot ? trail_of(slot->walk.sample.task.tid) : NULL;
    if (trail)
        *trail = slot->trail;
    if (slot && arena_has_started_again(slot)) {
        slot->walk.position = slot->start;
        slot->walk.sample.word_count = slot->start_words;
        return WALK_NEEDS_DAEMON;
    }
    return status;
}

/* Claims a walk and notes who and when. Returns its walk_ref, or -1 after counting the loss. A task
 * that the daemon's pid namespace cannot see is out of scope, and no loss. */
__noinline int sample_begin(__u32 event) {
    struct task_struct *task = current_task();
    if (settings.pid_namespace && !visible_pid(task))
        return -1;
    count(COUNTER_SAMPLES_TAKEN);
    for (walk_ref ref = 0; ref < WALKS_PER_CPU; ref++) {
        struct walk_slot *slot = walk_slot(ref);
        if (!slot || !claim(&slot->busy, &slot->claimants))
            continue;

        struct sample_record *sample = &slot->walk.sample;
        identify(task, &sample->task);
        sample->event = event;
        sample->is_urgent = sample->is_32_bit = false;
        sample->capture.runtime = sample->capture.status = 0;
        sample->cpu = bpf_get_smp_processor_id();
        sample->header = (struct record_header){RECORD_SAMPLE, sample->cpu * WALKS_PER_CPU + ref,
                                                bpf_ktime_get_ns()};
        return (int)ref;
    }
    count(COUNTER_LOST_NESTED);
    return -1;
}

/* Walks both stacks, sends the sample and frees its walk. */
static __always_inline void sample_finish(void *context, walk_ref ref, bool in_kernel) {
    struct walk_slot *slot = walk_slot(ref);
    if (!slot)
        return;
    struct sample_record *sample = &slot->walk.sample;
    long size = in_kernel
                    ? bpf_get_stack(context, slot->walk.words, KERNEL_MAX_FRAMES * sizeof(__u64), 0)
                    : 0;
    sample->word_count = sample->kernel_words = size > 0 ? size / sizeof(__u64) : 0;

    find_process_code(slot);
    find_stepper(ref);
    sample->status = walk_user_stack(ref);
    /* The daemon may have to open the process's files or read its memory, while it lives. */
    sample->is_urgent |= sample->status == WALK_NEEDS_DAEMON;
    if (sample->status == WALK_NEEDS_DAEMON)
        hand_over(ref);

    __u64 word_count = sample->word_count;
    if (word_count > SAMPLE_MAX_WORDS ||
        !ring_send(sample, sizeof(*sample) + word_count * sizeof(__u64), sample->is_urgent))
        count(COUNTER_LOST_RING_FULL);
    slot->busy = false;
}

/* In place of sample_finish(), where the present stack says nothing about the event. */
static __always_inline void sample_finish_without_stack(walk_ref ref, enum walk_status reason) {
    struct walk_slot *slot = walk_slot(ref);
    if (!slot)
        return;
    struct sample_record *sample = &slot->walk.sample;
    sample->word_count = sample->kernel_words = 0;
    sample->status = reason;
    if (!ring_send(sample, sizeof(*sample), false))
        count(COUNTER_LOST_RING_FULL);
    slot->busy = false;
}
