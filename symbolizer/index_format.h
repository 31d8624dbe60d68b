/* The layout of an index: a header, then arrays, each aligned to 8 bytes. An index never leaves the
 * machine that made it, so it is in that machine's byte order. */
#pragma once

#include "symbolizer/build_id.h"

#define INDEX_MAGIC "rpindex1"

/* A page of functions. With a guide to the pages, a search touches few of them. */
#define INDEX_FUNCTIONS_PER_GUIDE 256

/* Limits that the reader holds a worker to. */
#define INDEX_MAX_SEGMENTS 256
#define INDEX_MAX_GRANULES (1 << 17)

typedef enum IndexPart {
    INDEX_SEGMENTS,  /* IndexSegment */
    INDEX_FACTS,     /* bytes: see inspection.h */
    INDEX_ALLOCATOR, /* AllocatorSite */
    INDEX_GUIDE,     /* uint64_t: the address of every INDEX_FUNCTIONS_PER_GUIDE-th function */
    INDEX_DIRECTORY, /* uint32_t: each granule's first row, and then the number of rows */
    INDEX_ROWS,      /* struct unwind_row */
    INDEX_FUNCTIONS, /* IndexSymbol, sorted and apart */
    /* An index of lines has these three and the strings, and no others. */
    INDEX_LINE_SPANS, /* IndexLineSpan, sorted */
    INDEX_LINE_ROWS,  /* IndexLineRow */
    INDEX_SCOPES,     /* IndexScope; the first stands for none */
    INDEX_STRINGS,    /* starts and ends with NUL */
    INDEX_PART_COUNT,
} IndexPart;

typedef struct IndexHeader {
    char magic[8];
    uint64_t first_granule;
    uint64_t lines_size; /* see index_lines_size() */
    struct {
        uint64_t offset, size;
    } parts[INDEX_PART_COUNT];
    char build_id[BUILD_ID_TEXT_SIZE];
} IndexHeader;

typedef struct IndexSegment {
    uint64_t offset, address, size;
    uint64_t is_code;
} IndexSegment;

#define INDEX_SIZE_BITS 28

typedef struct IndexSymbol {
    uint64_t address;
    uint32_t size : INDEX_SIZE_BITS;
    uint32_t is_entry : 1;
    uint32_t role : 3;
    uint32_t name; /* an offset into the strings; 0 for none */
} IndexSymbol;

/* A stretch of code that is described without a gap. Its last row only marks its end. */
typedef struct IndexLineSpan {
    uint64_t start;
    uint32_t first_row, row_count;
} IndexLineSpan;

typedef struct IndexLineRow {
    uint32_t offset; /* from its span's start; it holds up to the next row's */
    uint32_t line, scope;
} IndexLineRow;

/* A function's code in one source file. Texts are offsets into the strings, or 0. */
typedef struct IndexScope {
    uint32_t name; /* only of an inlined function: the symbols name the others */
    uint32_t file, start_line;
    uint32_t caller, call_line; /* where it is inlined: an earlier scope, or 0 */
} IndexScope;
