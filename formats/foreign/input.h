/* A file or a pipe, plain or gzipped, whose start can be looked at before it is read. */
#pragma once

#include <stdio.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/error.h"

/* Starts zeroed, and must not move once it is open. */
typedef struct Input {
    int fd;      /* borrowed */
    FILE *file;  /* from the first byte on, with gzip undone */
    Cursor head; /* the first bytes of that, followed by a NUL */
    bool is_whole_in_head, is_gzipped;
    Error problem; /* why `file` has failed, if it has */

    gzFile source;
    uint8_t *room;
    uint64_t offset;
} Input;

int input_open(Input *input, int fd, Error *error);
/* Fits CLEANUP. */
void input_close(Input *input);
