/* Where a writer of a store or an export notes the id that it gave an object, which spares it
 * hashing the object for every sample. */
#pragma once

#include <stdint.h>

/* The object's owner zeroes it at first, and again on any change. */
typedef struct Memo {
    uint32_t dictionary, id;
} Memo;

/* A number that no other writer's memos bear. */
uint32_t memo_new_dictionary(void);
