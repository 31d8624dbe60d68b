/* Follows one function along every branch, keeping track of its frame. The trace is believed only
 * if that adds up, and each CPU's header says what that takes.
 *
 * Two things cannot be followed. A call may not return, so what comes after one is visited last,
 * and is not believed over any other path. A jump through a table may lead anywhere, so the holes
 * that are left in the function are taken for its targets. */
#pragma once

#ifdef ARCH_ARM64
#include "symbolizer/unwind/trace_state_arm64.h"
#else
#include "symbolizer/unwind/trace_state_x86_64.h"
#endif

/* Clear the trace even if this fails. */
int trace_init(Trace *trace, size_t budget);
void trace_clear(Trace *trace);

/* Follows the function at the start of `code`. Returns whether the trace can be believed. */
bool trace_function(Trace *trace, uint64_t address, Cursor code, bool is_bounded);

/* If so, these add its rules, and tell where the next function may start: in the first hole that
 * is more than padding, or at the end. */
void trace_add_rules(const Trace *trace, Rules *rules);
size_t trace_first_hole(const Trace *trace);

/* If not: the offset that follows the first instruction which does not run on. */
size_t trace_next_dead_end(Trace *trace);
