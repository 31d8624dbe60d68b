/* The table of functions that every Go program carries, stripped or not, from Go 1.16 on. */
#pragma once

#include "symbolizer/elf/elf_file.h"

typedef struct GoTable {
    size_t count;
    uint64_t text_start; /* what the functions' addresses count from */
    size_t address_size;
    uint8_t quantum; /* the bytes of code in a unit of length: 1 on x86-64, 4 on arm64 */
    bool has_start_line;
    Cursor names, values, functions;
    Cursor unit_files, file_names;
    uint64_t address, size;
} GoTable;

typedef struct GoFunction {
    const char *name;
    uint64_t start, end;               /* with the padding that follows it */
    Cursor depths, files, lines;       /* for go_runs_of() */
    uint32_t unit, start_line;         /* the second is 0 before Go 1.20 */
    Cursor inlined;                    /* likewise: the place among its inlined calls, or -1 */
    uint64_t calls_at;                 /* from go_table_calls_origin() */
    bool is_top_frame, switches_stack; /* both false before Go 1.17 */
    uint8_t quantum;
} GoFunction;

/* The count is 0 where the file has no table that can be read. */
GoTable go_table_find(const ElfFile *file);
/* Returns false for a broken entry. */
bool go_table_function(const GoTable *table, size_t index, GoFunction *ret);

/* The path of one of a function's `files`, or "". */
const char *go_table_file(const GoTable *table, const GoFunction *function, int32_t file);

typedef struct GoInlinedCall {
    const char *name;
    uint32_t start_line;
    uint32_t site; /* the offset of an instruction that has the caller's file, line and call */
} GoInlinedCall;

/* What the places of inlined calls count from, or UINT64_MAX if that is not known. */
uint64_t go_table_calls_origin(const GoTable *table, const ElfFile *file);
/* Returns false for one that makes no sense, as under a layout that is not known. */
bool go_table_inlined_call(const GoTable *table, Cursor calls, int32_t index, GoInlinedCall *ret);

/* From `start` to `end` a function has `value`. A depth is the bytes that it has on the stack,
 * besides its return address. */
typedef struct GoRuns {
    Cursor steps;
    uint64_t start, end;
    int32_t value;
    uint8_t quantum;
} GoRuns;

GoRuns go_runs_of(const GoFunction *function, Cursor values);
bool go_runs_next(GoRuns *runs);
