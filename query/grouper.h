/* Numbers the combinations of key values that rows have. */
#pragma once

#include "query/scan.h"

typedef struct GroupValues {
    const char *values[KEYS_MAX]; /* owned by the scan's coverage */
} GroupValues;

typedef struct Grouper {
    const Key *keys;
    size_t key_count;
    bool by_process, by_cpu;
    Table groups; /* GroupValues */
    /* For the segment at hand: a row's group plus 1. */
    Table known; /* by what the keys see of its source */
    ARRAY(uint32_t) by_source;
    Buffer text;
} Grouper;

/* Also tells the scan what the keys need. Call grouper_clear() in any case. */
int grouper_init(Grouper *grouper, Scan *scan, const Key *keys, size_t count);
void grouper_clear(Grouper *grouper);
void grouper_start_segment(Grouper *grouper);
/* The row's index in `groups`, or -ENOMEM. */
ssize_t grouper_find(Grouper *grouper, Scan *scan, const Row *row);
