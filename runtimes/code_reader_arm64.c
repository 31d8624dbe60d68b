#include "arch/arm64/instruction.h"
#include "runtimes/code_reader.h"

/* A call may change these. */
#define SCRATCH_REGISTERS 19

static CodeFlow flow_of(const Instruction *instruction) {
    switch (instruction_flow(instruction)) {
    case FLOW_ON:
        return CODE_GOES_ON;
    case FLOW_BRANCH:
        return CODE_BRANCHES;
    case FLOW_JUMP:
        return CODE_JUMPS;
    case FLOW_CALL:
        return instruction->opcode >> 26 == 0x25 ? CODE_CALLS : CODE_CALLS_POINTER; /* bl, or blr */
    default:
        return CODE_LEAVES;
    }
}

/* An address is a page from adrp, and then an offset that an add or the access itself has. Any
 * other instruction is taken to overwrite the register in its lowest bits. */
static void follow_addresses(CodeReader *reader, const Instruction *instruction, uint64_t address) {
    uint32_t opcode = instruction->opcode, size_shift = opcode >> 30;
    uint64_t *result = &reader->addresses[opcode & 31], base = reader->addresses[opcode >> 5 & 31];
    Addition addition;
    if (instruction_adds(instruction, &addition)) {
        base = reader->addresses[addition.source];
        reader->addresses[addition.target] = base ? base + addition.amount : 0;
    } else if ((opcode & 0x3f000000) == 0x39000000) { /* ldr, str [xn, #n] */
        reader->variable = base ? base + ((opcode >> 10 & 0xfff) << size_shift) : 0;
        reader->is_wide = size_shift == 3;
        if (opcode >> 22 & 3)
            *result = 0;
    } else {
        *result = instruction_page(instruction, address);
    }
}

bool code_reader_next(CodeReader *reader) {
    Instruction instruction = instruction_at(reader->code, reader->offset);
    uint64_t address = reader->start + reader->offset;
    CodeFlow flow = reader->flow = flow_of(&instruction);
    bool is_direct = flow == CODE_BRANCHES || flow == CODE_JUMPS || flow == CODE_CALLS;
    reader->offset += instruction.size;
    reader->target = is_direct ? address + instruction.size + instruction.immediate : 0;
    reader->variable = 0;
    if (flow == CODE_GOES_ON)
        follow_addresses(reader, &instruction, address);
    if (flow == CODE_CALLS || flow == CODE_CALLS_POINTER)
        memset(reader->addresses, 0, SCRATCH_REGISTERS * sizeof(*reader->addresses));
    return instruction.size > 0;
}
