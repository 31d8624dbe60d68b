#include "arch/arm64/instruction.h"
#include "runtimes/v8/check_jump.h"

bool v8_check_ends_at(Cursor code, size_t end, uint32_t *ret_target) {
    if (end == 0 || end % INSTRUCTION_SIZE != 0)
        return false;
    Instruction instruction = instruction_at(code, end - INSTRUCTION_SIZE);
    if (instruction_flow(&instruction) != FLOW_BRANCH)
        return false;
    *ret_target = end + instruction.immediate;
    return true;
}
