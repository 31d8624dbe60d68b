/* Whole-file reads and writes. Paths are relative to `dir_fd`, which may be AT_FDCWD. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/buffer.h"

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

/* Appends the rest of a file to `content`; -EFBIG if that is more than `limit` bytes. On success
 * buffer_text() cannot fail. */
int file_read_fd(int fd, size_t limit, Buffer *content);
int file_read(int dir_fd, const char *path, size_t limit, Buffer *content);

/* One read of a kernel file's first bytes, as a string in `room`; NULL on failure. */
const char *file_read_start(int dir_fd, const char *path, char *room, size_t size);

int file_write_all(int fd, const void *data, size_t size);

/* Opens `path` as a process whose root is `root_fd` would, but follows none of /proc's links.
 * Returns the descriptor. */
int file_open_in_root(int root_fd, const char *path, int flags);
/* An O_PATH descriptor, by only what the kernel has cached of our own root filesystem. It fails
 * rather than wait, and always before Linux 5.12. */
int file_locate_cached(const char *path);

/* Opens for real what `fd`, perhaps O_PATH, refers to. Returns the descriptor. */
int file_reopen(int fd, int flags);
/* Opens for reading what an O_PATH descriptor stands for; -EBADFD unless it is a regular file. */
int file_reopen_regular(int path_fd);

/* A symbolic link's target; -ENAMETOOLONG if it does not fit. */
int file_read_link(int dir_fd, const char *path, char *target, size_t size);
/* The path by which `fd` was opened, with " (deleted)" if it is gone. */
int file_path_of_fd(int fd, char *path, size_t size);

/* Like mkdir -p. Only the last folder gets `mode`; those above it get 0755. */
int file_make_folders(const char *path, mode_t mode);
