/* Says what happened in a window. docs/explain.md gives the method; this is its order:
 *
 * 1. query/history.h reads every event of a host by step, for the window and the time around it.
 * 2. rates.h, gauges.h and lives.h find what changed, and earlier.h what of that is routine.
 * 3. causes.h groups the changes into findings, and alike ones of several hosts become one.
 * 4. deploy.h, timing.h and culprit.h read stacks, for only the findings that are shown.
 * 5. wording.h makes the rows. */
#pragma once

#include "query/query.h"
#include "report/json.h"

#define EXPLAIN_DEFAULT_LIMIT 10
#define EXPLAIN_MAX_LIMIT 100

typedef struct ExplainOptions {
    size_t limit;        /* of findings, and as many routine ones */
    bool traces_routine; /* to their functions, which takes time */
    bool names_stores;   /* in the commands */
} ExplainOptions;

/* The selection chooses the findings that are shown, by who or what has a part in them. All else on
 * the host is searched too, since the cause may be a neighbour. The answer is summary_json() with
 * `searched`, `rows` and `omitted`. Fails with -EDOM for a selector that cannot apply. */
int explain_query(const Query *query, const ExplainOptions *options, json_t **ret,
                  Coverage *ret_coverage, Error *error);
