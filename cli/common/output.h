/* A file that a verb writes. It takes the place of an older one only once it is whole, and
 * Ctrl-C leaves nothing behind. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* A zeroed one is closed. */
typedef struct Output {
    FILE *file;
    const char *path;
    char *target, *draft; /* NULL for standard output, a device or a pipe */
} Output;

/* NULL and "-" mean standard output. The path is borrowed. */
int output_open(Output *output, const char *path, Error *error);
int output_commit(Output *output, Error *error);
/* Removes what was not committed. Fits CLEANUP. */
void output_close(Output *output);

bool output_is_stdout(const char *path);
/* Whether the path ends so, in either letter case. */
bool path_has_extension(const char *path, const char *extension);
