/* The parser's seccomp filter. */
#pragma once

/* System calls then fail with EPERM, but for those on memory and on open descriptors. */
int syscall_filter_install(void);
