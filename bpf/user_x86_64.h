/* Where the current task left user space. */
#pragma once

#include "bpf/kernel_types.h"
#include "walk/walk.h"

#define KERNEL_STACK_SIZE (16 << 10)
#define CODE_SEGMENT_32_BIT 0x23
#define PRIVILEGE_LEVEL_MASK 3
#define SYSCALL_MUNMAP 11
#define SYSCALL_BRK 12
#define SYSCALL_MADVISE 28
#define SYSCALL_NANOSLEEP 35
#define SYSCALL_WAIT4 61
#define SYSCALL_FUTEX 202
#define SYSCALL_CLOCK_NANOSLEEP 230
#define SYSCALL_EPOLL_WAIT 232
#define SYSCALL_EPOLL_PWAIT 281

#define UCONTEXT_ALIGNMENT 16
#define UCONTEXT_MAX_STEPS 1024
#define UCONTEXT_STACK_AT 16
#define UCONTEXT_STACK_SIZE_AT 32
#define UCONTEXT_RSP_AT 160
#define MAX_FRAMES_TO_OTHER_STACK 32
#define USUAL_FRAME_MAX_SIZE 4096

/* The start of struct pt_regs, whose layout ptrace fixes for good. */
struct saved_registers {
    __u64 r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
    __u64 syscall, rip, cs, flags, rsp, ss;
};

static __always_inline bool is_in_kernel(const struct saved_registers *registers) {
    return (registers->cs & PRIVILEGE_LEVEL_MASK) == 0;
}

/* On entry to a function. */
#define CALL_ARGUMENT_1(registers) ((registers)->rdi)
#define CALL_ARGUMENT_2(registers) ((registers)->rsi)
#define CALL_ARGUMENT_3(registers) ((registers)->rdx)
#define CALL_ARGUMENT_4(registers) ((registers)->rcx)
#define CALL_ARGUMENT_5(registers) ((registers)->r8)
/* At its return. */
#define CALL_RESULT(registers) ((registers)->rax)

static __always_inline const void *saved_registers_address(struct task_struct *task) {
    if (bpf_core_enum_value_exists(enum bpf_func_id___probed, BPF_FUNC_task_pt_regs___probed))
        return (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    return (const char *)BPF_CORE_READ(task, stack) + KERNEL_STACK_SIZE -
           sizeof(struct saved_registers);
}

/* For any task that the verifier knows the type of. */
static __always_inline const struct saved_registers *saved_registers_of(struct task_struct *task) {
    if (bpf_core_enum_value_exists(enum bpf_func_id___probed, BPF_FUNC_task_pt_regs___probed))
        return (const void *)bpf_task_pt_regs(task);
    return (const struct saved_registers *)((char *)BPF_CORE_READ(task, stack) +
                                            KERNEL_STACK_SIZE) -
           1;
}

/* From an address that saved_registers_of() gave. */
#define SAVED_REGISTER(registers, name)                                              \
    ({                                                                               \
        __u64 value_ = 0;                                                            \
        bpf_probe_read_kernel(&value_, sizeof(value_),                               \
                              &((const struct saved_registers *)(registers))->name); \
        value_;                                                                      \
    })

/* Returns an enum walk_status. */
static __always_inline int read_position_at(const void *registers, struct walk_position *position) {
    struct saved_registers saved;
    if (bpf_probe_read_kernel(&saved, sizeof(saved), registers) != 0)
        return WALK_UNREADABLE_STACK;
    *position = (struct walk_position){
        .pc = saved.rip,
        .registers = {saved.rax, saved.rdx, saved.rcx, saved.rbx, saved.rsi, saved.rdi, saved.rbp,
                      saved.rsp, saved.r8, saved.r9, saved.r10, saved.r11, saved.r12, saved.r13,
                      saved.r14, saved.r15},
        .interrupted = 1,
    };
    return (__u16)saved.cs == CODE_SEGMENT_32_BIT ? WALK_32_BIT : WALK_GO_ON;
}

static __always_inline int read_user_position(struct task_struct *task,
                                              struct walk_position *position) {
    return read_position_at(saved_registers_address(task), position);
}

static __always_inline __u64 thread_pointer(struct task_struct *task) {
    return BPF_CORE_READ(task, thread.fsbase);
}

static __always_inline __u64 user_word(__u64 address) {
    __u64 word;
    bpf_probe_read_user(&word, sizeof(word), (const void *)address); /* zero on failure */
    return word;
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
    return step ? user_word(top - step * UCONTEXT_ALIGNMENT + UCONTEXT_RSP_AT) : 0;
}

/* Code without frame pointers keeps anything in rbp, but seldom the start of a rising chain. */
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
