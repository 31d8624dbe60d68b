#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_clear(Buffer *buffer) {
    free(buffer->bytes.items);
    *buffer = (Buffer){0};
}

bool buffer_reserve(Buffer *buffer, size_t size) {
    if (size == SIZE_MAX || ARRAY_RESERVE(&buffer->bytes, size + 1) < 0)
        buffer->failed = true;
    return !buffer->failed;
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
    size_t size = (63 - __builtin_clzll(value | 1)) / 7 + 1;
    uint8_t *next = buffer_extend(buffer, size);
    for (; next && size > 0; value >>= 7)
        *next++ = (value & 0x7f) | (--size > 0) << 7;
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
