/* Finds the parts of an interpreter's loop in its file. This runs in the sandbox. */
#pragma once

#include "runtimes/code_reader.h"

/* Compilers move the loop's rare paths elsewhere, where a stripped file has no name for them. This
 * gives them ROLE_LOOP too. */
void loop_mark_cold_parts(const InspectedFile *file, uint64_t loop_address);
