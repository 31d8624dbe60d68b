/* Writes samples as a recording of the JDK Flight Recorder. docs/cli.md says which event
 * becomes which. */
#pragma once

#include "query/query.h"

/* What a selection without events means in this format. */
#define JFR_EVENTS "cpu,off-cpu,lock,alloc"

/* Fails with -EDOM for an event that the format lacks. Errors of writing are left in `file`. */
int jfr_write(const Query *query, FILE *file, Coverage *ret, Error *error);
