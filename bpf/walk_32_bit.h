/* The walk of a 32-bit program, on the CPU that this build is for. */
#pragma once

#ifdef ARCH_ARM64
#include "bpf/walk_32_bit_arm64.h"
#else
#include "bpf/walk_32_bit_x86_64.h"
#endif
