/* Reads what an OTLP server answers. */
#pragma once

#include "base/cursor.h"

typedef struct OtlpResponse {
    uint64_t rejected_profiles;
    Cursor message; /* within the body: any bytes, or none */
} OtlpResponse;

/* The body may be cut short, or be anything else: what can be read of it counts. A failure's body
 * is another kind of message than a success's. */
OtlpResponse otlp_response_parse(Cursor body, bool is_success);
