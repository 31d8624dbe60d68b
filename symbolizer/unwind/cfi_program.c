#include "symbolizer/unwind/cfi_program.h"

enum {
    DW_CFA_nop,
    DW_CFA_set_loc,
    DW_CFA_advance_loc1,
    DW_CFA_advance_loc2,
    DW_CFA_advance_loc4,
    DW_CFA_offset_extended,
    DW_CFA_restore_extended,
    DW_CFA_undefined,
    DW_CFA_same_value,
    DW_CFA_register,
    DW_CFA_remember_state,
    DW_CFA_restore_state,
    DW_CFA_def_cfa,
    DW_CFA_def_cfa_register,
    DW_CFA_def_cfa_offset,
    DW_CFA_def_cfa_expression,
    DW_CFA_expression,
    DW_CFA_offset_extended_sf,
    DW_CFA_def_cfa_sf,
    DW_CFA_def_cfa_offset_sf,
    DW_CFA_val_offset,
    DW_CFA_val_offset_sf,
    DW_CFA_val_expression,
    DW_CFA_AARCH64_negate_ra_state_with_pc = 0x2c,
    DW_CFA_AARCH64_negate_ra_state,
    DW_CFA_GNU_args_size,
    DW_CFA_GNU_negative_offset_extended,
    /* These carry an operand in their low bits. */
    DW_CFA_advance_loc = 0x40,
    DW_CFA_offset = 0x80,
    DW_CFA_restore = 0xc0,
    OPERAND_MASK = 0x3f,
};

void cfi_program_start(CfiProgram *program, const CfiCommon *common, Cursor instructions) {
    program->common = common;
    program->instructions = instructions;
    program->state = common->initial;
    program->remembered_count = 0;
}

static uint32_t read_register(Cursor *in) {
    uint64_t number = cursor_uleb(in);
    return MIN(number, UINT32_MAX);
}

static int64_t read_factored(CfiProgram *program, bool is_signed) {
    uint64_t factor = cursor_leb(&program->instructions, is_signed);
    return (int64_t)(factor * (uint64_t)program->common->data_alignment);
}

static void read_expression(Cursor *in, CfiRule *rule) {
    Cursor expression = cursor_slice(in, cursor_uleb(in));
    rule->kind = CFI_EXPRESSION;
    rule->expression = expression.data;
    rule->expression_size = expression.size;
}

static void run_register_instruction(CfiProgram *program, uint8_t code, uint32_t number) {
    Cursor *in = &program->instructions;
    CfiRule rule = {.kind = CFI_OTHER};
    switch (code) {
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        rule.kind = CFI_OFFSET;
        rule.offset = read_factored(program, code == DW_CFA_offset_extended_sf);
        break;
    case DW_CFA_GNU_negative_offset_extended:
        rule.kind = CFI_OFFSET;
        rule.offset = (int64_t)(0 - (uint64_t)read_factored(program, false));
        break;
    case DW_CFA_restore:
    case DW_CFA_restore_extended:
        if (number < CFI_REGISTER_COUNT)
            rule = program->common->initial.registers[number];
        break;
    case DW_CFA_undefined:
        rule.kind = CFI_UNDEFINED;
        break;
    case DW_CFA_same_value:
        rule.kind = CFI_UNCHANGED;
        break;
    case DW_CFA_register:
        rule.kind = CFI_REGISTER;
        rule.number = read_register(in);
        break;
    case DW_CFA_expression:
        read_expression(in, &rule);
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        cursor_uleb(in);
        break;
    case DW_CFA_val_expression:
        cursor_bytes(in, cursor_uleb(in));
        break;
    default:
        cursor_fail(in);
    }
    if (number < CFI_REGISTER_COUNT)
        program->state.registers[number] = rule;
}

static void run_instruction(CfiProgram *program, uint8_t code) {
    Cursor *in = &program->instructions;
    CfiRule *cfa = &program->state.cfa;
    switch (code) {
    case DW_CFA_nop:
    /* The unwinder strips every return address, signed or not. */
    case DW_CFA_AARCH64_negate_ra_state_with_pc:
    case DW_CFA_AARCH64_negate_ra_state:
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(in);
        break;
    case DW_CFA_remember_state:
        if (program->remembered_count == CFI_MAX_REMEMBERED)
            cursor_fail(in);
        else
            program->remembered[program->remembered_count++] = program->state;
        break;
    case DW_CFA_restore_state:
        if (program->remembered_count == 0)
            cursor_fail(in);
        else
            program->state = program->remembered[--program->remembered_count];
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
        cfa->kind = CFI_REGISTER;
        cfa->number = read_register(in);
        if (code == DW_CFA_def_cfa)
            cfa->offset = (int64_t)cursor_uleb(in);
        else if (code == DW_CFA_def_cfa_sf)
            cfa->offset = read_factored(program, true);
        break;
    case DW_CFA_def_cfa_offset:
        cfa->offset = (int64_t)cursor_uleb(in);
        break;
    case DW_CFA_def_cfa_offset_sf:
        cfa->offset = read_factored(program, true);
        break;
    case DW_CFA_def_cfa_expression:
        read_expression(in, cfa);
        break;
    default:
        run_register_instruction(program, code, read_register(in));
    }
}

uint64_t cfi_program_step(CfiProgram *program) {
    Cursor *in = &program->instructions;
    uint64_t unit = program->common->code_alignment;
    while (cursor_left(in) > 0) {
        uint8_t code = cursor_u8(in), operand = code & OPERAND_MASK;
        if (code - operand == DW_CFA_advance_loc)
            return operand * unit;
        if (code >= DW_CFA_advance_loc1 && code <= DW_CFA_advance_loc4)
            return cursor_uint(in, 1U << (code - DW_CFA_advance_loc1)) * unit;
        if (code == operand)
            run_instruction(program, code);
        else
            run_register_instruction(program, code - operand, operand);
    }
    return UINT64_MAX;
}
