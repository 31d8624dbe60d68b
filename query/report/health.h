/* How good a recording is and how long its store will last: what `status` shows. */
#pragma once

#include "query/functions.h"
#include "query/report/json.h"

/* summary_json() of the query, whose `rows` are the binaries most worth installing symbols for,
 * with the objects `store`, `quality`, `tallies` and `notes` that docs/cli.md describes. */
json_t *health_json(const Functions *functions);
