#include "query/report/time_format.h"
#include "query/report/time_parse.h"
#include "tests/fuzz/fuzz.h"

#define NOW (1792890000 * NSEC_PER_SEC) /* as daylight saving ends */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true) == 0)
        tzset();
    CLEANUP(freep) char *text = strndup((const char *)data, size);
    nsec_t since = NOW, until, again;
    Error error;
    if (!text)
        return 0;

    time_parse_absolute(text, &again, &error);
    time_parse(text, NOW, NULL, &since, &error);
    if (time_parse(text, NOW, &since, &until, &error) < 0)
        return 0;
    time_format_range(since, until);
    /* Whatever is accepted is printed in a form that means the same. */
    if (time_parse_absolute(time_format_utc(until).text, &again, &error) < 0 || again != until)
        abort();
    return 0;
}
