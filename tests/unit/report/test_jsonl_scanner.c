/* The quick ways through jsonl, each against the plain one that it stands in for. */
#include "base/file.h"
#include "formats/jsonl_scanner.h"
#include "report/time_parse.h"
#include "tests/unit/unit.h"

#define WHO \
    "\"pid\":7,\"tid\":12,\"cpu\":null,\"process\":\"shop\",\"thread\":\"\",\"cgroup\":\"/\""

static const char *const usual_lines[] = {
    "{\"time\":\"2026-12-24T14:30:05.250Z\",\"event\":\"cpu\",\"value\":20408163," WHO
    ",\"stack\":[\"main\",\"a\\\"b\\\\\",\"größe\"],\"frames\":[{\"kind\":\"native\",\"line\":3},"
    "null,{\"kind\":\"python\",\"file\":\"}.py\"}]}",
    "{ \"frames\": [{\"module\": \"libc\"}, {}], \"labels\": {\"a\": \"b\"}, \"stack\": [\"main\", "
    "\"libc+0x4a\"], \"value\": 8.0 }",
    "{\"stack\":[\"main\",\"größe\"],\"value\":2,\"count\":1234567890123456789,\"tid\":0}",
    "{\"value\":20,\"stack\":[],\"frames\":[]}\t",
};

static void assert_same_text(const char *a, const char *b) {
    assert_string_equal(a ?: "(null)", b ?: "(null)");
}

static void assert_same_frame(const Frame *a, const Frame *b) {
    assert_same_text(a->name, b->name);
    assert_same_text(a->module, b->module);
    assert_same_text(a->source_file, b->source_file);
    assert_true(a->address == b->address && a->source_line == b->source_line && a->kind == b->kind);
}

static void assert_jansson_agrees(Line line, const JsonlValues *values) {
    CLEANUP(json_decrefp)
    json_t *object = json_loadb(line.start, line.end - line.start, JSON_REJECT_DUPLICATES, NULL);
    if (!object)
        fail_msg("the scanner took %s", line.start);
    for (JsonlKey key = 0; key < KEY_stack; key++) {
        json_t *value = json_object_get(object, jsonl_key_names[key]);
        assert_true(value ? json_equal(value, values->of[key]) : !values->of[key]);
    }
    json_t *names = json_object_get(object, "stack"), *details = json_object_get(object, "frames");
    assert_true(json_is_array(names) && json_array_size(names) == values->depth);
    assert_true(!details || (json_is_array(details) && json_array_size(details) == values->depth));
    for (size_t i = 0; i < values->depth; i++) {
        Frame frame;
        assert_true(
            jsonl_parse_frame(json_array_get(names, i), json_array_get(details, i), &frame));
        assert_same_frame(&frame, values->stack[i]);
    }
}

/* Replaces a few bytes with a byte that matters to JSON, with nothing, or with other bytes of it.
 */
static void append_damaged(Buffer *text, const char *line, uint64_t *seed) {
    static const char marks[] = "\"\\{}[],: 0.-en\t\x01\xff"; /* and NUL */
    size_t length = strlen(line), at = random_below(seed, length),
           from = random_below(seed, length);
    buffer_append(text, line, at);
    if (random_below(seed, 2))
        buffer_append(text, &marks[random_below(seed, sizeof(marks))], random_below(seed, 2));
    else
        buffer_append(text, line + from, random_below(seed, MIN(length - from, 16)));
    buffer_append_text(text, line + at + random_below(seed, MIN(length - at + 1, 3)));
}

static void test_the_scanner_takes_only_what_jansson_takes(void **state) {
    CLEANUP(jsonl_scanner_freep) JsonlScanner *scanner = jsonl_scanner_new();
    uint64_t seed = 1, taken = 0;
    for (int round = 0; round < 40000; round++) {
        const char *usual = usual_lines[random_below(&seed, ELEMENTSOF(usual_lines))];
        bool is_damaged = round % 2;
        CLEANUP(buffer_clear) Buffer text = {0};
        if (is_damaged)
            append_damaged(&text, usual, &seed);
        else
            buffer_append_text(&text, usual);
        Line line = {buffer_text(&text)};
        line.end = line.start + text.bytes.count;
        JsonlValues values;
        if (jsonl_scan(scanner, line, &values)) {
            assert_jansson_agrees(line, &values);
            taken += is_damaged;
        } else {
            assert_true(is_damaged);
        }
    }
    assert_in_range(taken, 1000, 19000);
}

static void test_a_time_means_the_same_after_another_of_its_minute(void **state) {
    static const char *const minutes[] = {
        "2026-12-24T14:30:", "2026-12-24T24:00:", "2026-02-30T10:00:", "2199-12-31T23:59:"};
    static const char *const rests[] = {"00.000Z", "05.250Z",       "59.999Z", "60.000Z",
                                        "61.000Z", "05.250Z+01:00", "05Z",     "0a.250Z"};
    CLEANUP(freep) JsonlParser *parser = jsonl_parser_new();
    CLEANUP(jsonl_scanner_freep) JsonlScanner *scanner = jsonl_scanner_new();
    uint64_t seed = 2;
    for (int round = 0; round < 2000; round++) {
        char time[64], text[256];
        snprintf(time, sizeof(time), "%s%s", minutes[random_below(&seed, ELEMENTSOF(minutes))],
                 rests[random_below(&seed, ELEMENTSOF(rests))]);
        int length =
            snprintf(text, sizeof(text),
                     "{\"time\":\"%s\",\"event\":\"cpu\",\"value\":1," WHO ",\"stack\":[]}", time);
        JsonlValues values;
        assert_true(jsonl_scan(scanner, (Line){text, text + length}, &values));
        const Sample *sample;
        Error error;
        nsec_t expected;
        bool is_valid = time_parse_absolute(time, &expected, &error) == 0 &&
                        expected < STORE_MAX_TIME - NSEC_PER_MSEC;
        assert_int_equal(jsonl_parse_sample(parser, &values, &sample, &error) == 0, is_valid);
        assert_true(!is_valid || sample->time == expected);
    }
}

/* The first line's length moves the end of each chunk through every kind of line end. */
static void test_lines_end_alike_at_any_place_in_a_chunk(void **state) {
    const size_t repeats = 20000;
    for (size_t first = 1; first <= 10; first++) {
        CLEANUP(buffer_clear) Buffer text = {0};
        buffer_printf(&text, "%*s\n", (int)first, "");
        for (size_t i = 0; i < repeats; i++)
            buffer_append_text(&text, "a\r\nbb\r\r\nc\n");
        text.bytes.count -= first % 2; /* the last needs no end */
        CLEANUP(fclosep) FILE *file = fmemopen(text.bytes.items, text.bytes.count, "r");
        CLEANUP(line_reader_clear) LineReader reader = {file, 10};
        Line line;
        Error error;
        assert_int_equal(line_reader_next(&reader, &line, &error), 1);
        assert_int_equal(line.end - line.start, first);
        for (size_t i = 0; i < 4 * repeats; i++) {
            assert_int_equal(line_reader_next(&reader, &line, &error), 1);
            assert_string_equal(line.start, ((const char *[]){"a", "bb", "", "c"})[i % 4]);
        }
        assert_int_equal(line_reader_next(&reader, &line, &error), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_scanner_takes_only_what_jansson_takes),
        cmocka_unit_test(test_a_time_means_the_same_after_another_of_its_minute),
        cmocka_unit_test(test_lines_end_alike_at_any_place_in_a_chunk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
