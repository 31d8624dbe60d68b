/* What standard output can show, the pager, and a progress line on standard error. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "base/macro.h"

#define STYLE_PLAIN "\x1b[0m"
#define STYLE_BOLD "\x1b[1m"
#define STYLE_DIM "\x1b[2m"
#define STYLE_RED "\x1b[31m"
#define STYLE_GREEN "\x1b[32m"
#define STYLE_YELLOW "\x1b[33m"
#define STYLE_BLUE "\x1b[34m"
#define STYLE_MAGENTA "\x1b[35m"
#define STYLE_CYAN "\x1b[36m"

/* Starts zeroed, but for the first two, which are options. */
typedef struct Terminal {
    bool no_pager, full_names;

    bool colour, unicode;
    size_t width; /* 0: no limit */
    pid_t pager;
    nsec_t next_progress; /* monotonic; 0 where none is wanted */
    bool progress_shown;
} Terminal;

void terminal_detect(Terminal *terminal);
/* Waits until the user has left the pager. */
void terminal_close(Terminal *terminal);

/* Sends standard output through the pager from now on, if it is a terminal. */
void terminal_start_pager(Terminal *terminal);

/* `style`, or "" without colour. */
const char *terminal_style(const Terminal *terminal, const char *style);
/* Prints a line of any bytes safely. `style` may be NULL. */
void terminal_print_line(const Terminal *terminal, const char *style, const char *text);

/* A QueryHooks.progress whose context is the Terminal. Quick queries show nothing. */
int terminal_show_progress(void *context, uint64_t done, uint64_t total);
void terminal_hide_progress(Terminal *terminal);
