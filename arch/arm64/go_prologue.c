#include "arch/go_prologue.h"

#include "arch/arm64/instruction.h"
#include "arch/arm64/unwind_row.h"

#define MAX_INSTRUCTIONS 8
/* In a goroutine: the limit for Go's own code, and after it that for the runtime's. */
#define STACK_LIMIT_AT 16
/* mov, movk, or orr with a constant. */
#define SETS_CONSTANT_MASK 0x9f00001f
#define SETS_X27 0x9200001b

static bool branches_if_not_above(const Instruction *instruction) {
    return (instruction->opcode & 0xff00001f) == 0x54000009; /* b.ls */
}

/* A large frame's size is put together in x27 and then used. A goroutine that is preempted within
 * those instructions runs them again. */
static size_t skip_restartable(Cursor code, size_t start) {
    size_t at = start;
    while ((instruction_at(code, at).opcode & SETS_CONSTANT_MASK) == SETS_X27)
        at += INSTRUCTION_SIZE;
    return at > start ? at + INSTRUCTION_SIZE : start;
}

size_t go_prologue_size(Cursor code) {
    Instruction first = instruction_at(code, 0);
    Access limit;
    if (!instruction_accesses(&first, &limit) || !limit.is_load || limit.base != UNWIND_GOROUTINE ||
        (limit.offset != STACK_LIMIT_AT && limit.offset != STACK_LIMIT_AT + 8))
        return 0;
    for (size_t i = 1; i < MAX_INSTRUCTIONS; i++) {
        Instruction next = instruction_at(code, i * INSTRUCTION_SIZE);
        if (branches_if_not_above(&next))
            return skip_restartable(code, (i + 1) * INSTRUCTION_SIZE);
        if (instruction_flow(&next) != FLOW_ON && instruction_flow(&next) != FLOW_BRANCH)
            break;
    }
    return 0;
}
