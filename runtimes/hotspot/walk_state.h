/* The part of a walk's state that is about HotSpot, and the words that it makes. */
#pragma once

#include "runtimes/hotspot/layout.h"
#include "runtimes/registry_ids.h"
#include "walk/walk.h"

/* A blob, with the detail below. */
#define WORD_JAVA_COMPILED WORD_TYPE(RUNTIME_HOTSPOT, 0)
/* A Method; its details are its fingerprint, and where its bytecode is at if that is known. */
#define WORD_JAVA_INTERPRETED WORD_TYPE(RUNTIME_HOTSPOT, 1)
/* For a blob, the detail is the pc. */
#define WORD_JAVA_STUB WORD_TYPE(RUNTIME_HOTSPOT, 2)

/* A WORD_JAVA_STUB is one of these, or else the address of a blob's name. */
enum hotspot_stub {
    HOTSPOT_STUB_INTERPRETER,
    HOTSPOT_STUB_CALL,
    HOTSPOT_STUB_VIRTUAL_THREAD,
    HOTSPOT_STUB_COUNT,
};

/* The detail of a WORD_JAVA_COMPILED: the compile id, above the pc's offset in the code. */
#define HOTSPOT_OFFSET_BITS 28
#define HOTSPOT_OFFSET_MASK ((1U << HOTSPOT_OFFSET_BITS) - 1)

/* A compiled method, or one or more stubs. */
struct hotspot_blob {
    __u64 start, end, name;
    __u64 code, entry;
    __u64 frame_complete; /* before `code` where the blob does not say */
    __u64 frame_size;     /* with the return address; 0 where the blob does not say */
    __u16 is_java, serves_continuations, is_upcall;

    /* Only of a compiled method. */
    __u64 method, deopt_handlers[2];
    __s32 original_pc_at;
    __u32 compile_id;
};

struct hotspot_walk {
    struct hotspot_layout layout;
    __u64 exact_sp;    /* what the last Java frame said its caller's sp is */
    __u64 collections; /* as hotspot_count_collections(), once a frame needs it */
    /* Within a virtual thread's frames in the heap: see walk_frozen.h. */
    __u64 chunk, chunk_end;
    __u64 first_pc,
        yield_pc; /* the first frame's if it called the VM, and that of a yield's caller */
    struct hotspot_blob current, found;
    __u8 block[HOTSPOT_BLOCK_BYTES + sizeof(__u64)];
    __u8 text[32];
};

_Static_assert(sizeof(struct hotspot_layout) <= STEP_LAYOUT_SIZE, "the layout must fit");
_Static_assert(sizeof(struct hotspot_walk) <= STEP_STATE_SIZE, "the state must fit");

WALK_INLINE struct hotspot_walk *hotspot_of(const struct walk *walk) {
    return (struct hotspot_walk *)walk->step_state;
}
