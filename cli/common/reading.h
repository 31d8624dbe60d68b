/* What the verbs that read stores share: the selection's flags, the default store, late names,
 * progress, and how a report begins. Functions that return an int return an exit status. */
#pragma once

#include "cli/common/grid.h"
#include "cli/common/options.h"
#include "query/report/request.h"
#include "symbolizer/late_names.h"

#define RECORD_DEFAULT_PATH "retroprof.rprof"

/* Which flags a verb takes beyond --store. */
typedef enum ReadingFlags {
    READING_WINDOW = 1 << 0,
    READING_SELECTORS = 1 << 1, /* and --debug-dir */
    READING_BASE = 1 << 2,      /* the --base- form of each */
    READING_TABLE = 1 << 3,     /* --json, --no-pager and --full */
    READING_RESIDENT = 1 << 4,  /* no flags: the verb runs for long, and gives memory back */
    READING_SELECTION = READING_WINDOW | READING_SELECTORS,
} ReadingFlags;

/* Starts zeroed, and must not move once started. */
typedef struct Reading {
    const char *verb;
    char **operands;
    Request request;
    Query query; /* the request's, with hooks for progress and late names */
    bool json;
    bool keeps_events_apart; /* the verb adds nothing up, so units may differ */
    Terminal terminal;
    OptionList debug_folders;
    LateNames *late_names;
} Reading;

/* Parses the command line, and exits after --help and on wrong usage. */
int reading_start(Reading *reading, const Usage *usage, ReadingFlags flags, int argc, char **argv);
/* For a verb without a command line of its own: resolves the request and makes the query. */
int reading_resolve(Reading *reading, Error *error);
void reading_clear(Reading *reading);

/* For --by; the target is a Grouping. */
OptionParser option_grouping;
/* The same for the levels of a tree, which cannot be function or module. */
OptionParser option_levels;

/* Logs why a query failed. */
int reading_failure(Reading *reading, const Error *error);

/* Logs the warnings of `summary`, and what the store does hold if nothing was selected. That fails
 * if the event is one that does not exist, or if events of different units were added up. */
int reading_comment(Reading *reading, const Coverage *coverage, const json_t *summary);

/* summary_json() with every warning that a report on the profile needs, or NULL. */
json_t *reading_summary(Reading *reading, const Coverage *coverage, uint64_t pruned_value);

/* Prints the totals, the window and its gaps. `title` may be NULL. */
void reading_print_heading(Reading *reading, const char *title, const Coverage *coverage);
int reading_print_json(Reading *reading, const json_t *object);
/* Prints the summary with `rows` as its last member. */
int reading_print_json_rows(Reading *reading, json_t *summary, GridRows rows);

/* Comments, then prints the heading and the grid, or with --json the summary with its rows. */
int reading_print_report(Reading *reading, const Coverage *coverage, json_t *summary,
                         const Grid *grid, GridRows rows);

/* Logs what went into a file. */
void reading_log_written(const char *path, const Coverage *coverage);
