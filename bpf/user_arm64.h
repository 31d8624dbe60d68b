/* The registers and system calls of arm64, as user.h needs them. */
#pragma once

#include "bpf/kernel_types.h"
#include "bpf/ring.h"
#include "walk/walk.h"

#define PAGE_SHIFT settings.page_shift
#define KERNEL_STACK_MIN_SIZE (16 << 10)
#define MODE_EXCEPTION_LEVEL 0xc
#define MODE_32_BIT 0x10
#define SYSCALL_EPOLL_PWAIT 22
#define SYSCALL_EPOLL_WAIT SYSCALL_EPOLL_PWAIT /* it has no call of its own */
#define SYSCALL_FUTEX 98
#define SYSCALL_NANOSLEEP 101
#define SYSCALL_CLOCK_NANOSLEEP 115
#define SYSCALL_BRK 214
#define SYSCALL_MUNMAP 215
#define SYSCALL_MADVISE 233
#define SYSCALL_WAIT4 260

#define UCONTEXT_SP_AT 432
#define MAX_FRAMES_IN_ALLOCATOR 8

/* The start of struct pt_regs. ptrace fixes its layout up to `mode`, and the rest has not moved
 * since Linux 4.14. */
struct saved_registers {
    __u64 x[31], sp, pc, mode;
    __u64 first_argument;
    __u32 syscall;
};

struct pt_regs___sized {
    __u64 orig_x0;
} KERNEL_TYPE;

struct thread_struct___arm64 {
    struct {
        unsigned long tp_value;
    } KERNEL_TYPE uw;
} KERNEL_TYPE;

struct task_struct___arm64 {
    struct thread_struct___arm64 thread;
} KERNEL_TYPE;

static __always_inline bool is_in_kernel(const struct saved_registers *registers) {
    __u64 mode = registers->mode;
    return (mode & MODE_EXCEPTION_LEVEL) != 0 && !(mode & MODE_32_BIT);
}

/* On entry to a function. */
#define CALL_ARGUMENT_1(registers) ((registers)->x[0])
#define CALL_ARGUMENT_2(registers) ((registers)->x[1])
#define CALL_ARGUMENT_3(registers) ((registers)->x[2])
#define CALL_ARGUMENT_4(registers) ((registers)->x[3])
#define CALL_ARGUMENT_5(registers) ((registers)->x[4])
#define CALL_RETURN_ADDRESS(registers) ((registers)->x[UNWIND_LR])
#define CALL_FRAME(registers) ((registers)->x[UNWIND_FP])
/* At its return. */
#define CALL_RESULT(registers) ((registers)->x[0])

/* A kernel stack is at least a page. */
static __always_inline __u64 saved_registers_offset(void) {
    __u64 page = 1ULL << PAGE_SHIFT;
    return (page > KERNEL_STACK_MIN_SIZE ? page : KERNEL_STACK_MIN_SIZE) -
           bpf_core_type_size(struct pt_regs___sized);
}

/* Returns an enum walk_status. The registers would not fit on BPF's stack. */
static __always_inline int read_position_at(const void *registers, struct walk_position *position) {
    const struct saved_registers *saved = registers;
    __u64 mode;
    position->interrupted = 1;
    position->kept = position->depth = position->stamp = 0;
    position->unused_address_bits = ADDRESS_MAX_BITS - settings.address_bits;
    if (bpf_probe_read_kernel(position->registers, sizeof(position->registers), saved) != 0 ||
        bpf_probe_read_kernel(&position->pc, sizeof(position->pc), &saved->pc) != 0 ||
        bpf_probe_read_kernel(&mode, sizeof(mode), &saved->mode) != 0)
        return WALK_UNREADABLE_STACK;
    return mode & MODE_32_BIT ? WALK_32_BIT : WALK_GO_ON;
}

/* A program sets it without the kernel, which learns of it at the thread's next context switch. */
static __always_inline __u64 thread_pointer(struct task_struct *task) {
    return BPF_CORE_READ((struct task_struct___arm64 *)task, thread.uw.tp_value);
}

/* Whether the call that began with `outer_sp` and `outer_caller` is still under way, as seen on
 * entry to a function with `sp` and `frame`. That function takes over the return address if it was
 * jumped to, and otherwise finds it in a frame record. */
static __always_inline bool call_is_under_way(__u64 outer_sp, __u64 outer_caller, __u64 sp,
                                              __u64 caller, __u64 frame) {
    if (sp == outer_sp)
        return caller == outer_caller;
    for (int i = 0; i < MAX_FRAMES_IN_ALLOCATOR && frame - sp < outer_sp - sp; i++) {
        __u64 record[2];
        bpf_probe_read_user(record, sizeof(record), (const void *)frame); /* zeros on failure */
        if ((record[1] ^ outer_caller) << (64 - settings.address_bits) == 0)
            return true;
        frame = record[0];
    }
    return false;
}
