/* The selection as a file of OpenTelemetry's profiles. */
#pragma once

#include <stdio.h>

#include "query/query.h"

/* Errors of writing are left in `file`. */
int otlp_write(const Query *query, FILE *file, Coverage *ret, Error *error);
