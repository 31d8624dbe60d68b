/* What standard output can show, the pager, and a progress line on standard error. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/macro.h"
#include "base/styles.h"

/* Starts zeroed, but for the first four, which are options. */
typedef struct Terminal {
    bool no_pager, full_names;
    bool may_page;  /* the verb is one that starts a pager */
    bool is_stderr; /* lines and tables go there, as standard output is a recorded command's */

    bool colour, unicode;
    size_t width; /* 0: no limit */
    pid_t pager;
    nsec_t next_progress; /* monotonic; 0 where none is wanted */
    bool progress_shown;
    ARRAY(char *) notes; /* waiting for the pager */
} Terminal;

void terminal_detect(Terminal *terminal);
/* Waits until the user has left the pager. */
void terminal_close(Terminal *terminal);

/* Sends standard output through the pager from now on, if it is a terminal. */
void terminal_start_pager(Terminal *terminal);

/* Logs what a reader of the report must see. A pager would scroll that off the screen, so where one
 * is to come, the note waits and becomes its first lines. */
void PRINTF_LIKE(3, 4) terminal_note(Terminal *terminal, int priority, const char *format, ...);

static inline FILE *terminal_stream(const Terminal *terminal) {
    return terminal->is_stderr ? stderr : stdout;
}

/* Moves past one character of printable text, and returns the columns that it takes. */
size_t terminal_take_character(const char **text);
size_t terminal_text_width(const char *text);

/* `style`, or "" without colour. */
const char *terminal_style(const Terminal *terminal, const char *style);
/* Prints a line of any bytes safely, and wraps it to the terminal's width. `style` may be NULL. */
void terminal_print_line(const Terminal *terminal, const char *style, const char *text);
/* The same after a label that took `indent` columns. Further lines start below the first. */
void terminal_print_after_label(const Terminal *terminal, const char *style, size_t indent,
                                const char *text);
/* Prints an indented shell command. It wraps only before an option, with a backslash, so that it
 * can still be pasted. */
void terminal_print_command(const Terminal *terminal, const char *style, const char *command);

/* A QueryHooks.progress whose context is the Terminal. Quick queries show nothing. */
int terminal_show_progress(void *context, uint64_t done, uint64_t total);
void terminal_hide_progress(Terminal *terminal);
