/* What a host must have to be profiled, each with what to do where it has not. */
#pragma once

#include "base/error.h"

typedef struct HostCheck {
    const char *subject;
    bool essential; /* otherwise recording works, with a loss */
    /* Words what it found either way. */
    int (*run)(Error *finding);
} HostCheck;

/* Ends with a zeroed one. */
extern const HostCheck host_checks[];

/* Fails with the first essential check that does, and warns of the others. */
int host_check_all(bool allow_unsafe_kernel, Error *error);

/* The same without the others. */
int host_check_essentials(bool allow_unsafe_kernel, Error *error);

/* Whether reading user memory in an interrupt can lock this kernel up. The arguments are
 * `uname -r` and `uname -v`, where Debian has the patch level that it hides from the first. */
bool kernel_is_unsafe(const char *release, const char *version);
