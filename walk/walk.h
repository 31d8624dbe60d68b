/* The state of a walk up one user stack, and what the unwinder needs from its surroundings.
 *
 * The unwinder (bpf/unwind.h) is one source compiled twice. In BPF its surroundings are walk_bpf.h:
 * the live process and the rules that the daemon has published. When those do not cover a frame,
 * the walk stops with WALK_NEEDS_DAEMON and is handed over: its position and a copy of the stack go
 * through the ring, and the daemon runs the same steps in its own surroundings,
 * daemon/pipeline/walker.c.
 *
 * A step that needs the daemon must leave the position and the words as it found them. */
#pragma once

#include <stdbool.h>

#include "arch/unwind_row.h"
#include "walk/capture.h"

enum walk_status {
    WALK_GO_ON,
    WALK_WHOLE,
    WALK_NEEDS_DAEMON,
    /* The rest are the reasons for an incomplete stack. */
    WALK_TOO_DEEP,
    WALK_NO_RULE,
    WALK_UNSUPPORTED_RULE,
    WALK_UNREADABLE_STACK,
    WALK_UNMAPPED_CODE,
    WALK_GENERATED_CODE,
    WALK_32_BIT,
    WALK_STACK_COPY_SHORT,
    WALK_RULES_LATE,
    WALK_RUNTIME_FRAME,
    WALK_WAIT_OVER,
    WALK_ALLOCATION_UNSEEN,
    WALK_INTERPRETER_FRAME,
    WALK_STACK_SWITCH,
    WALK_STATUS_COUNT,
};

enum code_kind {
    CODE_FILE,
    CODE_GENERATED,
    CODE_RUNTIME, /* in a file, with the frames of generated code: see RuntimeOps.own_code */
    /* These two are only in what the daemon publishes. */
    CODE_NOT_LOADED,
    CODE_UNAVAILABLE, /* a file that could not be opened or indexed, so far */
};

struct walk_position {
    __u64 pc;
    __u64 registers[UNWIND_REGISTER_COUNT];
#ifdef ARCH_ARM64
    __u64 unused_address_bits; /* of ADDRESS_MAX_BITS, by this kernel */
#else
    __u64 rbx_address; /* if not 0, rbx is there and was not read, as few frames need it */
#endif
    __u16 interrupted; /* `pc` is no return address, and every register is known */
    __u16 kept;        /* else what is known besides sp and fp, in the bits of the CPU's step.h */
    __u32 depth;       /* frames pushed */
    __u64 stamp;       /* at a hand-over: the stepping runtime's, to tell what has changed since */
};

struct walk_position_record {
    struct record_header header;
    struct walk_position position;
};

/* The code that the last walk_find_code() found. */
struct walk_code {
    __u32 kind;
    struct unwind_row row; /* for CODE_FILE and CODE_RUNTIME */
};

struct walk_memo {
    __u64 first, second;
};

/* A runtime whose frames lie on the native stack steps through them by a layout, which the daemon
 * works out for each process. Its state starts with that layout. */
#define STEP_LAYOUT_SIZE 400
#define STEP_STATE_SIZE 1216
#define STEP_MAX_PROCESSES 1024

struct step_layout {
    __u64 runtime;
    __u8 bytes[STEP_LAYOUT_SIZE];
};

struct step_layout_key {
    __u64 pid, start_time, exec_id;
};

struct walk {
    struct walk_position position;
    struct walk_code code;
    __u64 stepper; /* the runtime whose layout `step_state` has, or RUNTIME_NONE */
    __u8 step_state[STEP_STATE_SIZE];
    struct capture capture;
    struct sample_record sample; /* sent in one piece with the words in use */
    __u64 words[SAMPLE_MAX_WORDS];
};

#ifdef __bpf__
/* Global functions are verified once each, not once a call, and take only scalars. */
typedef __u32 walk_ref;
#define WALK_FUNCTION __attribute__((noinline))
#else
typedef struct Walker *walk_ref;
#define WALK_FUNCTION static
#endif
#define WALK_INLINE static inline __attribute__((always_inline))

/* The surroundings define these before they include unwind.h:
 *
 *   struct walk *walk_get(walk_ref ref);
 *       May be NULL, as far as the verifier knows.
 *   int walk_find_code(walk_ref ref, __u64 address);
 *       Fills `code`. Returns an enum walk_status.
 *   int walk_read_stack(walk_ref ref, __u64 address, __u64 *ret);
 *       A word of the stack as it was when sampled. Returns an enum walk_status.
 *   bool walk_read_memory(walk_ref ref, __u64 address, void *out, __u32 size);
 *       Any other memory of the process, as it is now.
 *   int walk_note_transient(walk_ref ref, __u64 id);
 *       The sample holds something that only the live process can name.
 *   bool walk_recall(walk_ref ref, __u64 place, struct walk_memo *ret);
 *   void walk_remember(walk_ref ref, __u64 place, struct walk_memo memo);
 *       A note for later walks on a place in this process. It may be forgotten. */

WALK_INLINE bool code_is_for_stepper(__u32 kind) {
    return kind == CODE_GENERATED || kind == CODE_RUNTIME;
}

WALK_INLINE __u64 walk_load_word(const __u8 *bytes) {
    /* For BPF a packed load is one of each byte; the kernels of both CPUs allow it unaligned. */
#ifdef __bpf__
    return *(const __u64 *)bytes;
#else
    __u64 word;
    __builtin_memcpy(&word, bytes, sizeof(word));
    return word;
#endif
}

WALK_INLINE void walk_store_word(__u8 *bytes, __u64 word) {
#ifdef __bpf__
    *(__u64 *)bytes = word;
#else
    __builtin_memcpy(bytes, &word, sizeof(word));
#endif
}

/* Where to look up the current frame. A call can be the last instruction of its function. */
WALK_INLINE __u64 walk_address(const struct walk *walk) {
    return walk->position.pc - !walk->position.interrupted;
}

WALK_INLINE int walk_push(struct walk *walk, __u32 type, __u64 value) {
    __u64 count = walk->sample.word_count;
    /* Keeps the compiler from deriving this check from that of an earlier push. */
    __asm__ volatile("" : "+r"(count));
    if (count >= SAMPLE_MAX_WORDS ||
        (type != WORD_DETAIL && walk->position.depth >= USER_MAX_FRAMES))
        return WALK_TOO_DEEP;
    walk->words[count] = word_of(type, value);
    walk->sample.word_count = count + 1;
    walk->position.depth += type != WORD_DETAIL;
    return WALK_GO_ON;
}

/* A return address without the signature that arm64 may keep in its upper bits. */
WALK_INLINE __u64 walk_strip(const struct walk *walk, __u64 address) {
#ifdef ARCH_ARM64
    return address & ((1ULL << ADDRESS_MAX_BITS) - 1) >> walk->position.unused_address_bits % 64;
#else
    return address;
#endif
}

/* Moves to the caller. */
WALK_INLINE void walk_return(struct walk *walk, __u64 pc, __u64 sp, __u64 fp) {
    walk->position.pc = walk_strip(walk, pc);
    walk->position.registers[UNWIND_SP] = sp;
    walk->position.registers[UNWIND_FP] = fp;
    walk->position.interrupted = walk->position.kept = 0;
}
