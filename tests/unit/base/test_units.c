#include "base/units.h"
#include "tests/unit/unit.h"

static void spans_parse(void **state) {
    nsec_t span = 0;
    assert_int_equal(parse_span(" 1H 30min ", &span), 0);
    assert_int_equal(span, 90 * NSEC_PER_MINUTE);
    assert_int_equal(parse_span("0.25", &span), 0);
    assert_int_equal(span, 250 * NSEC_PER_MSEC);
    assert_int_equal(parse_span("1h30", &span), -EINVAL);
    assert_int_equal(parse_span("", &span), -EINVAL);
    assert_int_equal(parse_span("-1s", &span), -EINVAL);
    assert_int_equal(parse_span("300y", &span), -ERANGE);
}

static void spans_that_may_be_slips_are_known(void **state) {
    const char *const slips[] = {"14", " 0.5 ", "1M", "6 m", "1y6M", "1M15d"};
    const char *const clear[] = {"14s", "14d", "1min", "1 month", "1h30m", "2m30s", "500ms"};
    for (size_t i = 0; i < ELEMENTSOF(slips); i++)
        assert_true(span_is_ambiguous(slips[i]));
    for (size_t i = 0; i < ELEMENTSOF(clear); i++)
        assert_false(span_is_ambiguous(clear[i]));
    assert_string_equal(format_span_in_words(NSEC_PER_MINUTE).text, "1 minute");
    assert_string_equal(format_span_in_words(90 * NSEC_PER_SEC).text, "90 seconds");
}

static void sizes_parse(void **state) {
    uint64_t size = 0;
    assert_int_equal(parse_size("1.5 gib", &size), 0);
    assert_int_equal(size, 1536 * MIB);
    assert_int_equal(parse_size("1,5G", &size), -EINVAL);
    assert_int_equal(parse_size("99999999T", &size), -ERANGE);
}

static void formatted_spans_parse_back_closely(void **state) {
    uint64_t seed = 3;
    for (int round = 0; round < 5000; round++) {
        uint64_t bits = random_next(&seed);
        nsec_t span = (nsec_t)(bits >> (2 + random_below(&seed, 62))), parsed = -1;
        assert_int_equal(parse_span(format_span(span).text, &parsed), 0);
        assert_true(llabs(parsed - span) <= span / 24);
    }
}

static void rounding_up_takes_the_next_unit(void **state) {
    assert_string_equal(format_span(999499999).text, "999ms");
    assert_string_equal(format_span(999500000).text, "1.00s");
    assert_string_equal(format_span(999999).text, "1.00ms");
    assert_string_equal(format_span(9996000).text, "10.0ms");
    assert_string_equal(format_span(99960000).text, "100ms");
    assert_string_equal(format_size(MIB - 1).text, "1.0 MiB");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_parse),
        cmocka_unit_test(spans_that_may_be_slips_are_known),
        cmocka_unit_test(sizes_parse),
        cmocka_unit_test(rounding_up_takes_the_next_unit),
        cmocka_unit_test(formatted_spans_parse_back_closely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
