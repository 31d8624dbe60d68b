/* Runs DWARF's call frame instructions, which describe a function's frame address by address. */
#pragma once

#include "arch/unwind_row.h"
#include "base/cursor.h"

/* x86-64 has a further column for the return address. */
#define CFI_REGISTER_COUNT (UNWIND_REGISTER_COUNT + 1)
#define CFI_MAX_REMEMBERED 8

typedef enum CfiRuleKind {
    CFI_UNCHANGED,
    CFI_UNDEFINED,
    CFI_OFFSET,     /* saved at the CFA + `offset` */
    CFI_REGISTER,   /* the value of register `number`; for the CFA, plus `offset` */
    CFI_EXPRESSION, /* saved where the expression says; for the CFA, its value */
    CFI_OTHER,
} CfiRuleKind;

typedef struct CfiRule {
    CfiRuleKind kind;
    uint32_t number;
    int64_t offset;
    const uint8_t *expression;
    size_t expression_size;
} CfiRule;

typedef struct CfiState {
    CfiRule cfa, registers[CFI_REGISTER_COUNT];
} CfiState;

/* What the functions of one CIE share. */
typedef struct CfiCommon {
    uint64_t code_alignment, return_register;
    int64_t data_alignment;
    uint8_t pointer_encoding;
    bool has_augmentation, is_signal_frame;
    CfiState initial;
} CfiCommon;

typedef struct CfiProgram {
    const CfiCommon *common;
    Cursor instructions;
    CfiState state, remembered[CFI_MAX_REMEMBERED];
    size_t remembered_count;
} CfiProgram;

void cfi_program_start(CfiProgram *program, const CfiCommon *common, Cursor instructions);

/* Runs up to the next change of address, and returns for how many bytes of code `state` holds:
 * UINT64_MAX at the end. `instructions.failed` tells of a broken program. */
uint64_t cfi_program_step(CfiProgram *program);
