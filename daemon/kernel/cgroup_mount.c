#include "daemon/kernel/cgroup_mount.h"

#include <sys/stat.h>

#include "base/file.h"

#define ROOT_CGROUP_ID 1

int cgroup_mount_find(CgroupMount *ret) {
    CLEANUP(fclosep) FILE *mounts = fopen("/proc/self/mountinfo", "re");
    if (!mounts)
        return negative_errno();

    CLEANUP(freep) char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, mounts) > 0;) {
        CLEANUP(cgroup_mount_clear) CgroupMount mount = {.fd = -1};
        if (!strstr(line, " - cgroup2 ") ||
            sscanf(line, "%*s %*s %*s %ms %ms", &mount.root, &mount.folder) != 2)
            continue;
        mount.fd = open(mount.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        struct stat status;
        if (mount.fd >= 0 && fstat(mount.fd, &status) == 0) {
            *ret = (CgroupMount){TAKE_FD(mount.fd), TAKE_PTR(mount.folder), TAKE_PTR(mount.root),
                                 status.st_ino == ROOT_CGROUP_ID};
            return 0;
        }
    }
    return -ENOENT;
}

void cgroup_mount_clear(CgroupMount *mount) {
    closep(&mount->fd);
    free(TAKE_PTR(mount->folder));
    free(TAKE_PTR(mount->root));
}
