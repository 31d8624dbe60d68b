#include "symbolizer/unwind/row_arm64.h"

#define WORD 8

static unsigned slot_of(int64_t depth, int64_t saved_at) {
    if (saved_at < 0 || saved_at % WORD != 0)
        return UNWIND_SLOT_LOST;
    if (saved_at / WORD < UNWIND_SLOT_BELOW_BASE)
        return saved_at / WORD;
    int64_t slot = UNWIND_SLOT_AT_BASE + (depth - saved_at) / WORD;
    return slot >= UNWIND_SLOT_BELOW_BASE && slot < UNWIND_SLOT_LOST ? slot : UNWIND_SLOT_LOST;
}

struct unwind_row row_of_frame(unsigned base, int64_t depth, int64_t link_at, int64_t fp_at) {
    if (base >= UNWIND_REGISTER_COUNT || depth < 0 || depth % WORD != 0 ||
        depth / WORD >= UNWIND_OFFSET_LIMIT || slot_of(depth, link_at) == UNWIND_SLOT_LOST)
        return row_of_kind(UNWIND_UNSUPPORTED);
    return (struct unwind_row){.kind = UNWIND_OFFSET,
                               .base = base,
                               .link_slot = slot_of(depth, link_at),
                               .fp_slot = slot_of(depth, fp_at),
                               .offset = depth / WORD};
}
