/* How long the machine code of each loaded BPF function is. kallsyms does not say, and unlisted
 * code, such as a seccomp filter, may lie right behind one. */
#pragma once

#include "base/table.h"

/* By tag and not by address, so that the parsers that are forked later inherit no kernel address.
 */
typedef Table BpfSizes;

/* Needs CAP_SYS_ADMIN and CAP_SYSLOG, and is empty without them. Free it with table_clear(). */
BpfSizes bpf_sizes_read(void);

/* Of the function that kallsyms lists under `name`, or 0. `sizes` is a BpfSizes. */
uint64_t bpf_sizes_find(const void *sizes, const char *name);
