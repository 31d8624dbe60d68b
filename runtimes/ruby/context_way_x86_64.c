#include "arch/x86_64/instruction.h"
#include "runtimes/ruby/context_way.h"

#define OPCODE_LOAD 0x8b
#define OPCODE_LEA 0x8d
#define MACHINE_RDI 7

static bool read_next(CodeReader *reader, Instruction *ret) {
    *ret = instruction_at(reader->code, reader->offset);
    return code_reader_next(reader);
}

static bool is_on_stack(const Instruction *instruction) {
    return instruction->base == MACHINE_RSP || instruction->base == MACHINE_RBP ||
           instruction->operand == MACHINE_RSP;
}

/* Where the variable is not the first of its module, the load after the lookup has its offset. */
static int64_t offset_of_next_load(CodeReader *reader) {
    for (Instruction instruction; read_next(reader, &instruction);)
        if (instruction.opcode == OPCODE_LOAD && instruction.base >= 0 &&
            !is_on_stack(&instruction))
            return instruction.offset;
    return 0;
}

/* It starts by loading the thread-local ruby_current_ec, in one of the ABI's ways. */
void ruby_read_context_way(const InspectedFile *file, const Function *function, RubyFacts *facts) {
    CodeReader reader = code_reader_of(file, function);
    for (Instruction instruction; !facts->context_way && read_next(&reader, &instruction);) {
        int64_t constant = instruction.offset ?: instruction.immediate;
        facts->context_place = reader.variable;
        if (facts->context_place && instruction.opcode == OPCODE_LEA) {
            /* The argument of __tls_get_addr(), or else a TLS descriptor. */
            bool is_index = instruction.reg == MACHINE_RDI;
            facts->context_way = is_index ? RUBY_CONTEXT_IN_MODULE : RUBY_CONTEXT_AT_OFFSET;
            facts->context_place += is_index ? 0 : sizeof(uint64_t);
            facts->context_offset = offset_of_next_load(&reader);
        } else if (facts->context_place && instruction.opcode == OPCODE_LOAD) {
            facts->context_way = RUBY_CONTEXT_AT_OFFSET;
        } else if (reader.flow != CODE_GOES_ON) {
            return;
        } else if (constant < 0 && !is_on_stack(&instruction)) {
            facts->context_way = RUBY_CONTEXT_FIXED;
            facts->context_offset = constant;
        }
    }
}
