#include "arch/arm64/instruction.h"
#include "runtimes/hotspot/loop_end.h"

/* ldr wzr, [xn] */
static bool is_poll(uint32_t opcode) {
    return (opcode & 0xfffffc1f) == 0xb940001f;
}

size_t loop_end_size(const uint8_t text[static LOOP_END_MAX_SIZE]) {
    Cursor code = cursor_of(text, LOOP_END_MAX_SIZE);
    if (!is_poll(instruction_at(code, 0).opcode))
        return 0;
    for (size_t end = 2 * INSTRUCTION_SIZE; end <= LOOP_END_MAX_SIZE; end += INSTRUCTION_SIZE) {
        Instruction instruction = instruction_at(code, end - INSTRUCTION_SIZE);
        Flow flow = instruction_flow(&instruction);
        int64_t target = (int64_t)end + instruction.immediate;
        if ((flow == FLOW_BRANCH || flow == FLOW_JUMP) && target <= 0 && target > -LOOP_MAX_SIZE)
            return end;
    }
    return 0;
}
