/* A column set is a table stored column by column, so that zstd sees like beside like. A column
 * keeps a byte for each number, which compresses, apart from the low bits of large numbers, which
 * do not. What a column set lacks reads as zeros: trailing zeros cost nothing, and columns can be
 * added. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

#define COLUMN_SET_MAX_COLUMNS 13
/* Numbers below this are their own head. */
#define COLUMN_DIRECT 128

/* Column sets on their way to zstd, with the places where the kind of data changes. */
typedef struct Payload {
    Buffer data;
    ARRAY(size_t) breaks;
} Payload;

typedef struct Column {
    Buffer heads, tail;
    size_t zeros; /* heads held back, in case nothing else follows */
    uint64_t bits;
    unsigned bit_count;
} Column;

typedef struct ColumnSet {
    Column columns[COLUMN_SET_MAX_COLUMNS];
} ColumnSet;

typedef struct ColumnReader {
    const uint8_t *head, *heads_end;
    Cursor tail;
    uint64_t bits;
    unsigned bit_count;
} ColumnReader;

typedef struct ColumnSetReader {
    size_t count;
    ColumnReader columns[COLUMN_SET_MAX_COLUMNS];
} ColumnSetReader;

void payload_clear(Payload *payload);

void column_put_nonzero(Column *column, uint64_t value);

static inline void column_put(Column *column, uint64_t value) {
    if (value == 0)
        column->zeros++;
    else
        column_put_nonzero(column, value);
}

/* Differences wrap around, so any two numbers have one. */
static inline void column_put_difference(Column *column, uint64_t value, uint64_t base) {
    uint64_t difference = value - base;
    column_put(column, difference << 1 ^ (0 - (difference >> 63)));
}

/* Appends the column set, which has `count` rows, and leaves it empty. Failure sticks in the
 * payload. */
void column_set_finish(ColumnSet *set, size_t count, Payload *payload);

/* Fails with -EBADMSG, also if there are more than `max_count` rows. */
int column_set_open(Cursor *payload, size_t max_count, ColumnSetReader *ret);
/* Whether a column was read past the end of its tail. */
bool column_set_failed(const ColumnSetReader *set);

uint64_t column_get_large(ColumnReader *column, uint8_t head);

static inline uint64_t column_get(ColumnReader *column) {
    if (column->head == column->heads_end)
        return 0;
    uint8_t head = *column->head++;
    return head < COLUMN_DIRECT ? head : column_get_large(column, head);
}

static inline uint64_t column_get_difference(ColumnReader *column, uint64_t base) {
    uint64_t coded = column_get(column);
    return base + (coded >> 1 ^ (0 - (coded & 1)));
}
