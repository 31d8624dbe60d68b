/* Reads the arm64 instructions that move the pc, the stack pointer or whole registers. */
#pragma once

#include <elf.h>

#include "arch/flow.h"
#include "base/cursor.h"

#define ARCH_ELF_MACHINE EM_AARCH64

#define INSTRUCTION_SIZE ((size_t)4)
#define OPCODE_NOP 0xd503201f
#define OPCODE_SIGN_LINK 0xd503233f /* paciasp */
#define OPCODE_SYSTEM_CALL 0xd4000001
#define OPCODE_MOVE_ZERO 0xd2800000 /* mov x0, #0; its low bits are the register */

#define NO_REGISTER (-1)

typedef struct Instruction {
    size_t size;       /* 0 where the bytes are no instruction */
    uint32_t opcode;   /* all of it */
    int64_t immediate; /* a direct jump's or call's distance from the next instruction */
} Instruction;

Instruction instruction_decode(Cursor code);
Instruction instruction_at(Cursor code, size_t offset);

/* A call or jump through a register is FLOW_CALL or FLOW_TABLE_JUMP, without a distance. */
Flow instruction_flow(const Instruction *instruction);

/* Whether it is a nop, a branch target's mark, or signs or checks a pointer in place. */
bool instruction_is_hint(const Instruction *instruction);

/* A load or store at a constant distance from a register. */
typedef struct Access {
    bool is_load;
    int first, second; /* 64-bit general registers; NO_REGISTER for any other, or none */
    int base;          /* 31 is sp */
    int64_t offset;    /* of `first`, from `base` as it was before */
    int64_t base_change;
} Access;

bool instruction_accesses(const Instruction *instruction, Access *ret);

/* target = source + amount, in 64 bits. Here 31 is sp. */
typedef struct Addition {
    int target, source;
    int64_t amount;
} Addition;

bool instruction_adds(const Instruction *instruction, Addition *ret);

/* The page that an adrp at `address` puts in its register, or 0 for another instruction. */
uint64_t instruction_page(const Instruction *instruction, uint64_t address);

/* The first offset from `offset` on that is not of what fills the space between functions. */
size_t code_skip_padding(Cursor code, size_t offset);

#define SIGNAL_TRAMPOLINE_SIZE 8
bool code_is_signal_trampoline(Cursor code);
