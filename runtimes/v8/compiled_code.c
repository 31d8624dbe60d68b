#include "runtimes/v8/compiled_code.h"

#include "base/units.h"
#include "runtimes/v8/deopt_points.h"

#define MAX_CODE_SIZE (512 * KIB)
#define STREAM_CODE_AT 8
#define CODE_KIND_MASK 15
#define OPTIMISED_KINDS 2

static void code_free(V8Code *code) {
    if (code)
        v8_inlining_clear(&code->inlining);
    free(code);
}

void v8_code_map_clear(V8CodeMap *map) {
    ARRAY_FOREACH(code, &map->sorted)
        code_free(*code);
    array_clear(&map->sorted);
    map->memory = 0;
}

/* The Code whose instructions start at `start`, or 0. */
static uint64_t code_starting_at(V8Heap *heap, uint64_t start, const uint64_t *header) {
    const V8Version *version = heap->build.version;
    uint64_t code = version->holds_own_instructions ? start - version->header_size + 1
                                                    : header[STREAM_CODE_AT / sizeof(uint64_t)];
    /* Instructions seldom look like two pointers. */
    if (!v8_is_object(header[0]) || !v8_is_object(header[1]) ||
        v8_heap_type(heap, code) != heap->build.code_type)
        return 0;
    return version->holds_own_instructions || v8_heap_word(heap, code, V8_CODE_START_AT) == start
               ? code
               : 0;
}

/* The nearest Code before `address`, or 0. */
static uint64_t find_code(V8Heap *heap, uint64_t address, uint64_t *ret_start) {
    for (uint64_t back = 0; back < MAX_CODE_SIZE; back += V8_CODE_ALIGNMENT) {
        uint64_t start = address - address % V8_CODE_ALIGNMENT - back, header[2];
        if (!v8_heap_read(heap, start - heap->build.version->header_size, header, sizeof(header)))
            return 0;
        uint64_t code = code_starting_at(heap, start, header);
        if (code) {
            *ret_start = start;
            return code;
        }
    }
    return 0;
}

static V8Code *code_new(uint64_t start, size_t blocks) {
    size_t size = sizeof(V8Code) + blocks * sizeof(uint16_t);
    V8Code *code = calloc(1, size);
    if (code)
        *code = (V8Code){start, start + blocks * V8_BLOCK_SIZE, .memory = size};
    return code;
}

static bool read_checks(V8Heap *heap, V8Code *code) {
    CLEANUP(buffer_clear) Buffer bytes = {0};
    heap->remote.failed = false;
    if (!remote_append(&heap->remote, code->start, code->end - code->start, &bytes))
        return false;
    for (size_t at = 0; at < bytes.bytes.count; at += V8_BLOCK_SIZE)
        code->checks[at / V8_BLOCK_SIZE] = v8_block_check(bytes.bytes.items + at);
    return true;
}

static bool read_inlining(V8Names *names, uint64_t object, bool is_maglev, V8Inlining *ret) {
    if (!v8_inlining_read(names, object, ret))
        return false;
    if (!ret->lacks_positions || !is_maglev || !names->heap->build.version->has_known_translations)
        return true;
    ret->calls.count = 1;
    ret->lacks_positions = !v8_inlining_from_deopt_points(names, object, ret);
    if (ret->lacks_positions)
        ret->stretches.count = 0;
    return true;
}

static V8Code *read_code(V8Names *names, uint64_t object, uint64_t start, uint32_t size) {
    V8Heap *heap = names->heap;
    V8Code *code = code_new(start, (size + V8_BLOCK_SIZE - 1) / V8_BLOCK_SIZE);
    if (!code)
        return NULL;
    code->object = object;
    uint64_t kind = v8_heap_word(heap, object, heap->build.version->code_flags_at) & CODE_KIND_MASK;
    bool is_optimised = kind - heap->build.baseline_kind - 1 < OPTIMISED_KINDS;
    bool is_maglev = kind == heap->build.baseline_kind + 1U;
    /* The checks come last: if they are the sample's, the code was there all the while. */
    if (heap->remote.failed ||
        (is_optimised && !read_inlining(names, object, is_maglev, &code->inlining)) ||
        !read_checks(heap, code)) {
        code_free(code);
        return NULL;
    }
    code->memory += code->inlining.calls.capacity * sizeof(V8Inlined) +
                    code->inlining.stretches.capacity * sizeof(V8Stretch) + TABLE_ENTRY_OVERHEAD;
    return code;
}

/* The place of the first that ends after `address`. */
static size_t search(const V8CodeMap *map, uint64_t address) {
    size_t low = 0;
    for (size_t high = map->sorted.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (map->sorted.items[middle]->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Takes `code`, in place of whatever it overlaps. */
static V8Code *insert(V8CodeMap *map, V8Code *code) {
    if (!code || ARRAY_RESERVE(&map->sorted, 1) < 0) {
        code_free(code);
        return NULL;
    }
    V8Code **all = map->sorted.items;
    size_t first = search(map, code->start), last = first;
    for (; last < map->sorted.count && all[last]->start < code->end; last++) {
        map->memory -= all[last]->memory;
        code_free(all[last]);
    }
    memmove(all + first + 1, all + last, (map->sorted.count - last) * sizeof(V8Code *));
    map->sorted.count += 1 - (last - first);
    map->memory += code->memory;
    code->batch = map->batch;
    return all[first] = code;
}

/* A search in vain is long, so its block is remembered if nothing else is known there. */
static V8Code *learn(V8CodeMap *map, V8Place place, bool is_known) {
    V8Heap *heap = map->names->heap;
    uint64_t start = 0, object = find_code(heap, place.address, &start);
    uint32_t size = v8_heap_word(heap, object, heap->build.version->code_size_at);
    if (object && size <= MAX_CODE_SIZE && place.address - start < size)
        return insert(map, read_code(map->names, object, start, size));
    if (is_known || heap->remote.allowance < REMOTE_BLOCK_SIZE)
        return NULL;
    V8Code *block = code_new(place.address - place.address % V8_BLOCK_SIZE, 1);
    if (block)
        block->checks[0] = place.check;
    return insert(map, block);
}

static bool is_at(const V8Code *code, V8Place place) {
    /* Either fingerprint may be from before the file's name could be checked. */
    return code && code->checks[(place.address - code->start) / V8_BLOCK_SIZE] == place.check &&
           (code->inlining.calls.count == 0 ||
            v8_fingerprints_match(place.fingerprint, code->inlining.fingerprint) ||
            v8_fingerprints_match(code->inlining.fingerprint, place.fingerprint));
}

const V8Code *v8_code_at(V8CodeMap *map, V8Place place) {
    size_t at = search(map, place.address);
    V8Code *code = at < map->sorted.count && map->sorted.items[at]->start <= place.address
                       ? map->sorted.items[at]
                       : NULL;
    if (!is_at(code, place) && !(code && code->batch == map->batch))
        code = learn(map, place, code);
    return is_at(code, place) && code->object ? code : NULL;
}
