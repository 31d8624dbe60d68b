/* Tells functions without names apart by what they call first. */
#pragma once

#include "symbolizer/elf/functions.h"

/* The address of the callee, or of the pointer to it. 0 if there is no such call near the start. */
uint64_t perl_first_callee(const ElfFile *file, const Function *function);
