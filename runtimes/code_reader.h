/* Goes through a function's instructions, and tells of each only what is alike on every CPU: where
 * it leads, and which variable it uses. This runs in the sandbox. */
#pragma once

#include "symbolizer/inspection.h"

typedef enum CodeFlow {
    CODE_GOES_ON,
    CODE_BRANCHES,
    CODE_JUMPS,
    CODE_CALLS,
    CODE_CALLS_POINTER,
    CODE_LEAVES, /* in any other way */
} CodeFlow;

typedef struct CodeReader {
    const InspectedFile *file;
    Cursor code; /* the function's */
    uint64_t start, offset;

    /* Of the instruction that ends at `offset`. An address is 0 where it has none. */
    CodeFlow flow;
    uint64_t target, variable;
    bool is_wide; /* it uses 64 bits of the variable */

    /* For a CPU that takes several instructions to make an address: those in its registers. */
    uint64_t addresses[32];
} CodeReader;

/* The function that `address` lies in, or NULL. */
Function *inspected_function_at(const InspectedFile *file, uint64_t address);
/* The same for a symbol. */
Function *inspected_function(const InspectedFile *file, const char *symbol);

/* `function` may be NULL. */
CodeReader code_reader_of(const InspectedFile *file, const Function *function);
/* Returns false at the end. Each CPU has its own. */
bool code_reader_next(CodeReader *reader);
/* The other function that the instruction calls or jumps to, or NULL. */
Function *code_reader_target(const CodeReader *reader);
