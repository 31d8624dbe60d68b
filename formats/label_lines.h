/* Reads labels that are kept as one text of "KEY=VALUE\n" lines, so that they can be a table's key.
 * The text is retroprof's own: every line has its `=` and its end. */
#pragma once

#include "base/macro.h"

typedef struct LabelLine {
    const char *key, *value; /* neither ends with a NUL */
    size_t key_length, value_length;
} LabelLine;

/* Takes the first of `*lines`. Returns false if there is none. */
static inline bool label_lines_next(const char **lines, LabelLine *ret) {
    const char *text = *lines;
    if (!*text)
        return false;
    size_t key = strcspn(text, "="), line = strcspn(text, "\n");
    *ret = (LabelLine){text, text + key + 1, key, line - key - 1};
    *lines = text + line + 1;
    return true;
}
