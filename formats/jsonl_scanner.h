/* The quick way from a line of jsonl to its values. Lines repeat most of each other's text, and
 * text that was met before is only compared, and not decoded again.
 *
 * It takes only what Jansson would take as a whole, and gives the same values. It declines all
 * else, and whatever is unusual, so it words no error. */
#pragma once

#include "formats/jsonl_fields.h"
#include "formats/line_reader.h"

typedef struct JsonlScanner JsonlScanner;

/* NULL without memory. */
JsonlScanner *jsonl_scanner_new(void);
void jsonl_scanner_free(JsonlScanner *scanner);
DEFINE_CLEANUP(JsonlScanner *, jsonl_scanner_free)

/* Returns false to decline the line. The values last until the next call. */
bool jsonl_scan(JsonlScanner *scanner, Line line, JsonlValues *ret);
