#include "arch/go_prologue.h"

#include "arch/x86_64/instruction.h"

#define MAX_INSTRUCTIONS 8
#define COMPARE_WITH_MEMORY 0x3b
#define THREAD_PREFIX 0x64
#define GOROUTINE_REGISTER 14
/* In a goroutine: the limit for Go's own code, and after it that for the runtime's. */
#define STACK_LIMIT_AT 16

enum {
    IF_BELOW = 0x2,
    IF_BELOW_OR_EQUAL = 0x6,
};

static bool branches_if(const Instruction *instruction, unsigned condition) {
    return instruction->opcode == (0x70 | condition) ||
           instruction->opcode == (OPCODE_0F | 0x80 | condition);
}

size_t go_prologue_size(Cursor code) {
    /* Before Go 1.17, and in assembly, the goroutine is loaded from the thread first. */
    bool loads_goroutine = code.size > 0 && code.data[0] == THREAD_PREFIX, has_compared = false;
    for (size_t at = 0, i = 0; i < MAX_INSTRUCTIONS; i++) {
        Instruction next = instruction_at(code, at);
        at += next.size;
        if (has_compared && branches_if(&next, IF_BELOW_OR_EQUAL))
            return at;
        if (next.size == 0 || (instruction_flow(&next) != FLOW_ON && !branches_if(&next, IF_BELOW)))
            break;
        has_compared = next.opcode == COMPARE_WITH_MEMORY && next.is_wide &&
                       (next.offset == STACK_LIMIT_AT || next.offset == STACK_LIMIT_AT + 8) &&
                       (next.reg == MACHINE_RSP ||
                        (next.base == GOROUTINE_REGISTER && next.reg == MACHINE_R12) ||
                        (loads_goroutine && i == 2));
    }
    return 0;
}
