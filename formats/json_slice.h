/* Finds and decodes single values in a JSON text, for a reader that seldom needs to decode them
 * all.
 *
 * Only plain strings and small whole numbers are decoded here. Jansson does the rest, so it stays
 * the judge of what is valid. A text must end with NUL. */
#pragma once

#include "report/json.h"

static inline const char *json_skip_space(const char *text) {
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

/* Whether `text`, which ends at `end`, goes on with these bytes. */
static inline bool json_goes_on_with(const char *text, const char *end, const void *bytes,
                                     size_t length) {
    return length <= (size_t)(end - text) && memcmp(text, bytes, length) == 0;
}

/* Where the value at `text` ends if it is valid, which is not checked. NULL for what cannot be
 * valid or is deeply nested. */
const char *json_slice_end(const char *text);

/* Replaces `*value`, which may be NULL and must not be shared, with what a slice from
 * json_slice_end() holds. Returns false if that is not valid, or without memory. */
bool json_slice_decode(const char *start, const char *end, json_t **value);
