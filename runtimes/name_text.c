#include "runtimes/name_text.h"

const char *name_append_sent(Buffer *out, const struct sent_text *text) {
    if (text->is_cut)
        buffer_append_text(out, NAME_CUT);
    const char *bytes = (const char *)text->bytes;
    buffer_append(out, bytes, strnlen(bytes, MIN(text->size, (uint32_t)SENT_TEXT_SIZE)));
    return buffer_text(out) ?: "";
}
