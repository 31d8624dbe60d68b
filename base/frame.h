/* A named frame: what the symbolizer makes, the store keeps and reports show. */
#pragma once

#include "base/frame_kind.h"
#include "base/memo.h"

/* What a native function is to an interpreter whose frames are spliced in. It is not stored. */
typedef enum FrameRole {
    ROLE_NONE,
    ROLE_LOOP,       /* executes a run of interpreted frames, which take its place */
    ROLE_DISPATCH,   /* only passes a call on, and is left out */
    ROLE_MACHINERY,  /* says nothing between interpreted frames, and is left out there */
    ROLE_COROUTINES, /* starts them on a stack whose outer frames are another's */
    ROLE_REENTRY,    /* calls the loop anew to go on with the same run, and is left out */
    ROLE_LAUNCH,     /* a dispatcher that has a run linked before and after its call of the loop */
    ROLE_CLEANUP,    /* frees values, also for a loop that has unlinked its run */
    ROLE_FIRST_OWN = 128, /* from here on they are a stepper's, for its guest to read */
} FrameRole;

/* Whose code a frame is. It is worked out from the rest of the frame, and not stored. */
typedef enum FrameOrigin {
    ORIGIN_UNKNOWN,
    ORIGIN_RUNTIME, /* also its standard library, and the kernel */
    ORIGIN_PACKAGE, /* installed beside the program */
    ORIGIN_APP,
} FrameOrigin;

#define FRAME_NAME_INCOMPLETE "[incomplete]"
#define FRAME_NAME_UNKNOWN "[unknown]"
/* Stands for the light subtrees that were cut from below its parent. */
#define FRAME_NAME_PRUNED "[pruned]"
/* Starts the marker between a waiter's frames and its waker's. A name and a bracket follow. */
#define FRAME_NAME_WOKEN_BY "[woken by "

/* Longer names are cut, in bytes. */
#define FRAME_NAME_MAX 1024

/* Strings are borrowed, may hold any bytes, and are NULL where unknown. */
typedef struct Frame {
    /* NULL for code without a symbol, which reports call `module`+0x`address`. */
    const char *name;
    const char *module;   /* a file's base name */
    const char *build_id; /* lower-case hex */
    const char *source_file;
    uint64_t address; /* only without a name: the function's start, as an ELF virtual address */
    uint32_t source_line, start_line; /* the second is the function's first; either may be 0 */
    uint32_t built_at;   /* with a native frame's source file: its module's time, in seconds */
    uint32_t is_inlined; /* into native code; Java has a kind for it */
    FrameKind kind;
    FrameRole role : 16;
    FrameOrigin origin : 16; /* once it has been asked for */
    Memo memo;
} Frame;

_Static_assert(sizeof(Frame) == 72, "it is a table's key, and has no padding");

/* The module, or for code without a file what kind of code it is. */
static inline const char *frame_module_name(const Frame *frame) {
    const char *stand_in =
        frame->kind == FRAME_MARKER ? frame->name : frame_kinds[frame->kind].module;
    return frame->module ?: stand_in ?: FRAME_NAME_UNKNOWN;
}
