/* Sends the daemon what it needs to finish a walk: the position, and the stack above it.
 *
 * The position comes first, then the pages, and last the sample, which sample.h sends. All have
 * the sample's stream and time, since other CPUs' records come between them. Any page may be
 * missing, because it was never touched or because the ring is three quarters full. The daemon's
 * walk ends where it needs one that it lacks. */
#pragma once

#include "bpf/task.h"
#include "bpf/user.h"
#include "bpf/walk_bpf.h"

#include "runtimes/registry_walk.h"

/* How much to copy of a stack whose end is unknown, such as a coroutine's. */
#define UNKNOWN_STACK_SIZE (32 << 10)
#define THREAD_STACK_MAX_SIZE (64 << 20)

/* The main thread's stack ends at its arguments; glibc and musl put the others' just below their
 * thread-local storage. 0 for any other stack. */
static __always_inline __u64 stack_end(struct task_struct *task, __u64 sp) {
    __u64 end = BPF_CORE_READ(task, mm, start_stack);
    if (end - sp > THREAD_STACK_MAX_SIZE)
        end = thread_pointer(task);
    return end - sp > THREAD_STACK_MAX_SIZE ? 0 : end;
}

enum page_outcome {
    PAGE_SENT,
    PAGE_UNREADABLE,
    PAGE_NO_ROOM,
};

/* Page by page, since one large read fails as a whole where any page is missing. */
__noinline int send_stack_page(__u32 stream, __u64 time, __u64 address) {
    /* Samples matter more than their outer frames. */
    if (ring_fuller_than(6))
        return PAGE_NO_ROOM;
    struct stack_page_record *page = bpf_ringbuf_reserve(&ring, sizeof(*page), 0);
    if (!page)
        return PAGE_NO_ROOM;

    __u64 size = STACK_PAGE_SIZE - address % STACK_PAGE_SIZE;
    page->header = (struct record_header){RECORD_STACK_PAGE, stream, time};
    page->address = address;
    page->size = size;
    if (bpf_probe_read_user(page->bytes, size, (const void *)address) != 0) {
        bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
        return PAGE_UNREADABLE;
    }
    bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
    return PAGE_SENT;
}

/* `end` is 0 if unknown. */
__noinline int send_stack(__u32 stream, __u64 time, __u64 sp, __u64 end) {
    /* The red zone and large frames have pages that were never touched. Only where the stack's end
     * is known can those be told from its end. */
    __u64 holes_below = end ? end : sp;
    if (!end)
        end = sp + UNKNOWN_STACK_SIZE;

    __u64 address = sp - RED_ZONE_SIZE;
    for (int page = 0; page < STACK_COPY_MAX_PAGES && address < end; page++) {
        int outcome = send_stack_page(stream, time, address);
        address = (address | (STACK_PAGE_SIZE - 1)) + 1;
        if (outcome == PAGE_NO_ROOM || (outcome == PAGE_UNREADABLE && address > holes_below))
            break;
    }
    return 0;
}

/* A walk can leave its stack for one other: from a signal's alternate stack to the interrupted one,
 * or from Go's system stack to a goroutine's. */
__noinline int hand_over(walk_ref ref) {
    struct walk *walk = walk_get(ref);
    if (!walk)
        return 0;
    struct walk_position_record record = {walk->sample.header, walk->position};
    record.header.type = RECORD_WALK_POSITION;
    record.position.stamp = stepper_stamp(ref, walk);
    if (bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP) != 0)
        return 0;

    struct task_struct *task = current_task();
    __u64 sp = walk->position.registers[UNWIND_SP], end, outer_sp;
    __u64 signal_stack = BPF_CORE_READ(task, sas_ss_sp), size = BPF_CORE_READ(task, sas_ss_size);
    if (sp - signal_stack < size) {
        end = signal_stack + size;
        outer_sp = interrupted_stack_pointer(signal_stack, size);
    } else {
        end = stack_end(task, sp);
        outer_sp = frame_on_other_stack(walk->position.registers[UNWIND_FP], sp,
                                        end ? end : sp + UNKNOWN_STACK_SIZE);
        /* Without frame pointers that guess is often garbage, and a long stack's end is worth more.
         */
        if (end > sp + STACK_COPY_MAX_SIZE && !(outer_sp && looks_like_frame(outer_sp)))
            outer_sp = end - STACK_COPY_END_SIZE;
    }
    send_stack(record.header.stream, record.header.time, sp, end);
    if (outer_sp)
        send_stack(record.header.stream, record.header.time, outer_sp, stack_end(task, outer_sp));
    return 0;
}
