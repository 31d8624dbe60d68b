/* The instruction decoder of the CPU that this build is for. */
#pragma once

#ifdef ARCH_ARM64
#include "arch/arm64/instruction.h"
#else
#include "arch/x86_64/instruction.h"
#endif
