#include "formats/otlp/response.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (int is_success = 0; is_success <= 1; is_success++) {
        Cursor text = otlp_response_parse(cursor_of(data, size), is_success).message;
        if (text.size > 0 && (text.data < data || text.data + text.size > data + size))
            abort();
    }
    return 0;
}
