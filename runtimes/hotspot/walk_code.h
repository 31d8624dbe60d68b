/* Finds what lies at an address in HotSpot's code cache.
 *
 * The cache is a few heaps, each cut into segments of one size. A heap's segment map has a byte
 * for each, which says how far to go back towards the start of its block. A block has a header
 * and then a blob: a compiled method or a stub.
 *
 * The JVM changes all of this during a walk. So a blob is believed only if its block is in use
 * and it contains the address, and one that is remembered only while it has the same compile id. */
#pragma once

#include "runtimes/hotspot/walk_state.h"

/* A segment map leads back up to 254 segments at a time, but less where blocks were merged. */
#define HOTSPOT_MAX_HOPS 128

/* What hotspot_call_target() gives where it has no address. */
#define CALL_NONE 0
#define CALL_INDIRECT 1

WALK_INLINE bool hotspot_in_code(const struct walk *walk, __u64 address) {
    return address >= hotspot_of(walk)->layout.code_start &&
           address < hotspot_of(walk)->layout.code_end;
}

WALK_INLINE bool hotspot_in_interpreter(const struct walk *walk, __u64 address) {
    return address >= hotspot_of(walk)->layout.interpreter_start &&
           address < hotspot_of(walk)->layout.interpreter_end;
}

WALK_INLINE bool hotspot_in_library(const struct walk *walk, __u64 address) {
    return address >= hotspot_of(walk)->layout.library_start &&
           address < hotspot_of(walk)->layout.library_end;
}

/* One more than the VM has made, or 0 if unknown. */
WALK_INLINE __u64 hotspot_count_collections(walk_ref ref, const struct walk *walk) {
    const struct hotspot_layout *layout = &hotspot_of(walk)->layout;
    __u32 made = 0;
    if (!walk_read_memory(ref, layout->collection_count, &made, sizeof(made)))
        return 0;
    return made + 1ULL;
}

/* Sets `found.start` to the start of the heap block around `address`. */
WALK_INLINE bool hotspot_find_block(walk_ref ref, struct hotspot_walk *hotspot, __u64 address) {
    const struct hotspot_heap *heap = hotspot->layout.heaps;
    while (address < heap->start || address >= heap->end)
        if (++heap == hotspot->layout.heaps + HOTSPOT_MAX_HEAPS)
            return false;

    __u32 shift = hotspot->layout.segment_shift % 32;
    __u64 segment = (address - heap->start) >> shift;
    for (int hop = 0; hop < HOTSPOT_MAX_HOPS; hop++) {
        if (!walk_read_memory(ref, heap->segment_map + segment, hotspot->text, 1) ||
            hotspot->text[0] == HOTSPOT_SEGMENT_FREE)
            return false;
        if (hotspot->text[0] == 0) {
            hotspot->found.start = heap->start + (segment << shift);
            return true;
        }
        segment -= hotspot->text[0];
    }
    return false;
}

WALK_INLINE __u64 hotspot_block_field(const struct hotspot_walk *hotspot, __u64 offset,
                                      __u64 size) {
    /* Hides what is known of `offset`, so that the compiler keeps the mask for the verifier. */
    __asm__ volatile("" : "+r"(offset));
    __u64 value = walk_load_word(hotspot->block + offset % HOTSPOT_BLOCK_BYTES);
    /* In two shifts, as one of 64 bits is undefined; a branch would double the verifier's paths. */
    __u64 half = size * 4 % 64;
    return value & ((1ULL << half << half) - 1);
}

WALK_INLINE __u64 hotspot_blob_field(const struct hotspot_walk *hotspot,
                                     const struct hotspot_field *field) {
    return hotspot_block_field(hotspot, (__u64)hotspot->layout.block_header_size + field->offset,
                               field->size);
}

WALK_INLINE __u64 hotspot_blob_place(const struct hotspot_walk *hotspot,
                                     const struct hotspot_field *field, __u64 origin) {
    return hotspot_place(*field, hotspot_blob_field(hotspot, field), origin);
}

