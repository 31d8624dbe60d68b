#include "runtimes/v8/deopt_points.h"

#include "base/units.h"
#include "runtimes/v8/check_jump.h"
#include "runtimes/v8/translation.h"

#define MAX_SIZE (256 * KIB)
#define MAX_POINTS 4096

/* In the DeoptimizationData. Each point then has an entry. */
#define TRANSLATIONS_INDEX 0
#define EXITS_START_INDEX 9
#define FIRST_ENTRY_INDEX 12
enum {
    ENTRY_TRANSLATION = 1,
    ENTRY_EXIT,
    ENTRY_SIZE,
};

/* The table of safepoints follows the instructions. Its header gives the sizes of their fields. */
#define SAFEPOINTS_HEADER_SIZE 16
#define FIELD_SIZE(sizes, shift) ((sizes) >> (shift)&7)

/* Where an instruction ends that belongs to an entry. */
typedef struct Point {
    uint32_t offset, entry;
} Point;

typedef struct Search {
    V8Names *names;
    uint64_t data, start;
    uint32_t size;
    Buffer translations;
    ARRAY(Point) points;
    V8Inlining *inlining;
} Search;

static void search_clear(Search *search) {
    buffer_clear(&search->translations);
    array_clear(&search->points);
}

static uint32_t entry_field(const Search *search, uint64_t entry, int field) {
    return v8_heap_item(search->names->heap, search->data,
                        FIRST_ENTRY_INDEX + entry * ENTRY_SIZE + field) >>
           32;
}

static bool add_point(Search *search, Point point) {
    return search->points.count < MAX_POINTS && point.offset > 0 &&
           ARRAY_PUSH(&search->points, point) >= 0;
}

static bool find_calls(Search *search) {
    V8Heap *heap = search->names->heap;
    uint64_t table = search->start + search->size;
    uint32_t header[SAFEPOINTS_HEADER_SIZE / sizeof(uint32_t)];
    if (!v8_heap_read(heap, table, header, sizeof(header)) || header[1] > MAX_POINTS)
        return false;
    uint32_t count = header[1], sizes = header[2];
    size_t offset_size = FIELD_SIZE(sizes, 4), entry_size = FIELD_SIZE(sizes, 7);
    size_t rest = offset_size + 1 + FIELD_SIZE(sizes, 1), stride = offset_size + entry_size + rest;
    CLEANUP(buffer_clear) Buffer bytes = {0};
    if (!(sizes & 1) || count == 0)
        return true; /* none has an entry */
    if (!remote_append(&heap->remote, table + sizeof(header), count * stride, &bytes))
        return false;
    for (Cursor in = cursor_of(bytes.bytes.items, bytes.bytes.count); cursor_left(&in) > 0;) {
        uint32_t offset = cursor_uint(&in, offset_size), number = cursor_uint(&in, entry_size);
        cursor_bytes(&in, rest);
        if (number > 0 && !add_point(search, (Point){offset, number - 1}))
            return false;
    }
    return true;
}

/* A check jumps to its exit. Exits are of one size, and in the order of their entries. */
static bool find_checks(Search *search) {
    V8Heap *heap = search->names->heap;
    uint32_t exits = v8_heap_item(heap, search->data, EXITS_START_INDEX) >> 32;
    uint32_t exit_size = entry_field(search, 1, ENTRY_EXIT) - exits;
    CLEANUP(buffer_clear) Buffer code = {0};
    heap->remote.failed = false;
    if (exits == 0 || exits > search->size ||
        !remote_append(&heap->remote, search->start, exits, &code))
        return false;
    for (uint32_t end = 0, target; exit_size > 0 && end <= exits; end++) {
        if (!v8_check_ends_at(cursor_of(code.bytes.items, exits), end, &target))
            continue;
        uint32_t entry = (target - exits) / exit_size;
        if (target >= exits && entry_field(search, entry, ENTRY_EXIT) == target &&
            !add_point(search, (Point){end, entry}))
            return false;
    }
    return true;
}

/* The innermost call at an entry, or -1. */
static int call_at(Search *search, uint32_t entry) {
    V8Heap *heap = search->names->heap;
    V8Inlining *inlining = search->inlining;
    V8TranslatedFrame frames[V8_TRANSLATION_MAX_FRAMES];
    size_t count = v8_translation_frames(
        cursor_of(search->translations.bytes.items, search->translations.bytes.count),
        entry_field(search, entry, ENTRY_TRANSLATION), frames);
    /* All points may share one long translation, and that takes no reads. */
    size_t decoded = MIN(search->translations.bytes.count, (size_t)MAX_POINTS);
    if (!remote_charge(&heap->remote, decoded / 4 + count * inlining->calls.count))
        return -1;
    size_t call = 0;
    for (size_t i = 1; i < count; i++) {
        size_t caller = call++;
        uint32_t site = frames[i - 1].bytecode_offset;
        while (call < inlining->calls.count && (inlining->calls.items[call].caller != caller ||
                                                inlining->calls.items[call].site != site))
            call++;
        if (call < inlining->calls.count)
            continue;
        uint64_t shared = v8_literal(heap, search->data, frames[i].literal);
        if (!v8_inlining_add_call(inlining, search->names, shared, caller))
            return -1;
        inlining->calls.items[call].site = site;
    }
    return count > 0 ? (int)call : -1;
}

static uint16_t common_call(const V8Inlining *inlining, uint16_t a, uint16_t b) {
    while (a != b) {
        uint16_t *inner = a > b ? &a : &b;
        *inner = inlining->calls.items[*inner].caller;
    }
    return a;
}

static int compare_points(const void *a, const void *b) {
    return COMPARE(((const Point *)a)->offset, ((const Point *)b)->offset);
}

bool v8_inlining_from_deopt_points(V8Names *names, uint64_t code, V8Inlining *inlining) {
    V8Heap *heap = names->heap;
    const V8Version *version = heap->build.version;
    CLEANUP(search_clear)
    Search search = {names, v8_heap_word(heap, code, version->code_data_at),
                     v8_heap_word(heap, code, V8_CODE_START_AT),
                     v8_heap_word(heap, code, version->code_size_at), .inlining = inlining};
    if (search.size > MAX_SIZE ||
        !v8_heap_append_bytes(heap, v8_heap_item(heap, search.data, TRANSLATIONS_INDEX), MAX_SIZE,
                              &search.translations) ||
        !find_calls(&search) || !find_checks(&search))
        return false;
    ARRAY_SORT(&search.points, compare_points);

    V8Stretch last = {0};
    ARRAY_FOREACH(point, &search.points) {
        int call = call_at(&search, point->entry);
        if (call < 0 ||
            !v8_inlining_add_stretch(
                inlining, (V8Stretch){last.offset, common_call(inlining, last.call, call)}) ||
            !v8_inlining_add_stretch(inlining, (V8Stretch){point->offset - 1, call}))
            return false;
        last = (V8Stretch){point->offset, call};
    }
    return v8_inlining_add_stretch(inlining, (V8Stretch){last.offset});
}
