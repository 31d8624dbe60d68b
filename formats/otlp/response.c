#include "formats/otlp/response.h"

#include "base/protobuf.h"
#include "formats/otlp/fields.h"

/* A field that is missing is empty. Of several, the last one counts. */
static ProtobufField find_field(Cursor message, uint64_t wanted) {
    ProtobufField found = {0};
    for (ProtobufField field; protobuf_next(&message, &field);)
        if (field.id == wanted)
            found = field;
    return found;
}

OtlpResponse otlp_response_parse(Cursor body, bool is_success) {
    if (!is_success)
        return (OtlpResponse){.message = find_field(body, STATUS_MESSAGE).bytes};
    Cursor partial = find_field(body, RESPONSE_PARTIAL_SUCCESS).bytes;
    return (OtlpResponse){find_field(partial, PARTIAL_SUCCESS_REJECTED).number,
                          find_field(partial, PARTIAL_SUCCESS_MESSAGE).bytes};
}
