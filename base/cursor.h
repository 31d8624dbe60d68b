/* The bounds-checked reader of bytes from outside. Reading past the end is sticky: it yields zeros
 * from then on, so a parser reads a whole record and checks `failed` once. Little-endian. */
#pragma once

#include "base/macro.h"

typedef struct Cursor {
    const uint8_t *data;
    size_t size, offset;
    bool failed;
} Cursor;

static inline Cursor cursor_of(const void *data, size_t size) {
    return (Cursor){.data = data, .size = size};
}

static inline size_t cursor_left(const Cursor *cursor) {
    return cursor->size - cursor->offset;
}

static inline void cursor_fail(Cursor *cursor) {
    cursor->failed = true;
    cursor->offset = cursor->size;
}

static inline void cursor_seek(Cursor *cursor, uint64_t offset) {
    if (cursor->failed || offset > cursor->size)
        cursor_fail(cursor);
    else
        cursor->offset = offset;
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_bytes(Cursor *cursor, uint64_t size) {
    if (cursor->failed || size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *bytes = cursor->data ? cursor->data + cursor->offset : NULL;
    cursor->offset += size;
    return bytes;
}

/* A cursor over the next `size` bytes. */
static inline Cursor cursor_slice(Cursor *cursor, uint64_t size) {
    const uint8_t *bytes = cursor_bytes(cursor, size);
    return cursor->failed ? (Cursor){.failed = true} : cursor_of(bytes, size);
}

static inline void cursor_read(Cursor *cursor, void *out, size_t size) {
    const uint8_t *bytes = cursor_bytes(cursor, size);
    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
}

/* An unsigned number of `size` bytes, at most 8. */
static inline uint64_t cursor_uint(Cursor *cursor, size_t size) {
    uint64_t value = 0;
    cursor_read(cursor, &value, MIN(size, sizeof(value)));
    return value;
}

/* The same for Java's formats. */
static inline uint64_t cursor_big_endian(Cursor *cursor, size_t size) {
    uint64_t value = __builtin_bswap64(size == 8   ? cursor_uint(cursor, 8)
                                       : size == 4 ? cursor_uint(cursor, 4)
                                                   : cursor_uint(cursor, size));
    return size == 0 ? 0 : value >> (64 - 8 * MIN(size, sizeof(value)));
}

static inline uint8_t cursor_u8(Cursor *cursor) {
    return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(Cursor *cursor) {
    return (uint16_t)cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(Cursor *cursor) {
    return (uint32_t)cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(Cursor *cursor) {
    return cursor_uint(cursor, 8);
}

static inline uint64_t cursor_leb(Cursor *cursor, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->offset < cursor->size;) {
        uint8_t byte = cursor->data[cursor->offset++];
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
        if (!(byte & 0x80))
            return is_signed && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift : value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t cursor_uleb(Cursor *cursor) {
    return cursor_leb(cursor, false);
}

static inline int64_t cursor_sleb(Cursor *cursor) {
    return (int64_t)cursor_leb(cursor, true);
}

static inline int64_t cursor_zigzag(Cursor *cursor) {
    uint64_t value = cursor_uleb(cursor);
    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}

/* A NUL-terminated string in place, or "". */
static inline const char *cursor_string(Cursor *cursor) {
    size_t left = cursor_left(cursor);
    size_t length = left ? strnlen((const char *)cursor->data + cursor->offset, left) : 0;
    const uint8_t *bytes = cursor_bytes(cursor, length + 1);
    return bytes ? (const char *)bytes : "";
}
