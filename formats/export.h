/* The selection in other tools' formats. */
#pragma once

#include <stdio.h>

#include "query/profile.h"

#define EXPORT_FORMAT_NAMES "folded, jsonl, pprof, speedscope or perfetto"

typedef enum ExportFormat {
    EXPORT_FOLDED,
    EXPORT_JSONL,
    EXPORT_PPROF,
    EXPORT_SPEEDSCOPE,
    EXPORT_PERFETTO,
} ExportFormat;

/* The error leaves quoting `text` to the caller. */
int export_format_parse(const char *text, ExportFormat *ret, Error *error);

/* Errors of writing are left in `file`. `ret` tells what was exported: its coverage, and but for
 * jsonl and Perfetto the rest of the profile too. */
int export_write(const Query *query, ExportFormat format, FILE *file, Profile *ret, Error *error);
