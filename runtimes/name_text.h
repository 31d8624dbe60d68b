/* What the runtimes share in making a frame's name. */
#pragma once

#include "base/buffer.h"
#include "walk/capture.h"

/* Stands for the part of a long text that was not read. */
#define NAME_CUT "..."

/* Appends a text whose characters are bytes, up to its first NUL. Returns all that `out` holds, or
 * "" without memory. */
const char *name_append_sent(Buffer *out, const struct sent_text *text);

/* What follows the last `part` in `text`, or NULL. */
static inline const char *after_last(const char *text, const char *part) {
    const char *last = NULL;
    for (const char *at = text; (at = strstr(at, part)); at++)
        last = at + strlen(part);
    return last;
}
