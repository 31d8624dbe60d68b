/* What a walk must know of one running HotSpot VM. vm.c works it out from the VM's exported tables;
 * the unwinder reads it, in BPF too, so this header needs nothing but <linux/types.h>. */
#pragma once

#include "runtimes/jruby/layout.h"

#define HOTSPOT_MAX_HEAPS 4
/* A heap block's header and the blob's fields after it lie within this many bytes. */
#define HOTSPOT_BLOCK_BYTES 512

/* A member of a C++ object. One that this VM lacks has the size 0, and reads as 0. */
struct hotspot_field {
    __u16 offset, size;
};

/* Generated code lies in blobs, in heaps cut into segments. A heap's map has a byte for each
 * segment: 0 where a block starts, and else how far to go back for a better answer. */
struct hotspot_heap {
    __u64 start, end, segment_map;
};

#define HOTSPOT_SEGMENT_FREE 0xff

/* How to get to the frames that a virtual thread has in the heap. The small members are offsets in
 * a Continuation and in its StackChunks. */
struct hotspot_chunks {
    __u64 return_barrier; /* where its outermost frame on the stack returns to; 0 if unknown */
    __u64 reference_base;
    __u8 reference_shift, is_compressed, is_colored;
    __u8 tail;
    __u8 parent, sp, bottom, pc, stack;
};

struct hotspot_layout {
    __u64 code_start, code_end; /* around all heaps */
    struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
    __u64 interpreter_start, interpreter_end;
    __u64 call_stub_return; /* where the outermost of a run of Java frames returns to */
    __u64 library_start, library_end;
    __u64 collection_count; /* where the count of garbage collections is */
    __u64 symbol_mask;      /* what stays the same of a Symbol's first word */
    __u16 segment_shift;
    __u16 block_header_size, block_bytes;
    __u16 nmethod_size;    /* a blob with a header of this size is a compiled method */
    __u16 pool_size;       /* a constant pool's entries follow it */
    __s16 bytecode_slot;   /* of an interpreted frame, in words from its frame pointer */
    __u16 sender_register; /* on arm64: the one with the caller's sp at the interpreter's entry */

    struct hotspot_field thread_allocated_bytes;
    struct hotspot_field block_used;
    /* A place is an address if it takes 8 bytes, and else an offset. */
    struct {
        struct hotspot_field name, size, header_size, frame_words, frame_complete, code_place;
    } blob;
    struct {
        struct hotspot_field method, compile_id, entry_place, original_pc;
        struct hotspot_field deopt_place, deopt_method_handle_place;
    } nmethod;
    struct hotspot_field method_body, body_pool, body_name_index, pool_class, class_name;
    struct hotspot_chunks chunks;
    struct jruby_layout jruby;
};

static inline __u64 hotspot_place(struct hotspot_field field, __u64 value, __u64 origin) {
    return field.size == sizeof(__u64) ? value : origin + value;
}

/* Shenandoah copies objects while the program runs, and points the old copy's first word at the new
 * one. Returns that, or 0 for the first word of any other object. */
static inline __u64 java_forwardee(__u64 mark) {
    return (mark & 3) == 3 ? mark & ~7ULL : 0;
}

/* Where a Method's names are. When its class is unloaded another Method can take its address, and
 * every other address here too; but each new Symbol gets a random hash. So a sample carries the
 * fingerprint of all that, and is named only from a Method that has the same. */
struct hotspot_method {
    __u64 pool, holder, name, class_name;
    __u64 fingerprint;
};

#define HOTSPOT_FINGERPRINT_BITS 56

/* The word at `address`, or 0. */
typedef __u64 hotspot_reader(void *context, __u64 address);

static inline __u64 hotspot_mix(__u64 hash, __u64 value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}

/* The fingerprint is 0 if there is no Method at `address`. */
static inline __attribute__((always_inline)) struct hotspot_method
hotspot_find_method(const struct hotspot_layout *layout, hotspot_reader *read_word, void *context,
                    __u64 address) {
    struct hotspot_method found = {0};
    __u64 body = read_word(context, address + layout->method_body.offset);
    found.pool = read_word(context, body + layout->body_pool.offset);
    __u64 index = (__u16)read_word(context, body + layout->body_name_index.offset);
    found.name = read_word(context, found.pool + layout->pool_size + index * sizeof(__u64)) & ~1ULL;
    found.holder = read_word(context, found.pool + layout->pool_class.offset);
    found.class_name = read_word(context, found.holder + layout->class_name.offset);

    __u64 name_header = read_word(context, found.name) & layout->symbol_mask;
    __u64 class_header = read_word(context, found.class_name) & layout->symbol_mask;
    __u64 hash = hotspot_mix(hotspot_mix(found.name, name_header), found.class_name);
    if (name_header && class_header)
        found.fingerprint = hotspot_mix(hash, class_header) >> (64 - HOTSPOT_FINGERPRINT_BITS) | 1;
    return found;
}
