#include "runtimes/perl/first_call.h"

#include "arch/x86_64/instruction.h"

#define MAX_BYTES_BEFORE_CALL 256
#define OPCODE_DIRECT_CALL 0xe8

uint64_t perl_first_callee(const ElfFile *file, const Function *function) {
    Cursor code = elf_file_at(file, function->start);
    for (size_t offset = 0; offset < MIN(function->size, (uint32_t)MAX_BYTES_BEFORE_CALL);) {
        Instruction instruction = instruction_at(code, offset);
        if (instruction.size == 0)
            break;
        offset += instruction.size;
        if (instruction_flow(&instruction) != FLOW_CALL)
            continue;
        uint64_t next = function->start + offset;
        if (instruction.opcode == OPCODE_DIRECT_CALL)
            return next + instruction.immediate;
        return instruction.base == MACHINE_RIP ? next + instruction.offset : 0;
    }
    return 0;
}
