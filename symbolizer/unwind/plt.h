/* Procedure linkage tables, which linkers leave without names and often without rules. */
#pragma once

#include "symbolizer/elf/functions.h"
#include "symbolizer/unwind/rules.h"

/* Gives them rules, and adds their entries to `found` under the names that they lead to.
 * `functions` must be settled. */
int plt_read_all(const ElfFile *file, const Functions *functions, Rules *rules, Functions *found);
