/* Reads a recorder's settings from text, alike for the daemon and for `record`. */
#include <strings.h>

#include "base/units.h"
#include "daemon/recorder.h"
#include "runtimes/registry.h"

int recorder_parse_frequency(const char *text, unsigned *ret, Error *error) {
    uint64_t frequency;
    if (parse_unsigned(text, FREQUENCY_MAX, &frequency) < 0 || frequency == 0)
        return error_set(error, -EINVAL, "'%s' is no frequency; give samples a second, 1 to %d",
                         text, FREQUENCY_MAX);
    *ret = frequency;
    return 0;
}

int recorder_parse_lines_mode(const char *text, LinesMode *ret, Error *error) {
    static const char *const names[] = {
        [KEEP_INNERMOST_LINES] = "innermost", [KEEP_ALL_LINES] = "all", [KEEP_NO_LINES] = "none"};
    for (size_t mode = 0; mode < ELEMENTSOF(names); mode++)
        if (strcasecmp(text, names[mode]) == 0) {
            *ret = (LinesMode)mode;
            return 0;
        }
    return error_set(error, -EINVAL, "'%s' is none of innermost, all and none", text);
}

int recorder_parse_jvm_mode(const char *text, unsigned *unused_runtimes, Error *error) {
    if (strcasecmp(text, "auto") != 0 && strcasecmp(text, "perf-map") != 0)
        return error_set(error, -EINVAL,
                         "'%s' is no way to name Java frames; give auto or perf-map", text);
    *unused_runtimes = strcasecmp(text, "auto") == 0 ? 0 : RUNTIME_BIT(RUNTIME_HOTSPOT);
    return 0;
}

int recorder_parse_max_memory(const char *text, uint64_t *ret, Error *error) {
    if (parse_size(text, ret) < 0 || *ret < MAX_MEMORY_LEAST)
        return error_set(error, -EINVAL, "'%s' is no size of %s or more; give one such as 56M",
                         text, format_size(MAX_MEMORY_LEAST).text);
    return 0;
}
