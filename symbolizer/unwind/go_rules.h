/* Unwind rules for Go code, which has no .eh_frame and hops between stacks. */
#pragma once

#include "symbolizer/elf/go_table.h"
#include "symbolizer/unwind/rules.h"

/* Where the runtime keeps a thread's running goroutine, in the form that go_rules_add() takes, or 0
 * if that is unknown or of no use. */
int go_rules_find_goroutine(const ElfFile *file, const GoTable *table);
void go_rules_add(const ElfFile *file, const GoFunction *function, int goroutine_at, Rules *rules);
