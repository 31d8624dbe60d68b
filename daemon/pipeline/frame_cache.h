/* The frames that addresses were last given, one read away. An owner is a version of the kernel's
 * symbols or of a binary, so what has changed is not found. */
#pragma once

#include "base/frame.h"
#include "base/macro.h"

#define FRAME_CACHE_BITS 15

typedef struct CachedFrame {
    uint64_t owner, address;
    Frame *frame;
} CachedFrame;

typedef struct FrameCache {
    CachedFrame entries[1 << FRAME_CACHE_BITS];
} FrameCache;

static inline CachedFrame *frame_cache_entry(FrameCache *cache, uint64_t owner, uint64_t address) {
    return &cache->entries[(address + (owner << 24)) * 0x9e3779b97f4a7c15ULL >>
                           (64 - FRAME_CACHE_BITS)];
}

static inline Frame *frame_cache_get(FrameCache *cache, uint64_t owner, uint64_t address) {
    const CachedFrame *entry = frame_cache_entry(cache, owner, address);
    return entry->owner == owner && entry->address == address ? entry->frame : NULL;
}

static inline void frame_cache_put(FrameCache *cache, uint64_t owner, uint64_t address,
                                   Frame *frame) {
    *frame_cache_entry(cache, owner, address) = (CachedFrame){owner, address, frame};
}
