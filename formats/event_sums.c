#include "formats/event_sums.h"

int event_sums_add(Table *sums, const Sample *sample, Error *error) {
    if (sample->event->shape == SHAPE_GAUGE)
        return 0; /* a store keeps no total of one */
    Amount *sum = table_ensure(sums, sample->event->name);
    if (!sum)
        return error_out_of_memory(error);
    Amount amount = {sample->value, sample->merged ?: 1, sample->count};
    uint64_t requests = sample->event->shape == SHAPE_POINT ? MAX(sample->count, 1) : 1;
    if (__builtin_mul_overflow(sample->duration, requests, &amount.duration))
        amount.duration = UINT64_MAX;
    amount_add(sum, &amount);
    const char *what = amount_find_overflow(sum);
    if (!what)
        return 0;
    return error_set(error, -EOVERFLOW,
                     "the %s of the '%.100s' samples add up to more than 2^63 - 1, the most that a "
                     "report can give",
                     what, sample->event->name);
}
