#include "runtimes/v8/heap_strings.h"

#include "base/text.h"
#include "runtimes/name_text.h"

#define MAX_PIECES 64
#define MAX_STEPS 256
#define REPLACEMENT 0xfffd

/* The characters of a string that are still to be read. */
typedef struct Piece {
    uint64_t string, from, count;
} Piece;

typedef struct Reading {
    V8Heap *heap;
    Piece pieces[MAX_PIECES]; /* the last comes next */
    size_t piece_count;
    uint16_t units[V8_TEXT_MAX];
    size_t unit_count;
} Reading;

static uint64_t length_of(V8Heap *heap, uint64_t string) {
    return v8_heap_word(heap, string, V8_STRING_HASH_AT) >> 32;
}

static bool add_piece(Reading *reading, Piece piece) {
    if (piece.count == 0)
        return true;
    if (reading->piece_count == MAX_PIECES)
        return false;
    reading->pieces[reading->piece_count++] = piece;
    return true;
}

static bool read_units(Reading *reading, uint64_t text, size_t width, Piece piece) {
    uint8_t bytes[sizeof(reading->units)];
    if (!v8_heap_read(reading->heap, text + piece.from * width, bytes, piece.count * width))
        return false;
    for (Cursor units = cursor_of(bytes, piece.count * width); cursor_left(&units) > 0;)
        reading->units[reading->unit_count++] = cursor_uint(&units, width);
    return true;
}

static bool read_piece(Reading *reading, Piece piece) {
    V8Heap *heap = reading->heap;
    int type = v8_heap_type(heap, piece.string);
    if (!v8_is_string(type) || piece.from + piece.count > length_of(heap, piece.string))
        return false;
    size_t width = type & V8_STRING_ONE_BYTE ? 1 : 2;
    int shape = type & V8_STRING_SHAPE_MASK;
    if (shape == V8_SEQUENTIAL)
        return read_units(reading, v8_field(piece.string, V8_STRING_FIRST_AT), width, piece);

    uint64_t first = v8_heap_word(heap, piece.string, V8_STRING_FIRST_AT);
    uint64_t second = shape == V8_THIN ? 0 : v8_heap_word(heap, piece.string, V8_STRING_SECOND_AT);
    if (shape == V8_EXTERNAL)
        return !(type & V8_STRING_UNCACHED) && read_units(reading, second, width, piece);
    if (shape == V8_THIN || shape == V8_SLICED)
        return add_piece(reading, (Piece){first, piece.from + (second >> 32), piece.count});
    if (shape != V8_CONCATENATED)
        return false;
    uint64_t split = length_of(heap, first), skipped = MIN(piece.from, split);
    uint64_t in_first = MIN(piece.count, split - skipped);
    return add_piece(reading, (Piece){second, piece.from - skipped, piece.count - in_first}) &&
           add_piece(reading, (Piece){first, piece.from, in_first});
}

static void append_units(const Reading *reading, Buffer *out) {
    for (size_t i = 0; i < reading->unit_count; i++) {
        uint32_t point = reading->units[i];
        uint32_t next = i + 1 < reading->unit_count ? reading->units[i + 1] : 0;
        if ((point & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            point = 0x10000 + ((point & 0x3ff) << 10 | (next & 0x3ff));
            i++;
        } else if (point == 0 || (point & 0xf800) == 0xd800) {
            point = REPLACEMENT;
        }
        text_append_code_point(out, point);
    }
}

/* Of at most V8_TEXT_MAX characters. */
static bool read_whole(Reading *reading, Piece piece) {
    reading->unit_count = 0;
    add_piece(reading, piece);
    for (int steps = 0; reading->piece_count > 0; steps++)
        if (steps == MAX_STEPS || !read_piece(reading, reading->pieces[--reading->piece_count]))
            return false;
    return true;
}

bool v8_find_line_ends(V8Heap *heap, uint64_t string, size_t limit, V8Offsets *ends) {
    uint64_t length = v8_is_string(v8_heap_type(heap, string)) ? length_of(heap, string) : 0;
    Reading reading = {heap};
    uint16_t previous = 0;
    for (uint64_t from = 0; from < length && length <= limit; from += V8_TEXT_MAX) {
        if (!read_whole(&reading, (Piece){string, from, MIN(length - from, (uint64_t)V8_TEXT_MAX)}))
            return false;
        for (size_t i = 0; i < reading.unit_count; previous = reading.units[i++]) {
            uint16_t unit = reading.units[i];
            ends->count -= unit == '\n' && previous == '\r';
            bool ends_line = unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029;
            if (ends_line && ARRAY_PUSH(ends, from + i) < 0)
                return false;
        }
    }
    return length > 0 && length <= limit;
}

bool v8_append_string(V8Heap *heap, uint64_t string, size_t limit, V8TextPart part, Buffer *out) {
    int type = v8_heap_type(heap, string);
    if (!v8_is_string(type))
        return type >= 0 || !v8_is_object(string);
    uint64_t length = length_of(heap, string), count = MIN(length, MIN(limit, (size_t)V8_TEXT_MAX));
    if (heap->remote.failed)
        return false;
    Reading reading = {heap};
    if (!read_whole(&reading, (Piece){string, part == V8_KEEP_END ? length - count : 0, count}))
        return false;
    if (count < length && part == V8_KEEP_END)
        buffer_append_text(out, NAME_CUT);
    append_units(&reading, out);
    if (count < length && part == V8_KEEP_START)
        buffer_append_text(out, NAME_CUT);
    return true;
}
