#include "store/sink.h"

#include "base/units.h"

int sink_set_limits(Sink *sink, const StoreLimits *limits, Error *error) {
    StoreLimits wanted = limits ? *limits : (StoreLimits){0};
    if (wanted.max_size != 0 && wanted.max_size < STORE_MIN_SIZE)
        return error_set(error, -EINVAL, "a store cannot work in %s: give it at least %s",
                         format_size(wanted.max_size).text, format_size(STORE_MIN_SIZE).text);
    uint64_t tenth = MAX(sink->filesystem_size / 10, STORE_MIN_SIZE);
    sink->limits = (StoreLimits){
        .max_size = wanted.max_size ?: MIN(tenth, STORE_DEFAULT_LIMITS.max_size),
        .max_age = wanted.max_age > 0 ? wanted.max_age : STORE_DEFAULT_MAX_AGE,
        .segment_span =
            wanted.segment_span > 0 ? wanted.segment_span : STORE_DEFAULT_LIMITS.segment_span,
    };
    /* Whole segments expire, so they must be short beside the age. */
    sink->limits.segment_span = MIN(sink->limits.segment_span, sink->limits.max_age / 4 + 1);
    return 0;
}
