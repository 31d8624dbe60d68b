#include "symbolizer/unwind/cfi_row.h"

#include "symbolizer/unwind/row_arm64.h"

static int64_t saved_at(const CfiRule *rule) {
    if (rule->kind == CFI_UNCHANGED)
        return SAVED_NOWHERE;
    return rule->kind == CFI_OFFSET && rule->offset < 0 && rule->offset > INT32_MIN ? -rule->offset
                                                                                    : SAVED_LOST;
}

struct unwind_row cfi_row(const CfiCommon *common, const CfiState *state) {
    /* Where the kernel describes its trampoline at all, it leaves out the interrupted function. */
    if (common->is_signal_frame)
        return row_of_kind(UNWIND_SIGNAL);
    if (common->return_register >= UNWIND_SP)
        return row_of_kind(UNWIND_UNSUPPORTED);
    const CfiRule *caller = &state->registers[common->return_register];
    if (caller->kind == CFI_UNDEFINED)
        return row_of_kind(UNWIND_ENTRY);
    /* Otherwise the CFA is the caller's sp. longjmp() has its CFA in its argument. */
    CfiRuleKind sp = state->registers[UNWIND_SP].kind;
    if (sp == CFI_OFFSET || sp == CFI_REGISTER || sp == CFI_EXPRESSION ||
        (state->cfa.kind == CFI_REGISTER && state->cfa.number == 0))
        return row_of_kind(UNWIND_SWITCH);
    /* A frame that holds scalable vectors has an expression, and a frame pointer. */
    if (state->cfa.kind != CFI_REGISTER)
        return row_of_kind(UNWIND_UNSUPPORTED);

    /* glibc's lazy binding counts what the PLT has pushed to its caller's frame. */
    if (caller->kind == CFI_OFFSET && caller->offset == PLT_FRAME_SIZE / 2 &&
        state->cfa.offset < INT32_MAX && state->registers[UNWIND_FP].kind == CFI_UNCHANGED)
        return row_of_frame(state->cfa.number, state->cfa.offset + PLT_FRAME_SIZE,
                            PLT_FRAME_SIZE / 2, SAVED_NOWHERE);

    uint64_t holder = caller->kind == CFI_REGISTER    ? caller->number
                      : caller->kind == CFI_UNCHANGED ? common->return_register
                                                      : UNWIND_LR;
    struct unwind_row row =
        row_of_frame(state->cfa.number, state->cfa.offset,
                     caller->kind == CFI_REGISTER ? SAVED_NOWHERE : saved_at(caller),
                     saved_at(&state->registers[UNWIND_FP]));
    if (row.kind != UNWIND_OFFSET || holder > UNWIND_LR)
        return row_of_kind(UNWIND_UNSUPPORTED);
    if (holder != UNWIND_LR) {
        row.kind = UNWIND_IN_REGISTER;
        row.link_slot = holder;
    }
    return row;
}
