#include "base/file.h"

#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

int file_read_fd(int fd, size_t limit, Buffer *content) {
    for (size_t total = 0;;) {
        size_t step = MAX((size_t)4096, total / 2);
        uint8_t *room = buffer_extend(content, step);
        if (!room)
            return -ENOMEM;
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, step));
        content->bytes.count -= step - MAX(got, 0);
        if (got <= 0)
            return got < 0 ? negative_errno() : 0;
        total += got;
        if (total > limit)
            return -EFBIG;
    }
}

int file_read(int dir_fd, const char *path, size_t limit, Buffer *content) {
    CLEANUP(closep) int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? negative_errno() : file_read_fd(fd, limit, content);
}

const char *file_read_start(int dir_fd, const char *path, char *room, size_t size) {
    CLEANUP(closep) int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    ssize_t length = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, room, size - 1));
    if (length < 0)
        return NULL;
    room[length] = 0;
    return room;
}

int file_write_all(int fd, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const uint8_t *)data + done, size - done));
        if (written <= 0)
            return written < 0 ? negative_errno() : -EIO;
        done += written;
    }
    return 0;
}

static int open_resolving(int root_fd, const char *path, int flags, uint64_t resolve) {
    struct open_how how = {.flags = flags | O_CLOEXEC, .resolve = resolve};
    long fd = syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
    return fd < 0 ? negative_errno() : (int)fd;
}

int file_open_in_root(int root_fd, const char *path, int flags) {
    return open_resolving(root_fd, path, flags, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

int file_locate_cached(const char *path) {
    return open_resolving(AT_FDCWD, path, O_PATH,
                          RESOLVE_CACHED | RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS);
}

int file_reopen_regular(int path_fd) {
    struct stat status;
    if (fstat(path_fd, &status) < 0)
        return negative_errno();
    if (!S_ISREG(status.st_mode))
        return -EBADFD;
    /* Without O_NONBLOCK, the file's owner could make this wait by holding a lease. */
    return file_reopen(path_fd, O_RDONLY | O_NONBLOCK);
}

int file_read_link(int dir_fd, const char *path, char *target, size_t size) {
    ssize_t length = readlinkat(dir_fd, path, target, size);
    if (length < 0)
        return negative_errno();
    if ((size_t)length == size)
        return -ENAMETOOLONG;
    target[length] = 0;
    return 0;
}

typedef struct FdLink {
    char path[32];
} FdLink;

static FdLink link_of_fd(int fd) {
    FdLink link;
    (void)snprintf(link.path, sizeof(link.path), "/proc/self/fd/%d", fd);
    return link;
}

int file_path_of_fd(int fd, char *path, size_t size) {
    return file_read_link(AT_FDCWD, link_of_fd(fd).path, path, size);
}

int file_reopen(int fd, int flags) {
    int reopened = open(link_of_fd(fd).path, flags | O_CLOEXEC | O_NOCTTY);
    return reopened < 0 ? negative_errno() : reopened;
}

int file_make_folders(const char *path, mode_t mode) {
    CLEANUP(freep) char *prefix = strdup(path);
    if (!prefix)
        return -ENOMEM;
    for (char *slash = prefix + strspn(prefix, "/"); (slash = strchr(slash, '/')); slash++) {
        if (slash[strspn(slash, "/")] == 0)
            break;
        *slash = 0;
        if (mkdir(prefix, 0755) < 0 && errno != EEXIST)
            return negative_errno();
        *slash = '/';
    }
    return mkdir(path, mode) < 0 && errno != EEXIST ? negative_errno() : 0;
}
