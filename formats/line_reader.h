/* Reads the lines of a file, which end with LF, CR or both. Unlike getline(), it stops at a limit.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Zeroed but for its first two fields, it is ready. */
typedef struct LineReader {
    FILE *file;
    size_t max_length;
    Buffer text;
    size_t next; /* where in `text` the next line starts */
    bool follows_cr, is_at_end;
} LineReader;

/* It lasts until the next one is read. `*end` is NUL, and so may be other bytes of it. */
typedef struct Line {
    const char *start, *end;
} Line;

/* Returns 1 with a line, and 0 at the end. */
int line_reader_next(LineReader *reader, Line *ret, Error *error);
void line_reader_clear(LineReader *reader);
