#include "cli/jvm/private_folder.h"

#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"

static int make_and_lock(const Target *target, int parent_fd, const char *name) {
    if (mkdirat(parent_fd, name, 0700) < 0 && errno != EEXIST)
        return negative_errno();
    CLEANUP(closep)
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return negative_errno();
    if (status.st_uid != target->status.task.uid || status.st_mode & 077)
        return -EEXIST;
    return flock(fd, LOCK_EX | LOCK_NB) < 0 ? -EBUSY : TAKE_FD(fd);
}

int private_folder_make(PrivateFolder *folder, const Target *target, const char *parent,
                        const char *name, Error *error) {
    CLEANUP(closep) int parent_fd = target_open_folder(target, parent);
    int fd = parent_fd < 0 ? parent_fd : target_become_its_user(target) ?: make_and_lock(target, parent_fd, name);
    target_become_ourselves(target);
    if (fd == -EBUSY)
        return error_set(error, fd, "another command is attaching to it; try again in a moment");
    if (fd < 0)
        return error_set(error, fd, "cannot make its folder %s/%s: %m", parent, name);
    *folder = (PrivateFolder){target, TAKE_FD(parent_fd), fd};
    (void)snprintf(folder->path, sizeof(folder->path), "%s/%s", parent, name);
    return 0;
}

static int open_regular(int folder_fd, const char *name, int flags) {
    if (flags & O_CREAT)
        (void)unlinkat(folder_fd, name, 0);
    flags |= O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | (flags & O_CREAT ? O_EXCL : 0);
    CLEANUP(closep) int fd = openat(folder_fd, name, flags, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return negative_errno();
    return S_ISREG(status.st_mode) ? TAKE_FD(fd) : -EBADFD;
}

int private_folder_open_file(const PrivateFolder *folder, const char *name, int flags) {
    int fd = target_become_its_user(folder->target) ?: open_regular(folder->fd, name, flags);
    target_become_ourselves(folder->target);
    return fd;
}

void private_folder_remove(PrivateFolder *folder) {
    if (!folder->target)
        return;
    CLEANUP(closedirp) DIR *entries = fdopendir(folder->fd);
    if (entries && target_become_its_user(folder->target) >= 0) {
        for (const struct dirent *entry; (entry = readdir(entries));)
            (void)unlinkat(folder->fd, entry->d_name, 0);
        (void)unlinkat(folder->parent_fd, basename(folder->path), AT_REMOVEDIR);
    }
    target_become_ourselves(folder->target);
    close(folder->parent_fd);
    folder->target = NULL;
}
