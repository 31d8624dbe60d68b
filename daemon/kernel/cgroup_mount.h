/* Finds the cgroup v2 hierarchy in the mount table. */
#pragma once

#include "base/macro.h"

/* Where the v2 hierarchy is mounted, which on a hybrid host is not /sys/fs/cgroup. */
typedef struct CgroupMount {
    int fd;
    char *folder;
    char *root;    /* the cgroup that `folder` shows */
    bool is_whole; /* in a container it shows only a part */
} CgroupMount;

int cgroup_mount_find(CgroupMount *ret);
void cgroup_mount_clear(CgroupMount *mount);
