#include "runtimes/ruby/code.h"

#include "runtimes/ruby/context_way.h"

#define MIN_CORE_SIZE (12 << 10)
#define MAX_DISPATCHER_SIZE (4 << 10)
#define MAX_CALLEES 16
#define IDS_IN_SYMBOLS_AT 16

void ruby_find_context_way(const InspectedFile *file, RubyFacts *facts) {
    if ((facts->context_place = inspected_symbol(file, "ruby_current_execution_context_ptr")))
        facts->context_way = RUBY_CONTEXT_GLOBAL;
    else
        ruby_read_context_way(file, inspected_function(file, "rb_thread_current"), facts);
}

/* A lookup compares the ID with the table's 32-bit count, and then loads the table. A compiler may
 * make a function of that second half. */
static uint64_t id_table_used_by(const InspectedFile *file, const Function *function) {
    uint64_t count_at = 0;
    const Function *second_half = NULL;
    for (CodeReader reader = code_reader_of(file, function); code_reader_next(&reader);) {
        if (count_at && !second_half && reader.flow == CODE_JUMPS &&
            (second_half = code_reader_target(&reader))) {
            reader = code_reader_of(file, second_half);
            continue;
        }
        uint64_t address = reader.variable;
        if (!address || reader.flow != CODE_GOES_ON)
            continue;
        if (!reader.is_wide)
            count_at = address;
        else if (count_at && address == count_at + IDS_IN_SYMBOLS_AT)
            return address;
    }
    return 0;
}

uint64_t ruby_find_id_table(const InspectedFile *file) {
    uint64_t symbols = inspected_symbol(file, "ruby_global_symbols");
    if (symbols)
        return symbols + IDS_IN_SYMBOLS_AT;
    const Function *lookup = inspected_function(file, "rb_id2str"), *callee;
    uint64_t table = id_table_used_by(file, lookup);
    CodeReader reader = code_reader_of(file, lookup);
    for (int callees = 0; !table && callees < MAX_CALLEES && code_reader_next(&reader);)
        if ((callee = code_reader_target(&reader))) {
            table = id_table_used_by(file, callee);
            callees++;
        }
    return table;
}

Function *ruby_find_core(const InspectedFile *file, const Function *loop) {
    Function *largest = NULL;
    for (CodeReader reader = code_reader_of(file, loop); code_reader_next(&reader);) {
        Function *callee = code_reader_target(&reader);
        if (callee && callee->size >= (largest ? largest->size : MIN_CORE_SIZE))
            largest = callee;
    }
    return largest;
}

/* rb_iseq_eval() does little but push a frame and call it. */
Function *ruby_find_loop(const InspectedFile *file) {
    Function *loop = inspected_function(file, "rb_vm_exec"), *callee;
    CodeReader reader = code_reader_of(file, inspected_function(file, "rb_iseq_eval"));
    for (int callees = 0; !loop && callees < MAX_CALLEES && code_reader_next(&reader);)
        if ((callee = code_reader_target(&reader))) {
            loop = ruby_find_core(file, callee) ? callee : NULL;
            callees++;
        }
    return loop;
}

void ruby_mark_cold_parts(const InspectedFile *file, const Function *function) {
    for (CodeReader reader = code_reader_of(file, function); code_reader_next(&reader);) {
        Function *part = code_reader_target(&reader);
        if (part && !part->name && reader.flow != CODE_CALLS)
            part->role = function->role;
    }
}

static bool calls_through_pointer(const InspectedFile *file, const Function *function) {
    for (CodeReader reader = code_reader_of(file, function); code_reader_next(&reader);)
        if (reader.flow == CODE_CALLS_POINTER && !reader.variable)
            return true;
    return false;
}

void ruby_mark_dispatchers(const InspectedFile *file, const Function *core) {
    for (CodeReader reader = code_reader_of(file, core); code_reader_next(&reader);) {
        Function *callee = code_reader_target(&reader);
        if (callee && callee->role == ROLE_MACHINERY && callee->size <= MAX_DISPATCHER_SIZE &&
            calls_through_pointer(file, callee))
            callee->role = ROLE_DISPATCH;
    }
}
