/* How a verb's answer reaches the user: warnings and hints on standard error, and a heading with a
 * table, or JSON, on standard output. Functions that return an int return an exit status. */
#pragma once

#include "cli/common/grid.h"
#include "cli/common/reading.h"

/* Logs the warnings of `summary`, and what the store does hold if nothing was selected. That fails
 * if the event is one that does not exist, or if events of different units were added up. With a
 * NULL `coverage` it only warns. */
int report_warn(Reading *reading, const Coverage *coverage, const json_t *summary);

/* summary_json() with every warning that a report on the profile needs, or NULL. */
json_t *report_summary(Reading *reading, const Coverage *coverage, uint64_t pruned_value);

/* Prints the totals, the window and its gaps. `title` may be NULL. */
void report_print_heading(Reading *reading, const char *title, const Coverage *coverage);
int report_print_grid(const Reading *reading, const Grid *grid, GridRows rows);
int report_print_json(Reading *reading, const json_t *object);
/* Prints the summary with `rows` as its last member. */
int report_print_json_rows(Reading *reading, json_t *summary, GridRows rows);

/* Warns, then prints the heading and the grid, or with --json the summary with its rows. */
int report_print(Reading *reading, const Coverage *coverage, json_t *summary, const Grid *grid,
                 GridRows rows);

/* Logs what went into a file. */
void report_log_written(const char *path, const Coverage *coverage);
