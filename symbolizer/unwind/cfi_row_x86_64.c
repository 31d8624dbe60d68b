#include "symbolizer/unwind/cfi_row.h"

#include "symbolizer/unwind/row_x86_64.h"

enum {
    DW_OP_deref = 0x06,
    DW_OP_mul = 0x1e,
    DW_OP_plus = 0x22,
    DW_OP_plus_uconst = 0x23,
    DW_OP_lit0 = 0x30,
    DW_OP_breg0 = 0x70,
    WORD = 8,
};

/* Linkers write rsp + 8 + (((rip & 15) >= N) << 3), where N is the end of an entry's push. */
static bool match_plt(const CfiRule *cfa, struct unwind_row *ret) {
    static const uint8_t before[] = {0x77, 0x08, 0x80, 0x00, 0x3f, 0x1a};
    static const uint8_t after[] = {0x2a, 0x33, 0x24, 0x22};
    if (cfa->expression_size != sizeof(before) + 1 + sizeof(after) ||
        memcmp(cfa->expression, before, sizeof(before)) != 0 ||
        memcmp(cfa->expression + sizeof(before) + 1, after, sizeof(after)) != 0)
        return false;
    *ret = row_of_kind(UNWIND_PLT);
    ret->extra = cfa->expression[sizeof(before)] - DW_OP_lit0;
    return true;
}

static struct unwind_row row_of_register(uint32_t number, int64_t offset) {
    if (number >= UNWIND_REGISTER_COUNT || !row_offset_fits(offset))
        return row_of_kind(UNWIND_UNSUPPORTED);
    return (struct unwind_row){.kind = UNWIND_OFFSET, .base = number, .offset = offset / WORD};
}

/* Moves past `+ register * 8` if that comes next, and returns the register or -1. */
static int take_index(Cursor *in) {
    static const uint8_t rest[] = {0, DW_OP_lit0 + WORD, DW_OP_mul, DW_OP_plus};
    Cursor ahead = *in;
    uint32_t number = cursor_u8(&ahead) - (uint32_t)DW_OP_breg0;
    const uint8_t *bytes = cursor_bytes(&ahead, sizeof(rest));
    if (ahead.failed || number >= UNWIND_REGISTER_COUNT || memcmp(bytes, rest, sizeof(rest)) != 0)
        return -1;
    *in = ahead;
    return (int)number;
}

/* Understands `register + offset`, and `*(register + offset) + constant`: GCC realigns the stack
 * that way. OpenSSL's assembly also adds an index to rsp. */
static struct unwind_row row_of_expression(const CfiRule *rule) {
    Cursor in = cursor_of(rule->expression, rule->expression_size);
    uint32_t number = cursor_u8(&in) - (uint32_t)DW_OP_breg0;
    struct unwind_row row = row_of_register(number, cursor_sleb(&in));
    int index = number == UNWIND_RSP ? take_index(&in) : -1;
    if (cursor_left(&in) > 0 || index >= 0) {
        if (row.kind != UNWIND_OFFSET || cursor_u8(&in) != DW_OP_deref)
            cursor_fail(&in);
        row.kind = index >= 0 ? UNWIND_INDEXED : UNWIND_INDIRECT;
        row.base = index >= 0 ? (unsigned)index : row.base;
    }
    if (cursor_left(&in) > 0) {
        bool adds = cursor_u8(&in) == DW_OP_plus_uconst;
        uint64_t constant = cursor_uleb(&in);
        if (!adds || constant % WORD != 0 || constant / WORD > UNWIND_EXTRA_MAX)
            cursor_fail(&in);
        row.extra = constant / WORD;
    }
    return in.failed || cursor_left(&in) > 0 ? row_of_kind(UNWIND_UNSUPPORTED) : row;
}

static struct unwind_row row_of_cfa(const CfiRule *cfa) {
    struct unwind_row row;
    if (cfa->kind == CFI_REGISTER)
        return row_of_register(cfa->number, cfa->offset);
    if (cfa->kind != CFI_EXPRESSION)
        return row_of_kind(UNWIND_UNSUPPORTED);
    return match_plt(cfa, &row) ? row : row_of_expression(cfa);
}

static unsigned slot_of(const CfiRule *rule) {
    if (rule->kind == CFI_UNCHANGED)
        return UNWIND_SLOT_UNCHANGED;
    if (rule->kind == CFI_OFFSET && rule->offset % WORD == 0 && rule->offset < 0 &&
        rule->offset / WORD > -UNWIND_SLOT_AT_RBP)
        return -rule->offset / WORD;
    if (rule->kind == CFI_EXPRESSION) {
        struct unwind_row place = row_of_expression(rule);
        if (place.kind == UNWIND_OFFSET && place.base == UNWIND_RBP && place.offset == 0)
            return UNWIND_SLOT_AT_RBP;
    }
    return UNWIND_SLOT_LOST;
}

struct unwind_row cfi_row(const CfiCommon *common, const CfiState *state) {
    if (common->return_register >= CFI_REGISTER_COUNT)
        return row_of_kind(UNWIND_UNSUPPORTED);
    const CfiRule *caller = &state->registers[common->return_register];
    if (common->is_signal_frame && caller->kind == CFI_EXPRESSION)
        return row_of_kind(UNWIND_SIGNAL);
    if (caller->kind == CFI_UNDEFINED)
        return row_of_kind(UNWIND_ENTRY);
    /* Otherwise the CFA is the caller's rsp. */
    CfiRuleKind rsp = state->registers[UNWIND_RSP].kind;
    if (rsp == CFI_OFFSET || rsp == CFI_REGISTER || rsp == CFI_EXPRESSION)
        return row_of_kind(UNWIND_SWITCH);

    struct unwind_row row = row_of_cfa(&state->cfa);
    if (caller->kind == CFI_REGISTER && caller->number < UNWIND_REGISTER_COUNT &&
        row.kind == UNWIND_OFFSET) {
        row.kind = UNWIND_IN_REGISTER;
        row.extra = caller->number;
    } else if (caller->kind != CFI_OFFSET || caller->offset != -WORD ||
               row.kind == UNWIND_UNSUPPORTED) {
        return row_of_kind(UNWIND_UNSUPPORTED);
    }
    for (unsigned number = UNWIND_R12; row.kind == UNWIND_OFFSET && number <= UNWIND_R15; number++)
        row.extra |= state->registers[number].kind == CFI_UNCHANGED ? UNWIND_KEEPS(number) : 0;
    row.rbp_slot = slot_of(&state->registers[UNWIND_RBP]);
    row.rbx_slot = slot_of(&state->registers[UNWIND_RBX]);
    return row;
}
