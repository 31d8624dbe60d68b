/* One line a message, to the journal when stderr is connected to it and else to stderr. Control
 * characters are escaped, so names from profiled processes can be logged as they are.
 * RETROPROF_DEBUG=1 turns on debug messages. */
#pragma once

#include <syslog.h>

#include "base/macro.h"

/* The exit status for wrong usage, beside EXIT_SUCCESS and EXIT_FAILURE. */
#define EXIT_USAGE 2

#define log_debug(...) log_message(LOG_DEBUG, 0, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, 0, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, 0, __VA_ARGS__)
#define log_error(...) log_message(LOG_ERR, 0, __VA_ARGS__)

/* These yield `code`, a negative errno that %m names. */
#define log_debug_errno(code, ...) log_errno(LOG_DEBUG, code, __VA_ARGS__)
#define log_warning_errno(code, ...) log_errno(LOG_WARNING, code, __VA_ARGS__)
#define log_error_errno(code, ...) log_errno(LOG_ERR, code, __VA_ARGS__)

#define log_errno(priority, code, ...)               \
    ({                                               \
        int logged_ = (code);                        \
        log_message(priority, logged_, __VA_ARGS__); \
        logged_;                                     \
    })

bool log_debugging(void);
void log_message(int priority, int code, const char *format, ...) PRINTF_LIKE(3, 4);