WALK_INLINE void hotspot_describe_method(struct hotspot_walk *hotspot) {
    const struct hotspot_layout *layout = &hotspot->layout;
    struct hotspot_blob *blob = &hotspot->found;
    blob->method = hotspot_blob_field(hotspot, &layout->nmethod.method);
    blob->compile_id = hotspot_blob_field(hotspot, &layout->nmethod.compile_id);
    blob->original_pc_at = (__s32)hotspot_blob_field(hotspot, &layout->nmethod.original_pc);
    blob->entry = hotspot_blob_place(hotspot, &layout->nmethod.entry_place, blob->code);
    blob->deopt_handlers[0] =
        hotspot_blob_place(hotspot, &layout->nmethod.deopt_place, blob->start);
    blob->deopt_handlers[1] =
        hotspot_blob_place(hotspot, &layout->nmethod.deopt_method_handle_place, blob->start);
}

/* Only their names tell these from other stubs: "StubRoutines (continuation stubs)", and
 * "upcall_stub", by which C calls Java. */
WALK_INLINE void hotspot_describe_stub(walk_ref ref, struct hotspot_walk *hotspot) {
    const __u64 at = sizeof("StubRoutines (") - 1, continua = 0x61756e69746e6f63,
                upcall_s = 0x735f6c6c61637075;
    if (!walk_read_memory(ref, hotspot->found.name, hotspot->text, at + sizeof(continua)))
        return;
    hotspot->found.serves_continuations = walk_load_word(hotspot->text + at) == continua;
    hotspot->found.is_upcall = walk_load_word(hotspot->text) == upcall_s;
}

/* Fills `found`. Returns whether there is a blob at `address`. */
WALK_FUNCTION int hotspot_find_blob(walk_ref ref, __u64 address) {
    struct walk *walk = walk_get(ref);
    if (!walk || !hotspot_find_block(ref, hotspot_of(walk), address))
        return false;
    struct hotspot_walk *hotspot = hotspot_of(walk);
    const struct hotspot_layout *layout = &hotspot->layout;
    struct hotspot_blob *blob = &hotspot->found;

    __u64 size = layout->block_bytes;
    if (size > HOTSPOT_BLOCK_BYTES || !walk_read_memory(ref, blob->start, hotspot->block, size) ||
        !hotspot_block_field(hotspot, layout->block_used.offset, layout->block_used.size))
        return false;
    blob->start += layout->block_header_size;
    blob->end = blob->start + hotspot_blob_field(hotspot, &layout->blob.size);
    blob->name = hotspot_blob_field(hotspot, &layout->blob.name);
    __s32 frame_words = (__s32)hotspot_blob_field(hotspot, &layout->blob.frame_words);
    blob->frame_size = frame_words > 0 ? (__u64)frame_words * sizeof(__u64) : 0;
    blob->is_java = hotspot_blob_field(hotspot, &layout->blob.header_size) == layout->nmethod_size;
    blob->entry = blob->code = hotspot_blob_place(hotspot, &layout->blob.code_place, blob->start);
    blob->frame_complete =
        blob->code + (__s16)hotspot_blob_field(hotspot, &layout->blob.frame_complete);
    blob->method = blob->serves_continuations = blob->is_upcall = 0;
    if (blob->is_java)
        hotspot_describe_method(hotspot);
    else
        hotspot_describe_stub(ref, hotspot);
    return address >= blob->start && address < blob->end;
}

/* The VM marks a block as free before it puts other code anywhere in it. */
WALK_INLINE bool hotspot_holds_compilation(walk_ref ref, struct hotspot_walk *hotspot, __u64 blob,
                                           __u32 compile_id) {
    const struct hotspot_layout *layout = &hotspot->layout;
    __u64 size =
        (__u64)layout->block_header_size + layout->nmethod.compile_id.offset + sizeof(compile_id);
    return size <= HOTSPOT_BLOCK_BYTES &&
           walk_read_memory(ref, blob - layout->block_header_size, hotspot->block, size) &&
           hotspot_block_field(hotspot, layout->block_used.offset, layout->block_used.size) &&
           hotspot_blob_field(hotspot, &layout->nmethod.compile_id) == compile_id;
}

/* A deoptimised frame returns to one of these, and keeps its own pc in a slot. */
WALK_INLINE bool hotspot_is_deopt_handler(const struct hotspot_blob *blob, __u64 pc) {
    return blob->is_java && (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1]);
}
