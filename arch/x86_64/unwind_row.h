/* The compact form of x86-64 call frame information. The symbolizer writes these rows; the
 * unwinder reads them, in BPF too, so this header needs nothing but <linux/types.h>.
 *
 * Code is cut into granules by ELF virtual address. A granule's rows are sorted by offset, the
 * first has offset 0, and each holds until the next. A word is 8 bytes. The CFA is the caller's
 * stack pointer, and the return address is the word below it unless the kind says otherwise. */
#pragma once

#include <linux/types.h>

/* A leaf function may keep data this far below the stack pointer. */
#define RED_ZONE_SIZE 128

#define UNWIND_GRANULE_BITS 14
#define UNWIND_GRANULE_SIZE (1 << UNWIND_GRANULE_BITS)

/* DWARF's numbers. Only the innermost frame, or one that a signal interrupted, knows them all.
 * Its callers know those that it has left alone. */
enum unwind_register {
    UNWIND_RAX,
    UNWIND_RDX,
    UNWIND_RCX,
    UNWIND_RBX,
    UNWIND_RSI,
    UNWIND_RDI,
    UNWIND_RBP,
    UNWIND_RSP,
    UNWIND_R8,
    UNWIND_R9,
    UNWIND_R10,
    UNWIND_R11,
    UNWIND_R12,
    UNWIND_R13,
    UNWIND_R14,
    UNWIND_R15,
    UNWIND_REGISTER_COUNT,
    /* As every CPU calls them. */
    UNWIND_FP = UNWIND_RBP,
    UNWIND_SP = UNWIND_RSP,
};

enum unwind_kind {
    UNWIND_NO_RULE,     /* nothing describes this code: the frame pointer is the best guess */
    UNWIND_OFFSET,      /* CFA = base + offset words; `extra` has UNWIND_KEEPS bits */
    UNWIND_INDIRECT,    /* CFA = *(base + offset words) + extra words: a realigned stack */
    UNWIND_IN_REGISTER, /* as UNWIND_OFFSET, with the return address in register `extra`: vfork */
    UNWIND_PLT,         /* CFA = rsp + 8, and 8 more where pc % 16 >= extra */
    UNWIND_SIGNAL,      /* a signal trampoline: rsp points at the kernel's ucontext */
    UNWIND_ENTRY,       /* a thread's entry point: the stack is whole */
    UNWIND_UNSUPPORTED, /* described in a way that a row cannot hold */
    UNWIND_INDEXED,     /* CFA = *(rsp + base words + offset words) + extra words: OpenSSL */
    UNWIND_SWITCH,      /* rsp is on its way to another stack, so no caller can be told */
    UNWIND_GO_GROWTH,   /* Go's morestack; `offset` words into a thread's `m` is its goroutine */
};

/* Says that r12, r13, r14 or r15 still has its caller's value. */
#define UNWIND_KEEPS(number) (1U << ((number)-UNWIND_R12))
#define UNWIND_KEEPS_ALL 15

/* Where the caller's rbp or rbx is. Any other value n means n words below the CFA. */
#define UNWIND_SLOT_UNCHANGED 0
#define UNWIND_SLOT_AT_RBP 126 /* at the address in rbp */
#define UNWIND_SLOT_LOST 127

#define UNWIND_EXTRA_MAX 127

struct unwind_row {
    __u64 start : UNWIND_GRANULE_BITS; /* within the granule */
    __u64 kind : 4;
    __u64 base : 4;
    __u64 extra : 7;
    __u64 rbp_slot : 7;
    __u64 rbx_slot : 7; /* the dynamic linker's lazy binding keeps its CFA in rbx */
    __s64 offset : 21;
};
