/* The types of the JFR files that retroprof writes. They are the JDK's, cut down to what is known,
 * and async-profiler's for wall-clock samples. Some readers ignore the description and expect
 * exactly these fields in this order. */
#pragma once

#include "base/buffer.h"

typedef enum JfrType {
    JFR_METADATA,
    JFR_CONSTANTS,

    JFR_BOOLEAN = 4,
    JFR_INT,
    JFR_LONG,
    JFR_STRING,

    JFR_LABEL,
    JFR_CATEGORY,
    JFR_CONTENT_TYPE,
    JFR_TIMESTAMP,
    JFR_TIMESPAN,
    JFR_DATA_AMOUNT,

    JFR_SYMBOL,
    JFR_CLASS,
    JFR_CLASS_LOADER,
    JFR_PACKAGE,
    JFR_METHOD,
    JFR_FRAME_TYPE,
    JFR_STACK_FRAME,
    JFR_STACK_TRACE,
    JFR_THREAD,
    JFR_THREAD_GROUP,
    JFR_THREAD_STATE,

    JFR_EXECUTION_SAMPLE,
    JFR_WALL_CLOCK_SAMPLE,
    JFR_ALLOCATION,
    JFR_MONITOR_ENTER,
    JFR_SETTING,
    JFR_TYPE_COUNT,
} JfrType;

/* Appends the body of a chunk's metadata event. */
void jfr_append_metadata(Buffer *out);

/* As UTF-8, with what is not printable escaped. */
void jfr_append_string(Buffer *out, const char *text);
