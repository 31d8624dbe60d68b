/* Files that are not retroprof's snapshots: which format each is, by its content, and its samples.
 */
#pragma once

#include "formats/foreign/input.h"
#include "formats/foreign/sink.h"

#define FOREIGN_FORMAT_NAMES \
    "folded stacks, pprof, perf.data, the text of 'perf script', JFR, HPROF and retroprof's jsonl"

typedef enum ForeignFormat {
    FOREIGN_UNKNOWN,
    FOREIGN_BLANK, /* text with nothing but comments */
    FOREIGN_UTF16,
    FOREIGN_SNAPSHOT,
    FOREIGN_OLD_PPROF, /* what gperftools writes, and Go with debug=1 */
    FOREIGN_PERF_DATA,
    FOREIGN_PERF_SCRIPT,
    FOREIGN_FOLDED,
    FOREIGN_JSONL,
    FOREIGN_PPROF,
    FOREIGN_JFR,
    FOREIGN_HPROF,
} ForeignFormat;

/* Before anything of the input has been read. */
ForeignFormat foreign_detect(const Input *input);

/* For a format that it cannot read, as perf.data, the error says what to do instead. */
int foreign_read(Input *input, ForeignFormat format, Sink *sink, Error *error);
