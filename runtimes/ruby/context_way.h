/* Reads from machine code where a thread keeps its execution context. Each CPU has its own. */
#pragma once

#include "runtimes/code_reader.h"
#include "runtimes/ruby/versions.h"

/* `function` is rb_thread_current(), or NULL. Leaves the way unknown if it cannot be told. */
void ruby_read_context_way(const InspectedFile *file, const Function *function, RubyFacts *facts);
