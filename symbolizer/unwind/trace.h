/* Follows a function's instructions, for the CPU that this build is for. */
#pragma once

#ifdef ARCH_ARM64
#include "symbolizer/unwind/trace_arm64.h"
#else
#include "symbolizer/unwind/trace_x86_64.h"
#endif
