/* Where V8 keeps what a walk reads. All of it is for builds with pointers of 8 bytes.
 *
 * A word with its lowest bit set points one byte into an object of the heap. Any other is a small
 * integer, a Smi, in its upper half. An object starts with its map, which has its type. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "runtimes/v8/cpu.h"

/* These are alike in all known versions. */
#define V8_MAP_TYPE_AT 12
#define V8_ARRAY_LENGTH_AT 8
#define V8_ARRAY_ITEMS_AT 16
#define V8_SCRIPT_SOURCE_AT 8
#define V8_SCRIPT_NAME_AT 16
#define V8_SCRIPT_LINE_OFFSET_AT 24
#define V8_SCRIPT_ID_AT 64
#define V8_DEBUG_INFO_SCRIPT_AT 24
#define V8_SHARED_DATA_AT 8 /* a SharedFunctionInfo's bytecode, or what leads to that */
#define V8_CODE_START_AT 40 /* where a Code does not hold its instructions itself */
#define V8_SCOPE_FLAGS_AT 8
#define V8_SCOPE_LOCAL_COUNT_AT 24

/* A string's type is below V8_STRING_TYPES, and is made of these bits. */
#define V8_STRING_TYPES 128
#define V8_STRING_SHAPE_MASK 7
#define V8_STRING_ONE_BYTE 8
#define V8_STRING_UNCACHED 16
#define V8_STRING_NOT_INTERNALIZED 32

enum v8_string_shape {
    V8_SEQUENTIAL = 0,
    V8_CONCATENATED = 1,
    V8_EXTERNAL = 2,
    V8_SLICED = 3,
    V8_THIN = 5,
};

#define V8_STRING_HASH_AT 8    /* the upper half of this word is its length */
#define V8_STRING_FIRST_AT 16  /* its text, or the string that has the start of that */
#define V8_STRING_SECOND_AT 24 /* the rest, a slice's offset, or external text */

/* From a frame pointer. */
#define V8_FRAME_CONTEXT_AT (-8) /* or twice the type of a frame that is no function's */
#define V8_FRAME_FUNCTION_AT (-16)
#define V8_FRAME_BYTECODE_AT (-32)

/* A SharedFunctionInfo is what all closures of one function in the source share. */
struct v8_layout {
    __u16 shared_type, script_type, scope_type, regexp_type;
    __u8 function_shared_at;
    __u8 shared_name_at, shared_script_at, shared_id_at;
    __u8 scope_flags_shift, scope_locals_at;
    __u8 regexp_source_at;
    __u8 wasm_marker, regexp_marker; /* the second is 0 where such a frame has none */
    __u8 has_debug_info;             /* which may stand in a SharedFunctionInfo's script's place */
};

static inline bool v8_is_object(__u64 word) {
    return (word & 7) == 1 && word >> V8_ADDRESS_BITS == 0;
}

/* The address of an object's field. */
static inline __u64 v8_field(__u64 object, __u64 offset) {
    return object - 1 + offset;
}

static inline bool v8_is_string(int type) {
    return type >= 0 && type < V8_STRING_TYPES;
}
