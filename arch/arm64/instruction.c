#include "arch/arm64/instruction.h"

#define OPCODE_MOVE_SIGRETURN 0xd2801168 /* mov x8, #139 */
#define ZERO_REGISTER 31

static uint32_t field(uint32_t opcode, int lowest, int count) {
    return opcode >> lowest & ((1U << count) - 1);
}

static int64_t signed_field(uint32_t opcode, int lowest, int count) {
    int64_t sign = (int64_t)1 << (count - 1);
    return (field(opcode, lowest, count) ^ sign) - sign;
}

static bool is_far_branch(uint32_t opcode) {
    return (opcode & 0x7c000000) == 0x14000000; /* b, bl */
}

static bool is_near_branch(uint32_t opcode) {
    return (opcode & 0xff000000) == 0x54000000 || /* b.cond */
           (opcode & 0x7e000000) == 0x34000000;   /* cbz, cbnz */
}

static bool is_bit_branch(uint32_t opcode) {
    return (opcode & 0x7e000000) == 0x36000000; /* tbz, tbnz */
}

Instruction instruction_decode(Cursor code) {
    uint32_t opcode = cursor_u32(&code);
    if (code.failed)
        return (Instruction){0};
    int64_t distance = is_far_branch(opcode)    ? signed_field(opcode, 0, 26)
                       : is_near_branch(opcode) ? signed_field(opcode, 5, 19)
                       : is_bit_branch(opcode)  ? signed_field(opcode, 5, 14)
                                                : 1;
    return (Instruction){INSTRUCTION_SIZE, opcode, (distance - 1) * (int64_t)INSTRUCTION_SIZE};
}

Instruction instruction_at(Cursor code, size_t offset) {
    cursor_seek(&code, offset);
    return instruction_decode(code);
}

Flow instruction_flow(const Instruction *instruction) {
    uint32_t opcode = instruction->opcode;
    if (is_far_branch(opcode))
        return opcode >> 31 ? FLOW_CALL : FLOW_JUMP;
    if (is_near_branch(opcode) || is_bit_branch(opcode))
        return FLOW_BRANCH;
    if ((opcode & 0xfe9f0000) == 0xd61f0000) { /* br, blr and ret, also those that check */
        static const Flow flows[] = {FLOW_TABLE_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_STOP};
        return flows[field(opcode, 21, 2)];
    }
    bool traps = opcode >> 16 == 0 || (opcode & 0xffe0001f) == 0xd4200000; /* udf, brk */
    return traps ? FLOW_STOP : FLOW_ON;
}

bool instruction_is_hint(const Instruction *instruction) {
    return (instruction->opcode & 0xfffff01f) == OPCODE_NOP;
}

static int general_register(uint32_t opcode, int lowest, bool is_general) {
    int number = (int)field(opcode, lowest, 5);
    return is_general && number != ZERO_REGISTER ? number : NO_REGISTER;
}

/* Both forms of access number their ways of indexing alike. */
static void set_offset(Access *access, uint32_t indexing, int64_t offset) {
    enum {
        AFTER = 1,
        BEFORE = 3
    };
    access->offset = indexing == AFTER ? 0 : offset;
    access->base_change = indexing == AFTER || indexing == BEFORE ? offset : 0;
}

bool instruction_accesses(const Instruction *instruction, Access *ret) {
    uint32_t opcode = instruction->opcode, size = field(opcode, 30, 2);
    bool is_vector = field(opcode, 26, 1);
    *ret = (Access){field(opcode, 22, 1), NO_REGISTER, NO_REGISTER, (int)field(opcode, 5, 5)};
    if ((opcode & 0x3a000000) == 0x28000000) { /* a pair */
        ret->first = general_register(opcode, 0, !is_vector && size == 2);
        ret->second = general_register(opcode, 10, !is_vector && size == 2);
        int64_t unit = 4 << (is_vector ? size : size / 2);
        set_offset(ret, field(opcode, 23, 2), signed_field(opcode, 15, 7) * unit);
        return true;
    }
    ret->first = general_register(opcode, 0, !is_vector && size == 3 && !field(opcode, 23, 1));
    if ((opcode & 0x3b000000) == 0x39000000) {
        ret->offset = (int64_t)field(opcode, 10, 12)
                      << (is_vector && field(opcode, 23, 1) ? 4 : size);
        return true;
    }
    set_offset(ret, field(opcode, 10, 2), signed_field(opcode, 12, 9));
    return (opcode & 0x3b200000) == 0x38000000;
}

bool instruction_adds(const Instruction *instruction, Addition *ret) {
    uint32_t opcode = instruction->opcode;
    int64_t amount = (int64_t)field(opcode, 10, 12) << 12 * field(opcode, 22, 1);
    *ret = (Addition){(int)field(opcode, 0, 5), (int)field(opcode, 5, 5),
                      field(opcode, 30, 1) ? -amount : amount};
    return (opcode & 0xbf800000) == 0x91000000;
}

uint64_t instruction_page(const Instruction *instruction, uint64_t address) {
    uint32_t opcode = instruction->opcode;
    int64_t pages = signed_field(opcode, 5, 19) * 4 + field(opcode, 29, 2);
    return (opcode & 0x9f000000) == 0x90000000 ? ((address >> 12) + pages) << 12 : 0;
}

size_t code_skip_padding(Cursor code, size_t offset) {
    for (Instruction in; (in = instruction_at(code, offset)).size > 0; offset += in.size)
        if (in.opcode != OPCODE_NOP && in.opcode != 0)
            return offset;
    return MAX(offset, code.size);
}

bool code_is_signal_trampoline(Cursor code) {
    uint32_t first = cursor_u32(&code);
    return first == OPCODE_MOVE_SIGRETURN && cursor_u32(&code) == OPCODE_SYSTEM_CALL;
}
