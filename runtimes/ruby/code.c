#include "runtimes/ruby/code.h"

#include "arch/x86_64/instruction.h"
#include "runtimes/loop_parts.h"

#define MAX_FUNCTION_SIZE (1 << 20)
#define MIN_CORE_SIZE (12 << 10)
#define MAX_DISPATCHER_SIZE (4 << 10)
#define MAX_CALLEES 16
#define IDS_IN_SYMBOLS_AT 16

#define OPCODE_LOAD 0x8b
#define OPCODE_LEA 0x8d
#define OPCODE_INDIRECT 0xff
#define MACHINE_RDI 7

/* Goes through a function's instructions. */
typedef struct Reader {
    const InspectedFile *file;
    Cursor code;
    uint64_t start, offset;
    Instruction instruction; /* the one that ends at `offset` */
} Reader;

static Function *function_named(const InspectedFile *file, const char *name) {
    uint64_t address = inspected_symbol(file, name);
    return address ? inspected_function_at(file, address) : NULL;
}

/* `function` may be NULL. */
static Reader reader_of(const InspectedFile *file, const Function *function) {
    if (!function)
        return (Reader){file};
    Cursor code = elf_file_at(file->elf, function->start);
    size_t size = MIN(function->size, (uint32_t)MAX_FUNCTION_SIZE);
    return (Reader){file, cursor_slice(&code, MIN(size, cursor_left(&code))), function->start};
}

static bool read_next(Reader *reader) {
    reader->instruction = instruction_at(reader->code, reader->offset);
    reader->offset += reader->instruction.size;
    return reader->instruction.size > 0;
}

/* The address of an operand that is relative to rip, or 0. */
static uint64_t global_operand(const Reader *reader) {
    const Instruction *instruction = &reader->instruction;
    return instruction->base == MACHINE_RIP ? reader->start + reader->offset + instruction->offset
                                            : 0;
}

/* The other function that the instruction calls or jumps to, or NULL. */
static Function *target_of(const Reader *reader) {
    Flow flow = instruction_flow(&reader->instruction);
    if (flow != FLOW_CALL && flow != FLOW_BRANCH && flow != FLOW_JUMP)
        return NULL;
    Function *target = inspected_function_at(reader->file, reader->start + reader->offset +
                                                               reader->instruction.immediate);
    return target && target->start != reader->start ? target : NULL;
}

static bool is_on_stack(const Instruction *instruction) {
    return instruction->base == MACHINE_RSP || instruction->base == MACHINE_RBP ||
           instruction->operand == MACHINE_RSP;
}

/* Where the variable is not the first of its module, the load after the lookup has its offset. */
static int64_t offset_of_next_load(Reader *reader) {
    while (read_next(reader))
        if (reader->instruction.opcode == OPCODE_LOAD && reader->instruction.base >= 0 &&
            !is_on_stack(&reader->instruction))
            return reader->instruction.offset;
    return 0;
}

/* rb_thread_current() starts by loading the thread-local ruby_current_ec, in one of the ABI's ways.
 */
void ruby_find_context_way(const InspectedFile *file, RubyFacts *facts) {
    if ((facts->context_place = inspected_symbol(file, "ruby_current_execution_context_ptr"))) {
        facts->context_way = RUBY_CONTEXT_GLOBAL;
        return;
    }
    Reader reader = reader_of(file, function_named(file, "rb_thread_current"));
    while (!facts->context_way && read_next(&reader)) {
        Instruction instruction = reader.instruction;
        int64_t constant = instruction.offset ?: instruction.immediate;
        facts->context_place = global_operand(&reader);
        if (facts->context_place && instruction.opcode == OPCODE_LEA) {
            /* The argument of __tls_get_addr(), or else a TLS descriptor. */
            bool is_index = instruction.reg == MACHINE_RDI;
            facts->context_way = is_index ? RUBY_CONTEXT_IN_MODULE : RUBY_CONTEXT_AT_OFFSET;
            facts->context_place += is_index ? 0 : sizeof(uint64_t);
            facts->context_offset = offset_of_next_load(&reader);
        } else if (facts->context_place && instruction.opcode == OPCODE_LOAD) {
            facts->context_way = RUBY_CONTEXT_AT_OFFSET;
        } else if (instruction_flow(&instruction) != FLOW_ON) {
            return;
        } else if (constant < 0 && !is_on_stack(&instruction)) {
            facts->context_way = RUBY_CONTEXT_FIXED;
            facts->context_offset = constant;
        }
    }
}

/* A lookup compares the ID with the table's 32-bit count, and then loads the table. A compiler may
 * make a function of that second half. */
static uint64_t id_table_used_by(const InspectedFile *file, const Function *function) {
    uint64_t count_at = 0;
    const Function *second_half = NULL;
    for (Reader reader = reader_of(file, function); read_next(&reader);) {
        if (count_at && !second_half && instruction_flow(&reader.instruction) == FLOW_JUMP &&
            (second_half = target_of(&reader))) {
            reader = reader_of(file, second_half);
            continue;
        }
        uint64_t address = global_operand(&reader);
        if (!address || instruction_flow(&reader.instruction) != FLOW_ON)
            continue;
        if (!reader.instruction.is_wide)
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
    const Function *lookup = function_named(file, "rb_id2str"), *callee;
    uint64_t table = id_table_used_by(file, lookup);
    Reader reader = reader_of(file, lookup);
    for (int callees = 0; !table && callees < MAX_CALLEES && read_next(&reader);)
        if ((callee = target_of(&reader))) {
            table = id_table_used_by(file, callee);
            callees++;
        }
    return table;
}

Function *ruby_find_core(const InspectedFile *file, const Function *loop) {
    Function *largest = NULL;
    for (Reader reader = reader_of(file, loop); read_next(&reader);) {
        Function *callee = target_of(&reader);
        if (callee && callee->size >= (largest ? largest->size : MIN_CORE_SIZE))
            largest = callee;
    }
    return largest;
}

/* rb_iseq_eval() does little but push a frame and call it. */
Function *ruby_find_loop(const InspectedFile *file) {
    Function *loop = function_named(file, "rb_vm_exec"), *callee;
    Reader reader = reader_of(file, function_named(file, "rb_iseq_eval"));
    for (int callees = 0; !loop && callees < MAX_CALLEES && read_next(&reader);)
        if ((callee = target_of(&reader))) {
            loop = ruby_find_core(file, callee) ? callee : NULL;
            callees++;
        }
    return loop;
}

void ruby_mark_cold_parts(const InspectedFile *file, const Function *function) {
    for (Reader reader = reader_of(file, function); read_next(&reader);) {
        Function *part = target_of(&reader);
        if (part && !part->name && instruction_flow(&reader.instruction) != FLOW_CALL)
            part->role = function->role;
    }
}

static bool calls_through_pointer(const InspectedFile *file, const Function *function) {
    for (Reader reader = reader_of(file, function); read_next(&reader);)
        if (instruction_flow(&reader.instruction) == FLOW_CALL &&
            reader.instruction.opcode == OPCODE_INDIRECT && !global_operand(&reader))
            return true;
    return false;
}

void ruby_mark_dispatchers(const InspectedFile *file, const Function *core) {
    for (Reader reader = reader_of(file, core); read_next(&reader);) {
        Function *callee = target_of(&reader);
        if (callee && callee->role == ROLE_MACHINERY && callee->size <= MAX_DISPATCHER_SIZE &&
            calls_through_pointer(file, callee))
            callee->role = ROLE_DISPATCH;
    }
}
