/* The table printer. Rows are the JSON objects that --json prints, so the two cannot disagree. */
#pragma once

#include "cli/common/terminal.h"
#include "report/grouping.h"

/* Types that are aligned to the right come first. */
typedef enum ColumnType {
    COLUMN_ID,
    COLUMN_COUNT,
    COLUMN_COUNT_CHANGE, /* with a sign */
    COLUMN_AMOUNT,       /* in the grid's unit */
    COLUMN_CHANGE,       /* likewise, with a sign */
    COLUMN_SHARE,        /* a fraction, shown as a percentage */
    COLUMN_GROWTH,       /* likewise, with a sign; null is "new" */
    COLUMN_SPAN,
    COLUMN_SIZE,
    COLUMN_TIME,
    COLUMN_LABEL, /* text that is shortened only when nothing else helps */
    COLUMN_TEXT,
    COLUMN_CODE, /* text in the colour of the row's "kind", after the row's "guide" if it has one */
    COLUMN_BAR,  /* an array of fractions, stacked in the width that the others leave; or text */
} ColumnType;

typedef struct Column {
    const char *key;
    const char *title; /* NULL: the key in upper case */
    ColumnType type;
    bool optional; /* left out if no row has a value */
    /* Not 0: a narrow terminal may leave it out. The highest goes first, then the rightmost. */
    unsigned spare;
} Column;

#define GRID_MAX_COLUMNS 32

/* Start from {.unit = ...}. */
typedef struct Grid {
    const char *unit;
    Span window; /* if it was printed above: times of its one day then need no date */
    Column columns[GRID_MAX_COLUMNS];
    KeyText keys[GRID_MAX_COLUMNS];
    size_t column_count;
} Grid;

/* `columns` ends with {0}. Keys are copied, and titles are borrowed. */
void grid_add(Grid *grid, const Column *columns);
/* The columns for what grouping_row() makes. */
void grid_add_grouping(Grid *grid, const Grouping *grouping);

/* Rows that are made on demand, so that a long table is never held as JSON. */
typedef struct GridRows {
    size_t count;
    json_t *(*make)(const void *context, size_t index); /* a new reference, or NULL */
    const void *context;
} GridRows;

/* Borrows the array. */
GridRows grid_rows_of(const json_t *array);

/* To fit a terminal, long text loses its middle, and spare columns are left out and named below.
 * Prints nothing without rows. Returns 0 or -ENOMEM. */
int grid_print(const Grid *grid, GridRows rows, const Terminal *terminal);

/* What a COLUMN_BAR draws its `index`th part with. */
#define GRID_BAR_PARTS 6
const char *grid_bar_glyph(const Terminal *terminal, size_t index);
