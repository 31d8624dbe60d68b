#include "arch/x86_64/instruction.h"
#include "runtimes/code_reader.h"

#define OPCODE_INDIRECT 0xff

static CodeFlow flow_of(const Instruction *instruction) {
    switch (instruction_flow(instruction)) {
    case FLOW_ON:
        return CODE_GOES_ON;
    case FLOW_BRANCH:
        return CODE_BRANCHES;
    case FLOW_JUMP:
        return CODE_JUMPS;
    case FLOW_CALL:
        return instruction->opcode == OPCODE_INDIRECT ? CODE_CALLS_POINTER : CODE_CALLS;
    default:
        return CODE_LEAVES;
    }
}

bool code_reader_next(CodeReader *reader) {
    Instruction instruction = instruction_at(reader->code, reader->offset);
    reader->offset += instruction.size;
    uint64_t next = reader->start + reader->offset;
    CodeFlow flow = reader->flow = flow_of(&instruction);
    bool is_direct = flow == CODE_BRANCHES || flow == CODE_JUMPS || flow == CODE_CALLS;
    reader->target = is_direct ? next + instruction.immediate : 0;
    reader->variable = instruction.base == MACHINE_RIP ? next + instruction.offset : 0;
    reader->is_wide = instruction.is_wide;
    return instruction.size > 0;
}
