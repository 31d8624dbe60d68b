/* From 3.3 a stripped CRuby names nothing that a capture needs. These find it in the machine code
 * of functions that are exported. They run in the indexer's sandbox. */
#pragma once

#include "runtimes/ruby/versions.h"

/* Fills in how a thread finds its execution context, if that can be told. */
void ruby_find_context_way(const InspectedFile *file, RubyFacts *facts);

/* The address of ruby_global_symbols.ids, or 0. */
uint64_t ruby_find_id_table(const InspectedFile *file);

/* rb_vm_exec(), or NULL. */
Function *ruby_find_loop(const InspectedFile *file);
/* vm_exec_core(), which has the code of every instruction, or NULL. */
Function *ruby_find_core(const InspectedFile *file, const Function *loop);

/* Gives a function's role to its rare paths, which compilers move elsewhere. The function must make
 * no tail calls. */
void ruby_mark_cold_parts(const InspectedFile *file, const Function *function);

/* Marks the core's nameless callees that call through a pointer. Ruby 3.1 enters YJIT's code from
 * one of them, which would else get all the time of that code. */
void ruby_mark_dispatchers(const InspectedFile *file, const Function *core);
