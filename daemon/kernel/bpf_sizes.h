/* How long the machine code of each loaded BPF function is. kallsyms does not say, and unlisted
 * code, such as a seccomp filter, may lie right behind one. */
#pragma once

#include "base/table.h"

/* By tag and offset in the page. Whole addresses would be inherited by the parsers that are forked
 * later, and a tag alone is shared by loads with different dead code. */
typedef Table BpfSizes;

/* Needs CAP_SYS_ADMIN and CAP_SYSLOG, and is empty without them. Free it with table_clear(). */
BpfSizes bpf_sizes_read(void);

/* Of the function that kallsyms lists so, or 0. `sizes` is a BpfSizes. */
uint64_t bpf_sizes_find(const void *sizes, uint64_t address, const char *name);
