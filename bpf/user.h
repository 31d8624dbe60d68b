/* Where the current task left user space. */
#pragma once

#include "bpf/user_word.h"
#ifdef ARCH_ARM64
#include "bpf/user_arm64.h"
#else
#include "bpf/user_x86_64.h"
#endif

#define UCONTEXT_ALIGNMENT 16
#define UCONTEXT_MAX_STEPS 1024
#define UCONTEXT_STACK_AT 16
#define UCONTEXT_STACK_SIZE_AT 32
#define MAX_FRAMES_TO_OTHER_STACK 32
#define USUAL_FRAME_MAX_SIZE 4096

static __always_inline const void *saved_registers_address(struct task_struct *task) {
    if (bpf_core_enum_value_exists(enum bpf_func_id___probed, BPF_FUNC_task_pt_regs___probed))
        return (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    return (const char *)BPF_CORE_READ(task, stack) + saved_registers_offset();
}

/* For any task that the verifier knows the type of. */
static __always_inline const struct saved_registers *saved_registers_of(struct task_struct *task) {
    if (bpf_core_enum_value_exists(enum bpf_func_id___probed, BPF_FUNC_task_pt_regs___probed))
        return (const void *)bpf_task_pt_regs(task);
    return (const void *)((char *)BPF_CORE_READ(task, stack) + saved_registers_offset());
}

/* From an address that saved_registers_of() gave. */
#define SAVED_REGISTER(registers, name)                                      \
    ({                                                                       \
        const struct saved_registers *saved_ = (const void *)(registers);    \
        __u64 value_ = 0;                                                    \
        bpf_probe_read_kernel(&value_, sizeof(saved_->name), &saved_->name); \
        value_;                                                              \
    })

static __always_inline int read_user_position(struct task_struct *task,
                                              struct walk_position *position) {
    return read_position_at(saved_registers_address(task), position);
}

/* The ucontext lies near the alternate stack's top, below processor state of up to 12 KiB, and is
 * known by its description of that stack. Returns its place in steps from the top, or 0. */
__noinline int find_ucontext(__u64 stack, __u64 size) {
    __u64 top = (stack + size) & -(__u64)UCONTEXT_ALIGNMENT;
    for (int step = 1; step < UCONTEXT_MAX_STEPS; step++) {
        __u64 context = top - step * UCONTEXT_ALIGNMENT;
        if (((user_word(context + UCONTEXT_STACK_AT) ^ stack) |
             (user_word(context + UCONTEXT_STACK_SIZE_AT) ^ size)) == 0)
            return step;
    }
    return 0;
}

/* Where a signal that is handled on this alternate stack found the stack pointer, or 0. */
static __always_inline __u64 interrupted_stack_pointer(__u64 stack, __u64 size) {
    __u64 step = find_ucontext(stack, size), top = (stack + size) & -(__u64)UCONTEXT_ALIGNMENT;
    return step ? user_word(top - step * UCONTEXT_ALIGNMENT + UCONTEXT_SP_AT) : 0;
}

/* Code without frame pointers keeps anything in that register, but seldom the start of a rising
 * chain. */
static __always_inline bool looks_like_frame(__u64 fp) {
    return user_word(fp) - fp - 1 < USUAL_FRAME_MAX_SIZE;
}

/* Where a chain of frame pointers leads out of the stack from `sp` to `end`, or 0. */
static __always_inline __u64 frame_on_other_stack(__u64 fp, __u64 sp, __u64 end) {
    for (int frames = 0; frames < MAX_FRAMES_TO_OTHER_STACK; frames++) {
        if (fp - sp >= end - sp)
            return fp % sizeof(fp) == 0 && (frames > 0 || looks_like_frame(fp)) ? fp : 0;
        fp = user_word(fp);
    }
    return 0;
}
