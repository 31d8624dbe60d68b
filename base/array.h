/* The growable array. A zeroed one is empty. Growing moves the items. */
#pragma once

#include "base/macro.h"

#define ARRAY(Type)              \
    struct {                     \
        __typeof__(Type) *items; \
        size_t count, capacity;  \
    }

/* Makes room for `extra` more items. Returns 0 or -ENOMEM. */
#define ARRAY_RESERVE(array, extra)                                                 \
    ((size_t)(extra) <= (array)->capacity - (array)->count                          \
         ? 0                                                                        \
         : array_grow(&(array)->items, &(array)->capacity, (array)->count, (extra), \
                      sizeof(__typeof__(*(array)->items))))

/* Appends one item. Returns 0 or -ENOMEM. */
#define ARRAY_PUSH(array, ...)                               \
    ({                                                       \
        __typeof__(*(array)->items) pushed_ = (__VA_ARGS__); \
        int result_ = ARRAY_RESERVE(array, 1);               \
        if (result_ == 0)                                    \
            (array)->items[(array)->count++] = pushed_;      \
        result_;                                             \
    })

/* Appends zeroed items until there are at least `wanted`. Returns 0 or -ENOMEM. */
#define ARRAY_EXTEND(array, wanted)                                             \
    ({                                                                          \
        size_t extra_ = (size_t)(wanted)-MIN((size_t)(wanted), (array)->count); \
        int extended_ = ARRAY_RESERVE(array, extra_);                           \
        if (extended_ == 0 && extra_ > 0) {                                     \
            memset((array)->items + (array)->count, 0,                          \
                   extra_ * sizeof(__typeof__(*(array)->items)));               \
            (array)->count += extra_;                                           \
        }                                                                       \
        extended_;                                                              \
    })

#define ARRAY_FOREACH(item, array)                             \
    for (__typeof__((array)->items + 0) item = (array)->items; \
         (item) && (item) < (array)->items + (array)->count; (item)++)

#define ARRAY_SORT(array, compare)                                                               \
    do {                                                                                         \
        if ((array)->count > 1)                                                                  \
            qsort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), compare); \
    } while (0)

/* A binary search: the number of indexes `i` below `count` for which `condition` holds, given that
 * those come first. */
#define COUNT_LEADING(i, count, condition)            \
    ({                                                \
        size_t low_ = 0;                              \
        for (size_t high_ = (count); low_ < high_;) { \
            size_t i = low_ + (high_ - low_) / 2;     \
            if (condition)                            \
                low_ = i + 1;                         \
            else                                      \
                high_ = i;                            \
        }                                             \
        low_;                                         \
    })

int array_grow(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size);

/* Frees the items of any ARRAY and leaves it empty. Fits CLEANUP. */
static inline void array_clear(void *array) {
    ARRAY(char) any;
    memcpy(&any, array, sizeof(any));
    free(any.items);
    memset(array, 0, sizeof(any));
}
