/* Writes and reads the fields of a Protocol Buffers message. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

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

typedef struct ProtobufField {
    uint64_t id;
    unsigned wire;
    uint64_t number; /* of a varint */
    Cursor bytes;    /* of a string or an inner message, as far as they are there */
} ProtobufField;

/* False at the end. `message` fails if it is malformed, or once a field's bytes were cut short. */
static inline bool protobuf_next(Cursor *message, ProtobufField *ret) {
    if (cursor_left(message) == 0)
        return false;
    uint64_t tag = cursor_uleb(message);
    *ret = (ProtobufField){tag >> 3, tag & 7};
    uint64_t size = 0;
    if (ret->wire == PROTOBUF_WIRE_VARINT)
        ret->number = cursor_uleb(message);
    else if (ret->wire == PROTOBUF_WIRE_BYTES)
        size = cursor_uleb(message);
    else if (ret->wire == PROTOBUF_WIRE_FIXED64 || ret->wire == PROTOBUF_WIRE_FIXED32)
        cursor_bytes(message, ret->wire == PROTOBUF_WIRE_FIXED64 ? 8 : 4);
    else
        cursor_fail(message);
    if (message->failed)
        return false;
    ret->bytes = cursor_slice(message, MIN(size, cursor_left(message)));
    if (ret->bytes.size < size)
        cursor_fail(message);
    return true;
}
