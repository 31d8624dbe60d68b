#include "daemon/kernel/uprobe_link.h"

#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>

/* The part of `union bpf_attr` for this kind of link. */
struct link_attributes {
    uint32_t program_fd, target_fd, attach_type, link_flags;
    uint64_t path, offsets, reference_counter_offsets, cookies;
    uint32_t count, flags, pid, padding;
};

int uprobe_link_open(int program_fd, int file, int pid, const uint64_t *offsets, size_t count) {
    if (pid <= 0) /* which would mean every process */
        return -EINVAL;
    char path[32];
    (void)snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    struct link_attributes attributes = {
        .program_fd = program_fd,
        .attach_type = UPROBE_LINK_ATTACH_TYPE,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)offsets,
        .count = count,
        .pid = pid,
    };
    long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
    return fd < 0 ? negative_errno() : (int)fd;
}
