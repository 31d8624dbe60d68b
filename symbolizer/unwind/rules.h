/* Gathers unwind rules from several sources, and lays them out as rows in granules. */
#pragma once

#include "arch/unwind_row.h"
#include "symbolizer/elf/elf_file.h"

#define FUNCTION_ALIGNMENT 16

/* Where layers overlap, the first in this order wins. */
typedef enum RuleLayer {
    RULES_CORRECTION, /* for code whose own description is known to mislead */
    RULES_GO,
    RULES_EH_FRAME,
    RULES_DEBUG_FRAME,
    RULES_PLT,
    RULES_INFERRED, /* from the instructions themselves */
    RULE_LAYER_COUNT,
} RuleLayer;

typedef struct RuleSpan {
    uint32_t start, end; /* from Rules.start */
    struct unwind_row row;
} RuleSpan;

/* Running out of memory is sticky. */
typedef struct Rules {
    uint64_t start, end; /* what lies outside gets no rules */
    ARRAY(RuleSpan) layers[RULE_LAYER_COUNT];
    bool failed;
} Rules;

/* Covers the file's code, short of segments so far off that the directory would be mostly holes. */
void rules_init(Rules *rules, const ElfFile *file);
void rules_clear(Rules *rules);

void rules_add(Rules *rules, RuleLayer layer, uint64_t start, uint64_t end, struct unwind_row row);
void rules_add_signal_trampoline(Rules *rules, uint64_t start, uint64_t end);

typedef struct AddressRange {
    uint64_t start, end;
} AddressRange;

typedef ARRAY(AddressRange) AddressRanges;

/* The ranges that no layer covers and that are more than padding, in order. */
int rules_gaps(Rules *rules, AddressRanges *ret);

typedef struct RuleTable {
    uint64_t first_granule;
    ARRAY(uint32_t) directory; /* each granule's first row, and then the number of rows */
    ARRAY(struct unwind_row) rows;
} RuleTable;

int rules_lay_out(Rules *rules, RuleTable *table);
void rule_table_clear(RuleTable *table);

static inline struct unwind_row row_of_kind(enum unwind_kind kind) {
    return (struct unwind_row){.kind = kind};
}
