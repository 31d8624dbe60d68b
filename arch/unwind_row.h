/* The unwind rows and registers of the CPU that this build is for. */
#pragma once

#ifdef ARCH_ARM64
#include "arch/arm64/unwind_row.h"
#else
#include "arch/x86_64/unwind_row.h"
#endif
