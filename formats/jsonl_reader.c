/* Most lines are read by the scanner. Jansson reads those that it declines, and those that turn out
 * to be wrong, so that the first fault of a line is the one that is reported. */
#include <inttypes.h>

#include "base/text.h"
#include "formats/event_sums.h"
#include "formats/jsonl_scanner.h"

typedef struct Reader {
    LineReader lines;
    JsonlScanner *scanner;
    JsonlParser *parser;
    json_t *object; /* the last line that Jansson read */
    Table sums;     /* an Amount by event, of all lines so far */
} Reader;

static void reader_clear(Reader *reader) {
    line_reader_clear(&reader->lines);
    jsonl_scanner_free(reader->scanner);
    free(reader->parser);
    json_decref(reader->object);
    table_clear(&reader->sums);
}

static int parse_line(Reader *reader, Line line, const Sample **ret, Error *error) {
    JsonlValues values;
    if (jsonl_scan(reader->scanner, line, &values) &&
        jsonl_parse_sample(reader->parser, &values, ret, error) == 0)
        return 0;

    json_error_t syntax;
    json_decref(reader->object);
    reader->object = json_loadb(line.start, line.end - line.start, JSON_REJECT_DUPLICATES, &syntax);
    if (!reader->object)
        return error_set(error, -EINVAL, "not valid JSON at column %d: %s", syntax.column,
                         syntax.text);
    values = (JsonlValues){0};
    for (JsonlKey key = 0; key < JSONL_KEY_COUNT; key++)
        values.of[key] = json_object_get(reader->object, jsonl_key_names[key]);
    return jsonl_parse_sample(reader->parser, &values, ret, error);
}

static int visit_line(Reader *reader, Line line, SampleVisitor visit, void *context, Error *error) {
    if (startswith(line.start, "\xff\xfe") || startswith(line.start, "\xfe\xff"))
        return error_set(error, -EINVAL, "the text is UTF-16; save it as UTF-8");
    /* Files that were joined have a mark at each start. */
    line.start = startswith(line.start, UTF8_BOM) ?: line.start;
    const char *first = line.start + strspn(line.start, " \t");
    if (first == line.end)
        return 0;
    if (*first != '{')
        return error_set(error, -EINVAL, "expected one JSON object a line, not '%.20s'", first);

    const Sample *sample = NULL;
    int r =
        parse_line(reader, line, &sample, error) ?: event_sums_add(&reader->sums, sample, error);
    if (r < 0)
        return r;
    r = visit(context, sample);
    return r < 0 ? error_set(error, r, "cannot store the sample: %m") : 0;
}

int jsonl_read(FILE *file, SampleVisitor visit, void *context, Error *error) {
    CLEANUP(reader_clear)
    Reader reader = {
        {file, JSONL_MAX_LINE}, jsonl_scanner_new(), jsonl_parser_new(), .sums = EVENT_SUMS_INIT};
    if (!reader.scanner || !reader.parser)
        return error_out_of_memory(error);
    for (uint64_t number = 1;; number++) {
        Error reason;
        Line line;
        int r = line_reader_next(&reader.lines, &line, &reason);
        if (r == 0)
            return 0;
        if (r < 0 || (r = visit_line(&reader, line, visit, context, &reason)) < 0)
            return error_set(error, r, "line %" PRIu64 ": %s", number, reason.message);
    }
}
