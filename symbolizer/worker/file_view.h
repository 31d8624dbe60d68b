/* A whole file in memory. If the file shrinks, reading it kills the process. */
#pragma once

#include <sys/mman.h>

#include "base/cursor.h"

/* Works in the sandbox, which allows no stat call. */
static inline int file_view_open(int fd, Cursor *ret) {
    off_t size = lseek(fd, 0, SEEK_END);
    if (size <= 0)
        return size < 0 ? negative_errno() : -ENOEXEC;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return negative_errno();
    *ret = cursor_of(data, size);
    return 0;
}

static inline void file_view_close(Cursor *bytes) {
    if (bytes->data)
        munmap((void *)bytes->data, bytes->size);
    *bytes = (Cursor){0};
}
