/* The steps from a frame to its caller's, on the CPU that this build is for. */
#pragma once

#ifdef ARCH_ARM64
#include "arch/arm64/step_generated.h"
#else
#include "arch/x86_64/step_generated.h"
#endif
