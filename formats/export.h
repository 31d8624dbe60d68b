/* The selection in other tools' formats. */
#pragma once

#include <stdio.h>

#include "query/profile.h"

#define EXPORT_FORMAT_NAMES "folded, jsonl, pprof, speedscope, perfetto, jfr, otlp"

typedef enum ExportFormat {
    EXPORT_FOLDED,
    EXPORT_JSONL,
    EXPORT_PPROF,
    EXPORT_SPEEDSCOPE,
    EXPORT_PERFETTO,
    EXPORT_JFR,
    EXPORT_OTLP,
} ExportFormat;

/* The error leaves quoting `text` to the caller. */
int export_format_parse(const char *text, ExportFormat *ret, Error *error);

const char *export_format_name(ExportFormat format);

/* Whether it has single samples, so that events of different units can be in one file. */
static inline bool export_keeps_samples(ExportFormat format) {
    return format == EXPORT_JSONL || format >= EXPORT_PERFETTO;
}

/* Errors of writing are left in `file`. `ret` tells what was exported: its coverage, and unless it
 * keeps samples the rest of the profile too. */
int export_write(const Query *query, ExportFormat format, FILE *file, Profile *ret, Error *error);
