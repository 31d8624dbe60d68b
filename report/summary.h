/* What every report says about itself: its window, its samples, and what to beware of. */
#pragma once

#include "query/coverage.h"
#include "report/json.h"
#include "report/numbers.h"
#include "report/warnings.h"

#define REPORT_JSON_VERSION 1

/* These append text that holds names as they are. */

/* "2026-12-24 14:30:00 to 14:35:00 CET (5min)" */
void summary_append_window(const Coverage *coverage, Buffer *text);
/* "cpu: 1,204 samples, 24.6s (0.08 CPUs)" */
void summary_append_totals(const Coverage *coverage, Buffer *text);
/* "Set apart: 3h 20min of threads that only waited for work ...", or nothing. */
void summary_append_idle(const Coverage *coverage, Buffer *text);
/* "2 gaps in the recording, 31.0s in all: ...", or nothing. */
void summary_append_gaps(const Coverage *coverage, Buffer *text);

/* [{since, until}] */
json_t *spans_json(const Spans *spans);

/* {version, window, gaps, losses, events_off, event, unit, samples, total, idle, warnings}, or NULL
 * when out of memory. */
json_t *summary_json(const Coverage *coverage);
