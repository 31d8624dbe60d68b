/* Files that the build compiles into a program, with base/embed.py. */
#pragma once

#include <stddef.h>

/* A list of them ends with a zeroed one. */
typedef struct EmbeddedFile {
    const char *name;    /* without its folder */
    const char *content; /* aligned to 8 bytes, and followed by a NUL */
    size_t size;
} EmbeddedFile;
