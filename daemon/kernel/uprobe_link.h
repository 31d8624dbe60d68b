/* Several uprobes behind one descriptor. The kernel waits for a grace period of some 40 ms whenever
 * a descriptor of uprobes is closed, and sets no other meanwhile. From Linux 6.12 on it waits only
 * once for such a link. */
#pragma once

#include "base/macro.h"

/* The attach type that a program must be loaded with, and that older headers lack. */
#define UPROBE_LINK_ATTACH_TYPE 48
/* The function in the kernel's BTF that tells of the single wait. */
#define UPROBE_LINK_SIGN "uprobe_unregister_nosync"

/* Returns the link's descriptor. It can hang on the process's locks. */
int uprobe_link_open(int program_fd, int file, int pid, const uint64_t *offsets, size_t count);
