/* Splits x86-64 machine code into instructions, and those into their fields. */
#pragma once

#include <elf.h>

#include "arch/flow.h"
#include "base/cursor.h"

#define ARCH_ELF_MACHINE EM_X86_64

/* An opcode with its escape bytes: OPCODE_0F | 0x05 is `syscall`. */
#define OPCODE_0F 0x100
#define OPCODE_OTHER 0x200 /* of the three-byte maps, or with a vector prefix */

#define ENDBR64 "\xf3\x0f\x1e\xfa"

#define NO_REGISTER (-1)

/* Registers bear their numbers in machine code, which are not DWARF's. */
typedef enum MachineRegister {
    MACHINE_RBX = 3,
    MACHINE_RSP = 4,
    MACHINE_RBP = 5,
    MACHINE_R12 = 12, /* from r8 on they are DWARF's too */
    MACHINE_RIP = 16,
} MachineRegister;

typedef struct Instruction {
    size_t size; /* 0 where the bytes are no instruction */
    unsigned opcode;
    bool is_wide;      /* has 64-bit operands */
    int reg;           /* the ModRM byte's register, or else the one in the opcode */
    int operand;       /* the ModRM byte's other operand, if that is a register */
    int base;          /* of a memory operand without an index */
    int64_t offset;    /* from `base` */
    int64_t immediate; /* or a jump's distance */
} Instruction;

Instruction instruction_decode(Cursor code);
Instruction instruction_at(Cursor code, size_t offset);

Flow instruction_flow(const Instruction *instruction);

/* The first offset from `offset` on that is not of what fills the space between functions. */
size_t code_skip_padding(Cursor code, size_t offset);

/* Moves past `bytes`, none of which is 0, if they come next. */
bool code_skip(Cursor *code, const char *bytes);

#define SIGNAL_TRAMPOLINE_SIZE 9
bool code_is_signal_trampoline(Cursor code);
