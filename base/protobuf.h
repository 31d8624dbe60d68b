/* Writes the fields of a Protocol Buffers message. */
#pragma once

#include "base/buffer.h"

enum {
    PROTOBUF_WIRE_VARINT = 0,
    PROTOBUF_WIRE_FIXED64 = 1,
    PROTOBUF_WIRE_BYTES = 2,
    PROTOBUF_WIRE_FIXED32 = 5,
};

/* Leaves out 0, which is every number's default. */
static inline void protobuf_number(Buffer *message, unsigned field, uint64_t number) {
    if (number == 0)
        return;
    buffer_uleb(message, field << 3 | PROTOBUF_WIRE_VARINT);
    buffer_uleb(message, number);
}

static inline void protobuf_bytes(Buffer *message, unsigned field, const void *data, size_t size) {
    buffer_uleb(message, field << 3 | PROTOBUF_WIRE_BYTES);
    buffer_uleb(message, size);
    buffer_append(message, data, size);
}

/* Moves `content`, such as an inner message, into a field, and leaves it empty. */
static inline void protobuf_move(Buffer *message, unsigned field, Buffer *content) {
    protobuf_bytes(message, field, content->bytes.items, content->bytes.count);
    message->failed |= content->failed;
    content->bytes.count = 0;
}
