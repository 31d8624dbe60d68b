/* The C library's record of the sampled thread, whose address is its pthread_self():
 *
 *   bool is_own_thread_record(const struct walk *walk, __u64 record);   reads nothing
 *   __u64 own_thread_record(walk_ref ref, const struct walk *walk); */
#pragma once

#ifdef ARCH_ARM64
#include "runtimes/thread_record_arm64.h"
#else
#include "runtimes/thread_record_x86_64.h"
#endif
