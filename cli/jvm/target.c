#include "cli/jvm/target.h"

#include <sys/syscall.h>

#include "base/file.h"
#include "runtimes/hotspot/libjvm.h"

static int find_library(Target *target, Error *error) {
    CLEANUP(procfs_mappings_clear) ProcfsMappings mappings = {0};
    int r = procfs_read_mappings(target->status.task.pid, &mappings);
    if (r == -EACCES || r == -EPERM)
        return error_set(error, r, "it is another user's; run as that user or as root");
    ARRAY_FOREACH(mapping, &mappings) {
        mapping->path[procfs_path_length(mapping->path)] = '\0';
        if (!endswith(mapping->path, "/" JVM_LIBRARY))
            continue;
        target->library = *mapping;
        mapping->path = NULL;
        return 0;
    }
    const char *name = target->status.task.process_name;
    if (streq(name, "java"))
        return error_set(error, -EAGAIN,
                         "it has no " JVM_LIBRARY ": it is still starting, or no HotSpot JVM");
    return error_set(error, -EINVAL, "'%s' is not a JVM: it has no " JVM_LIBRARY, name);
}

int target_open(Target *target, uint32_t pid, Error *error) {
    target->own_uid = geteuid();
    target->own_gid = getegid();
    target->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (target->pidfd < 0 || procfs_read_status(pid, &target->status) < 0)
        return error_set(error, -ESRCH, "there is no such process%s",
                         target->pidfd < 0 && errno != ESRCH ? "; is it a thread's id?" : "");
    return find_library(target, error);
}

void target_clear(Target *target) {
    closep(&target->pidfd);
    free(TAKE_PTR(target->library.path));
}

int target_open_folder(const Target *target, const char *path) {
    CLEANUP(closep) int root = procfs_open(target->status.task.pid, "root", O_PATH | O_DIRECTORY);
    return root < 0 ? root : file_open_in_root(root, path, O_PATH | O_DIRECTORY);
}

int target_become_its_user(const Target *target) {
    return setegid(target->status.gid) < 0 || seteuid(target->status.task.uid) < 0
               ? negative_errno()
               : 0;
}

void target_become_ourselves(const Target *target) {
    if (seteuid(target->own_uid) < 0 || setegid(target->own_gid) < 0)
        abort();
}
