#include "formats/otlp/response.h"

#include "base/protobuf.h"
#include "formats/otlp/fields.h"

typedef struct Field {
    uint64_t number; /* of a varint */
    Cursor bytes;    /* of a string or an inner message, as far as they are there */
} Field;

/* A field that is missing is empty. Of several, the last one counts. */
static Field find_field(Cursor message, uint64_t wanted) {
    Field found = {0};
    while (cursor_left(&message) > 0) {
        uint64_t tag = cursor_uleb(&message), wire = tag & 7;
        Field field = {0};
        if (wire == PROTOBUF_WIRE_VARINT) {
            field.number = cursor_uleb(&message);
        } else if (wire == PROTOBUF_WIRE_BYTES) {
            uint64_t size = cursor_uleb(&message);
            field.bytes = cursor_slice(&message, MIN(size, cursor_left(&message)));
        } else if (wire == PROTOBUF_WIRE_FIXED64 || wire == PROTOBUF_WIRE_FIXED32) {
            cursor_bytes(&message, wire == PROTOBUF_WIRE_FIXED64 ? 8 : 4);
        } else {
            break;
        }
        if (tag >> 3 == wanted && !message.failed)
            found = field;
    }
    return found;
}

OtlpResponse otlp_response_parse(Cursor body, bool is_success) {
    if (!is_success)
        return (OtlpResponse){.message = find_field(body, STATUS_MESSAGE).bytes};
    Cursor partial = find_field(body, RESPONSE_PARTIAL_SUCCESS).bytes;
    return (OtlpResponse){find_field(partial, PARTIAL_SUCCESS_REJECTED).number,
                          find_field(partial, PARTIAL_SUCCESS_MESSAGE).bytes};
}
