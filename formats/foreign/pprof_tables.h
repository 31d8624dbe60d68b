/* All of a profile.proto but its samples. Fields come in any order and refer to each other by
 * number, so the message is passed over once for each level: strings, what names them, locations.
 */
#pragma once

#include "base/protobuf.h"
#include "formats/foreign/sink.h"

#define PPROF_MAX_ENTRIES 8000000

typedef struct PprofValueType {
    const char *name, *unit;
} PprofValueType;

/* Its frames in `frames`, innermost first. */
typedef struct PprofLocation {
    uint32_t first, count;
} PprofLocation;

typedef struct PprofTables {
    Sink *sink;
    Cursor message;
    const char *fault; /* the first; it sticks */
    size_t fault_offset, offset;

    ARRAY(Cursor) strings;
    Table mappings, functions, locations; /* by id */
    FrameStack frames;
    ARRAY(PprofValueType) types;
    PprofValueType period_type;
    uint64_t period, time, duration;
    const char *default_type, *program;
} PprofTables;

void pprof_tables_read(PprofTables *tables, Sink *sink, Cursor message);
void pprof_tables_clear(PprofTables *tables);

/* Calls `visit` for each field of the profile that has that id, until there is a fault. */
void pprof_visit(PprofTables *tables, unsigned id,
                 void (*visit)(PprofTables *tables, Cursor field, void *context), void *context);
void pprof_fail(PprofTables *tables, const char *fault);
/* The sink's copy, or NULL if it is empty. */
const char *pprof_string(PprofTables *tables, uint64_t index);

#define PPROF_SMALL_IDS 16
/* The varints of a message, by their fields' ids. */
typedef struct PprofNumbers {
    uint64_t of[PPROF_SMALL_IDS];
} PprofNumbers;

PprofNumbers pprof_numbers(PprofTables *tables, Cursor message);
