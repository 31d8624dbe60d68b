/* The longest single waits of a window. */
#pragma once

#include "query/query.h"
#include "report/json.h"

#define LONG_WAITS_MAX 10000

/* Reads the selected event of waits, or else the first of off-cpu, lock and wakeup that was
 * recorded. The rows are those of `retroprof waits --json`, longest first. Fails with -EDOM for an
 * event that has no waits. */
int long_waits_query(const Query *query, size_t limit, json_t **ret_rows, Coverage *ret,
                     Error *error);
