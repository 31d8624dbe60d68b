#include "store/sink.h"

#include "base/units.h"

#define DEFAULT_SAMPLES_PER_SUM 1000000

const char *sink_loss_of(int code) {
    if (code == -ETIMEDOUT)
        return "lost.store_stalled";
    return is_disk_full(code) ? "lost.store_full" : "lost.store_error";
}

bool store_limits_equal(const StoreLimits *a, const StoreLimits *b) {
    return a->max_size == b->max_size && a->max_age == b->max_age &&
           a->segment_span == b->segment_span && a->max_age_is_ambiguous == b->max_age_is_ambiguous;
}

StoreLimits store_limits_resolve(const StoreLimits *wanted, uint64_t filesystem_size) {
    uint64_t tenth = MAX(filesystem_size / 10, STORE_MIN_SIZE);
    StoreLimits limits = {
        .max_size = wanted->max_size ?: MIN(tenth, STORE_DEFAULT_LIMITS.max_size),
        .max_age = wanted->max_age > 0 ? wanted->max_age : STORE_DEFAULT_MAX_AGE,
        .segment_span =
            wanted->segment_span > 0 ? wanted->segment_span : STORE_DEFAULT_LIMITS.segment_span,
        .max_age_is_ambiguous = wanted->max_age_is_ambiguous,
        .samples_per_sum = wanted->samples_per_sum ?: DEFAULT_SAMPLES_PER_SUM,
    };
    /* Whole segments expire, so they must be short beside the age. */
    limits.segment_span = MIN(limits.segment_span, limits.max_age / 4 + 1);
    return limits;
}

int sink_set_limits(Sink *sink, const StoreLimits *limits, Error *error) {
    StoreLimits wanted = limits ? *limits : (StoreLimits){0};
    if (wanted.max_size != 0 && wanted.max_size < STORE_MIN_SIZE)
        return error_set(error, -EINVAL, "a store cannot work in %s: give it at least %s",
                         format_size(wanted.max_size).text, format_size(STORE_MIN_SIZE).text);
    sink->wanted = wanted;
    sink->limits = store_limits_resolve(&wanted, sink->filesystem_size);
    return 0;
}
