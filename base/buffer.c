#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_clear(Buffer *buffer) {
    free(buffer->bytes.items);
    *buffer = (Buffer){0};
}

uint8_t *buffer_extend(Buffer *buffer, size_t size) {
    /* The spare byte is for buffer_text()'s terminator. */
    if (buffer->failed || size == SIZE_MAX || ARRAY_RESERVE(&buffer->bytes, size + 1) < 0) {
        buffer->failed = true;
        return NULL;
    }
    buffer->bytes.count += size;
    return buffer->bytes.items + buffer->bytes.count - size;
}

void buffer_append(Buffer *buffer, const void *data, size_t size) {
    uint8_t *room = buffer_extend(buffer, size);
    if (room && size > 0)
        memcpy(room, data, size);
}

void buffer_append_text(Buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
    char usual[256];
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    int length = vsnprintf(usual, sizeof(usual), format, arguments);
    CLEANUP(freep) char *large = length >= (int)sizeof(usual) ? malloc((size_t)length + 1) : NULL;
    if (large)
        (void)vsnprintf(large, (size_t)length + 1, format, again);
    va_end(again);
    va_end(arguments);
    if (length < 0 || (length >= (int)sizeof(usual) && !large))
        buffer->failed = true;
    else
        buffer_append(buffer, large ? large : usual, length);
}

/* Several times as fast as printf, which matters to reports of many rows. */
void buffer_decimal(Buffer *buffer, uint64_t value) {
    char digits[20], *end = digits + sizeof(digits), *first = end;
    do
        *--first = (char)('0' + value % 10);
    while ((value /= 10) != 0);
    buffer_append(buffer, first, end - first);
}

void buffer_uleb(Buffer *buffer, uint64_t value) {
    uint8_t bytes[10];
    size_t count = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[count++] = (uint8_t)value | 0x80;
    bytes[count++] = (uint8_t)value;
    buffer_append(buffer, bytes, count);
}

char *buffer_text(Buffer *buffer) {
    uint8_t *end = buffer_extend(buffer, 0);
    if (!end)
        return NULL;
    *end = 0;
    return (char *)buffer->bytes.items;
}

int buffer_write(Buffer *buffer, FILE *file) {
    if (buffer->failed)
        return -ENOMEM;
    if (buffer->bytes.count > 0)
        (void)fwrite(buffer->bytes.items, 1, buffer->bytes.count, file);
    buffer->bytes.count = 0;
    return 0;
}
