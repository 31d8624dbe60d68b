/* The registers and system calls of x86-64, as user.h needs them. */
#pragma once

#include "bpf/kernel_types.h"
#include "bpf/user_word.h"
#include "walk/walk.h"

#define PAGE_SHIFT 12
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

#define UCONTEXT_SP_AT 160

/* The start of struct pt_regs, whose layout ptrace fixes for good. */
struct saved_registers {
    __u64 r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
    __u64 syscall, pc, cs, flags, sp, ss;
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
#define CALL_RETURN_ADDRESS(registers) user_word((registers)->sp)
#define CALL_FRAME(registers) 0 /* call_is_under_way() needs none */
/* At its return. */
#define CALL_RESULT(registers) ((registers)->rax)

static __always_inline __u64 saved_registers_offset(void) {
    return KERNEL_STACK_SIZE - sizeof(struct saved_registers);
}

/* Returns an enum walk_status. */
static __always_inline int read_position_at(const void *registers, struct walk_position *position) {
    struct saved_registers saved;
    if (bpf_probe_read_kernel(&saved, sizeof(saved), registers) != 0)
        return WALK_UNREADABLE_STACK;
    *position = (struct walk_position){
        .pc = saved.pc,
        .registers = {saved.rax, saved.rdx, saved.rcx, saved.rbx, saved.rsi, saved.rdi, saved.rbp,
                      saved.sp, saved.r8, saved.r9, saved.r10, saved.r11, saved.r12, saved.r13,
                      saved.r14, saved.r15},
        .interrupted = 1,
    };
    return (__u16)saved.cs == CODE_SEGMENT_32_BIT ? WALK_32_BIT : WALK_GO_ON;
}

static __always_inline __u64 thread_pointer(struct task_struct *task) {
    return BPF_CORE_READ(task, thread.fsbase);
}

/* Whether the call that began with `outer_sp` and `outer_caller` is still under way. */
static __always_inline bool call_is_under_way(__u64 outer_sp, __u64 outer_caller, __u64 sp,
                                              __u64 caller, __u64 frame) {
    return user_word(outer_sp) == outer_caller;
}
