/* Builds bytes or text. Running out of memory is sticky: append freely, then check `failed` once.
 * Numbers are little-endian; base/cursor.h reads what this writes. A zeroed Buffer is empty. */
#pragma once

#include <stdio.h>

#include "base/array.h"

typedef struct Buffer {
    ARRAY(uint8_t) bytes;
    bool failed;
} Buffer;

void buffer_clear(Buffer *buffer);

/* Makes room for `size` more bytes and buffer_text()'s terminator, or fails the buffer. */
bool buffer_reserve(Buffer *buffer, size_t size);

/* Appends `size` unset bytes and returns them, or NULL. */
static inline uint8_t *buffer_extend(Buffer *buffer, size_t size) {
    bool fits = !buffer->failed && size < buffer->bytes.capacity - buffer->bytes.count;
    if (!fits && !buffer_reserve(buffer, size))
        return NULL;
    buffer->bytes.count += size;
    return buffer->bytes.items + buffer->bytes.count - size;
}

static inline void buffer_append(Buffer *buffer, const void *data, size_t size) {
    uint8_t *room = buffer_extend(buffer, size);
    if (room && size > 0)
        memcpy(room, data, size);
}

static inline void buffer_append_text(Buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_decimal(Buffer *buffer, uint64_t value);
void buffer_uleb(Buffer *buffer, uint64_t value);

/* The content as a C string that the buffer still owns, or NULL if it failed. */
char *buffer_text(Buffer *buffer);

/* Writes the content and empties the buffer. Returns -ENOMEM if the buffer had failed, and leaves
 * an error of writing in `file`. */
int buffer_write(Buffer *buffer, FILE *file);

static inline void buffer_u8(Buffer *buffer, uint8_t value) {
    buffer_append(buffer, &value, sizeof(value));
}

static inline void buffer_u32(Buffer *buffer, uint32_t value) {
    buffer_append(buffer, &value, sizeof(value));
}

static inline void buffer_u64(Buffer *buffer, uint64_t value) {
    buffer_append(buffer, &value, sizeof(value));
}

static inline void buffer_zigzag(Buffer *buffer, int64_t value) {
    buffer_uleb(buffer, ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0));
}
