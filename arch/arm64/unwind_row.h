/* The compact form of arm64 call frame information. The symbolizer writes these rows; the unwinder
 * reads them, in BPF too, so this header needs nothing but <linux/types.h>.
 *
 * Code is cut into granules by ELF virtual address. A granule's rows are sorted by offset, the
 * first has offset 0, and each holds until the next. A word is 8 bytes. The CFA is the caller's
 * stack pointer. A call leaves the return address in x30, the link register, and a row says whether
 * it is still there. */
#pragma once

#include <linux/types.h>

/* The ABI has no red zone, but Go saves x29 just below the stack pointer. */
#define RED_ZONE_SIZE 16

#define UNWIND_GRANULE_BITS 14
#define UNWIND_GRANULE_SIZE (1 << UNWIND_GRANULE_BITS)

/* DWARF's numbers are those of x0 to x30. Only the innermost frame, or one that a signal
 * interrupted, knows them all. */
enum unwind_register {
    UNWIND_GOROUTINE = 28,
    UNWIND_FP,
    UNWIND_LR,
    UNWIND_SP,
    UNWIND_REGISTER_COUNT,
};

enum unwind_kind {
    UNWIND_NO_RULE,     /* nothing describes this code: the frame pointer is the best guess */
    UNWIND_OFFSET,      /* CFA = base + offset words */
    UNWIND_IN_REGISTER, /* likewise, with the return address in register `link_slot` */
    UNWIND_SIGNAL,      /* a signal trampoline: sp points at the kernel's signal frame */
    UNWIND_ENTRY,       /* a thread's entry point: the stack is whole */
    UNWIND_UNSUPPORTED, /* described in a way that a row cannot hold */
    UNWIND_SWITCH,      /* sp is on its way to another stack, so no caller can be told */
    /* Go's runtime has left a goroutine's stack. The goroutine is `offset` words into its thread's
     * `m`, and keeps its link register `link_slot` words into itself. */
    UNWIND_GO_AWAY,
    UNWIND_GO_CALLS_C, /* likewise, but sp points at the goroutine's address */
};

/* Where the caller's x29 or the return address is. Compilers save them at the top of a frame or at
 * its bottom, so a slot counts from either end: n means n words below the CFA, and
 * UNWIND_SLOT_AT_BASE + n means n words above the base register. */
#define UNWIND_SLOT_UNCHANGED 0
#define UNWIND_SLOT_BELOW_BASE 512 /* by one word */
#define UNWIND_SLOT_AT_BASE 513
#define UNWIND_SLOT_LOST 1023

#define UNWIND_OFFSET_LIMIT (1 << 20)

struct unwind_row {
    __u64 start : UNWIND_GRANULE_BITS; /* within the granule */
    __u64 kind : 4;
    __u64 base : 5;
    __u64 keeps_goroutine : 1; /* x28 still has its caller's value */
    __u64 link_slot : 10;
    __u64 fp_slot : 10;
    __u64 offset : 20;
};

/* In a walk_position's `kept`: what is known of a frame that was not interrupted. */
#define KEPT_GOROUTINE 1
#define KEPT_LINK 2
/* It was reached by a frame pointer, which tells only the least that its stack pointer can be. */
#define KEPT_NO_SP 4

/* An address has at most this many bits, unless a program asks the kernel for more. The bits above
 * may hold a signature. */
#define ADDRESS_MAX_BITS 48
